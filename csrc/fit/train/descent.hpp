// Projected SGD of many models over batches of whitened rows, with a step that falls to zero.
#pragma once

#include <optional>

#include "fit/data/rows.hpp"
#include "fit/train/preconditioner.hpp"
#include "passes/ladder.hpp"

namespace halfspaces::fitting {

// The rows' weights, times their classes' factors if there are any.
std::vector<float> reweighted(const LabelStore& labels, std::vector<float> weights,
                              const Vector& class_factors);

// Row-major (models, heads, rows).
std::vector<float> scores_of(const Batch& batch, const Indices& rows, const Weights& models,
                             const Execution& how);

// How many rows share one step.
Index rows_in_a_step(const Whitener& whitener, Index visits);

class Descent {
 public:
  // `pending` is a rotation that the rows lack, or null. It is then applied to the steps, which
  // saves a matrix product for every row. The stage and the rotation must outlive the descent.
  Descent(const Stage& stage, Weights start, const Whitener& whitener, const Rotation* pending,
          int threads);

  // Pays the batch so many visits, in an order that follows from the rows' tickets.
  void run(const Batch& batch, const Keys& tickets, Index visits, const Poll& poll);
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
