// A stream is fitted now and then to a sample of its rows. In between, it descends on each batch.
#pragma once

#include <memory>
#include <optional>

#include "fit/fit.hpp"

namespace halfspaces::fitting {

// The model of the last fit, as it goes on learning with that fit's noise model and width of loss.
// It is held in several copies: one that ignores each fold of the rows, so that the next fit can
// judge it on unseen rows, and a last one that learns from all rows.
//
// Learning returns a new model, so a batch that fails leaves the old one as it was. The two share
// the parts that did not change.
struct StreamModel {
  std::shared_ptr<const Whitener> whitener;
  Indices numbers;  // Each of the caller's classes' number in the model, or -1 if it has none.
  FoldRule rule;
  Losses losses;
  double sigma = 1;
  Vector norms;                           // The norm at which each copy's scores are log-odds.
  Weights current;                        // The descent's iterates, of norm 1.
  Weights mean;                           // Their running mean.
  std::shared_ptr<const Weights> fitted;  // The last fit, from which they started.
  // Of the rows that were judged lately: how many more `mean` labels rightly than `fitted` does,
  // and the variance of that number.
  double lead = 0;
  double lead_variance = 0;

  // Throws unless the parts fit together, as those from a file may not.
  void check() const;
  // Every copy of the mean, in the caller's units.
  Linear copies() const;
  // What the stream predicts with: the fitted model, moved towards the mean as far as its lead
  // allows. A descent is noisy, and on rows that no halfspace suits it can lose more than it gains.
  Linear model() const;
  // The model after a batch, whose weights are relative to a stream that counts as `n_rows` rows.
  // The `judging` rows then add to its lead.
  StreamModel advanced(const Table& batch, const std::optional<Table>& judging, double n_rows,
                       const FitOptions& options, const Execution& how) const;
};

// Fits the sample. `earlier`, if it has any models, is one more candidate.
std::pair<Model, StreamModel> renew(Rows& sample, const Linear& earlier, const FitOptions& options,
                                    const Execution& how);

// The least value of each column, and then the greatest of each.
Vector column_ranges(const Features& X);

// For each column, how many rows lie beyond its `bounds`, which are laid out as those ranges are.
Indices count_outside(const Features& X, const Vector& bounds);

// A number in (0, 1) for each of `count` consecutive integers. It decides whether a row is sampled.
Vector sampling_keys(std::uint64_t first, Index count);

}  // namespace halfspaces::fitting
