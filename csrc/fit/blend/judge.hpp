// Fits blends of the candidates' held-out scores, with a noise model, by the labels' likelihood.
#pragma once

#include <optional>

#include "fit/blend/likelihood.hpp"
#include "fit/data/sample.hpp"

namespace halfspaces::fitting {

// The true class has the log-odds sum_c slopes[c] * scores[c] + offsets, and then suffers `noise`.
struct Blend {
  Vector slopes, offsets;
  Noise noise;
  double loss = 0;  // In nats: minus the logarithm of the likelihood times the priors.

  void scale(double factor);
  void add(const Blend& other, double factor);
};

// With a the slopes on standardised scores, s their sum and n the rows, minus the log prior is
//   steep_power / 2 * log(1 + s^2 / min(steep^2, n)) - signal * log(s)
//   - evenness * sum_c log(a[c] / mean(a)) + offset_precision / 2 * |offsets|^2,
// and for the noise that of Dirichlet counts on each row of its matrix.
class Judge {
 public:
  // `independence` is what a row is worth: below 1 among copies, above it in a table of counts.
  Judge(LabelStore held_out, double independence, bool free_offsets, const Execution& how);

  // `more` is row-major (candidates, heads, rows).
  void add(const std::vector<float>& more);

  // A start with equal shares for the candidates that vary, and that are `allowed` if any is given.
  // Its mean log-odds are those of the blend `like`, or else those of the classes' shares.
  Blend even(double steepness, const Vector& allowed = {}, const Blend* like = nullptr) const;
  Blend only(Index candidate) const;

  // The best blend near `start`, with its kind of noise. Slopes of 0 stay 0. A matrix has the
  // `counts` as its prior, or if there are none, stays as it is, as a rate then does.
  Blend fit(Blend start, const Vector& counts) const;
  // The best multiples of a blend: if all labels are right, and if they suffer that noise.
  std::pair<double, double> temperatures(const Blend& blend, const Noise& noise) const;

  std::vector<float> logits(const Blend& blend) const;  // (heads, rows)
  double steepness(const Blend& blend) const;           // The sum of its standardised slopes.
  double spread(const Blend& blend) const;              // The deviation of its log-odds.

  float score(Index candidate, Index head, Index row) const {
    return scores_[(candidate * heads() + head) * labels.size() + row];
  }
  Index count() const { return size_of(spreads); }
  Index heads() const { return scores_per_model(labels.n_classes); }

  LabelStore labels;  // Its weights add up to `worth`, the independent rows that they stand for.
  double worth;
  Vector totals;  // The weight of each class.
  // Of each candidate: its mean scores, their deviation (0 if constant), and its share of errors.
  Vector centres, spreads, errors;
  const bool fit_intercept;

 private:
  class Objective;

  Blend constant() const;
  const BlendLikelihood& likelihood() const;

  const Execution& how_;
  std::vector<float> scores_;
  mutable std::optional<BlendLikelihood> likelihood_;  // Made when it is first needed.
};

}  // namespace halfspaces::fitting
