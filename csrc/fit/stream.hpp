// The fit of a stream: now and then to a sample of its rows, and in between a descent on each
// batch.
#pragma once

#include "fit/fit.hpp"

namespace halfspaces::fitting {

// The model of the last fit as it goes on learning, under that fit's noise and at its width. It has
// a copy for each fold of the rows, so that the next fit can judge it, and then one for all rows.
struct Online {
  Whitener whitener;
  Indices numbers;  // As in Weighting.
  FoldRule rule;
  Losses losses;
  double sigma = 1;
  Vector norms;           // Of the copies, when their scores are log-odds.
  Weights current, mean;  // The iterates, of norm 1, and their running mean.
  Weights fitted;         // Where they started.
  // Of recent rows that its copies did not see: how many more the mean labels rightly than the
  // fitted model does, and the variance of that number.
  double lead = 0;
  double lead_variance = 0;

  // Throws unless the parts fit together, as those from a file may not.
  void check() const;
  // Those of the mean, in the caller's units.
  Linear copies() const;
  // What the stream predicts with: the fitted model, moved towards the mean as far as its lead
  // allows. A descent is noisy, and on rows that no halfspace suits it can lose more than it gains.
  Linear model() const;
  // Learns from a batch, whose weights are relative to a stream that counts as `n_rows` rows.
  void advance(const Table& batch, double n_rows, const FitOptions& options, const Execution& how);
};

// Fits the sample. `earlier`, if it has any models, is one more candidate.
std::pair<Model, Online> renew(Rows& sample, const Linear& earlier, const FitOptions& options,
                               const Execution& how);

}  // namespace halfspaces::fitting
