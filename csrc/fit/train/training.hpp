// The first steps of a fit, after which its rows are whitened and in folds.
#pragma once

#include "fit/data/rows.hpp"
#include "math/minimiser.hpp"

namespace halfspaces::fitting {

// Models come and go in whitened coordinates, whatever those of the blocks are.
class Training {
 public:
  // `extra_columns` of sparse rows get a place even if they do not occur.
  Training(Rows& rows, const FitOptions& options, HoldOut wanted, const Indices& extra_columns,
           const Execution& how);

  const Whitener& whitener() const { return reader->whitener; }
  Index features() const { return whitener().features(); }
  double rows_per_parameter() const {
    return folds.worth / (whitener().squared_norm * (census.n_classes() - 1));
  }

  // What the blocks lack, or null. Rotating the models in their place saves d^2 operations a row.
  const Rotation* pending() const;
  Weights for_blocks(const Weights& models) const;

  // As in Request, but whitened.
  Vector class_sums();
  // Replaces the models by their gradients over all rows. Both those and the losses are means.
  Vector gradients(Weights& models, const Losses& losses);
  void descend(const Stage& stage, Weights& models);

  // For the progress report.
  void count_visits(Index visits);
  double planned_visits = 1;

  Rows& rows;
  const FitOptions& options;
  const Execution& how;
  Census census;
  Sample sample;
  Folds folds;
  std::shared_ptr<const Reader> reader;
  Batch batch;  // The sample, whitened.
  // Each candidate has a copy for each of these folds, which it ignores. If the last is -1, that
  // copy sees all rows, and is the one for the final model.
  std::vector<std::int32_t> copies;

 private:
  Vector total(const Request& request, bool whole);

  double visited_ = 0;
};

}  // namespace halfspaces::fitting
