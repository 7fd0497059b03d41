// Projected SGD of many models over batches of whitened rows, with a step that falls to zero.
#pragma once

#include <optional>

#include "fit/source/rows.hpp"
#include "fit/train/preconditioner.hpp"
#include "passes/ladder.hpp"

namespace halfspaces::fitting {

// Row-major (models, heads, rows).
std::vector<float> scores_of(const LabelledBlock& batch, const Indices& rows, const Weights& models,
                             const Execution& how);

// How many rows share one step.
Index rows_in_a_step(const Whitener& whitener, Index visits);

class Descent {
 public:
  // `pending` is a rotation that the rows lack, or null. It is then applied to the steps, which
  // saves a matrix product for every row. The stage and the rotation must outlive the descent.
  Descent(const Stage& stage, Weights start, const Whitener& whitener, const Rotation* pending,
          int threads);

  // Steps on `visits` rows of the batch, with repeats if it has fewer. Their order follows from the
  // keys, one for each row.
  void run(const LabelledBlock& batch, const Keys& distinct_keys, Index visits, const Poll& poll);
  Weights finish();

  bool slows_down = true;

 private:
  LadderOptions options(const Whitener& whitener, int threads);

  const Stage& stage_;
  const Rotation* pending_;
  Weights models_;
  std::optional<PreconditionerStore> preconditioner_;
  Ladder ladder_;
  double left_;
};

}  // namespace halfspaces::fitting
