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

  // Throws unless the parts fit together, as those from a file may not.
  void check() const;
  // The first so many copies from the end, in the caller's units.
  Linear copies(Index count) const;
  // Learns from a batch, whose weights are relative to a stream that counts as `n_rows` rows.
  void advance(const Table& batch, double n_rows, const FitOptions& options, const Execution& how);
};

// Fits the sample. `earlier`, if it has any models, is one more candidate.
std::pair<Model, Online> renew(Rows& sample, const Linear& earlier, const FitOptions& options,
                               const Execution& how);

}  // namespace halfspaces::fitting
