// The prepared rows in whitened coordinates, where the candidates are trained.
#pragma once

#include "fit/source/prepared.hpp"
#include "math/minimiser.hpp"

namespace halfspaces::fitting {

Whitener whiten(const Prepared& prepared, FarValues treatment);

inline bool has_bias(const FitOptions& options, const Whitener& by) {
  return options.fit_intercept || by.constant_place >= 0;
}

// Which rows the candidates learn from.
enum class Reach { sample, all_rows };

// Models come and go in whitened coordinates, whatever those of the blocks are.
class Training {
 public:
  Training(const Prepared& prepared, Whitener whitener, Reach reach);

  const Whitener& whitener() const { return reader->whitener; }
  Index features() const { return whitener().features(); }
  bool has_bias() const { return fitting::has_bias(options, whitener()); }
  double rows_per_parameter() const {
    return folds.effective_size / (whitener().squared_norm * (census.n_classes() - 1));
  }

  // The rotation, if it is left out of the rows and applied to the models in their place, which
  // saves d^2 operations a row; otherwise null.
  const Rotation* pending() const;
  // The same models, for rows that lack that rotation.
  Weights for_blocks(const Weights& models) const;

  // As in Request, but whitened.
  Vector class_sums();
  // Replaces the models by their gradients. Both those and the losses are means over the rows.
  Vector gradients(Weights& models, const Losses& losses, LongRows long_rows, Reach reach);

  Rows& rows;
  const FitOptions& options;
  const Execution& how;
  const Census& census;
  const Sample& sample;
  const Folds& folds;
  const NoiseBelief& belief;
  const std::vector<Indices>& judging;
  std::shared_ptr<const Reader> reader;
  LabelledBlock batch;  // The sample, whitened.
  // Each candidate has a copy for each of these folds, which it ignores. If the last is -1, that
  // copy sees all rows, and is the one for the final model.
  std::vector<std::int32_t> copies;
  const Reach reach;
};

}  // namespace halfspaces::fitting
