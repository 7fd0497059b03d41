// Holds the candidates' held-out scores, and measures how well a blend of them explains the labels.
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

  BlendView view() const;
  void scale(double factor);
  void add(const Blend& other, double factor);
};

struct Misfit {
  double loss = 0;   // In nats: minus the logarithm of the likelihood, without priors.
  double shift = 0;  // The largest relative gap between a class's expected weight and its labels'.
};

// Of the judging rows' weight: how much more one model labels rightly than another.
struct Lead {
  double gain = 0;
  double error = 0;  // The standard error of that.
};

struct JudgeOptions {
  // How many independent rows each stands for: under 1 among copies, over 1 in a table of counts.
  double independence = 1;
  double judged_share = 1;  // The judging rows, as a share of all.
  bool free_offsets = true;
  Index n_weights = 1;  // That each candidate has learnt.
};

class Judge {
 public:
  Judge(LabelStore held_out, const JudgeOptions& options, const Execution& how);

  // `more` is row-major (candidates, heads, rows).
  void add(const std::vector<float>& more, const Vector& slopes = {}, double prior_weight = 1);

  // A start with equal shares for the candidates that vary, but not for those whose entry in
  // `allowed` is 0. Candidates beyond its end are allowed.
  // Its mean log-odds are those of the blend `like`, or else those of the classes' shares.
  Blend even(double steepness, const Vector& allowed = {}, const Blend* like = nullptr) const;
  Blend only(Index candidate) const;
  Blend constant() const;  // It gives every row the classes' shares.

  // A judge of the same rows, whose only candidate is this blend, offsets and all.
  Judge of_multiples(const Blend& blend) const;
  const Execution& execution() const { return how_; }

  const BlendLikelihood& likelihood() const;
  Misfit misfit(const Blend& blend) const;
  double loss(const Blend& blend) const { return misfit(blend).loss; }
  std::vector<bool> rightly_labelled(const Blend& blend) const;
  std::vector<bool> rightly_labelled(const float* scores) const;  // From (heads, rows).
  Lead lead(const std::vector<bool>& is_right, const std::vector<bool>& base) const;

  std::vector<float> logits(const Blend& blend) const;  // (heads, rows)
  double steepness(const Blend& blend) const;           // The sum of its standardised slopes.
  double spread(const Blend& blend) const;              // The deviation of its log-odds.

  float score(Index candidate, Index head, Index row) const {
    return scores_[(candidate * heads() + head) * labels.size() + row];
  }
  Index count() const { return size_of(spreads); }
  Index heads() const { return scores_per_model(labels.n_classes); }

  LabelStore labels;  // Their weights add up to the effective sample size.
  double effective_size;
  Vector totals;  // The weight of each class.
  // Of each candidate: its mean scores, their deviation (0 if constant), and its share of errors.
  Vector centres, spreads, errors;
  Vector own_slopes;     // At which each gives the log-odds that it was trained on; 0 if none.
  Vector prior_weights;  // The prior favours shares in these proportions.
  const bool fit_intercept;
  const double offset_precision;
  const Index n_weights;

 private:
  const Execution& how_;
  std::vector<float> scores_;
  mutable std::optional<BlendLikelihood> likelihood_;  // Made when it is first needed.
};

}  // namespace halfspaces::fitting
