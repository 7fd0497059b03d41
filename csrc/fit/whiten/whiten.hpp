// Estimates the Whitener: a scaling of each column, then a rotation if it is worth one.
#pragma once

#include "fit/data/sample.hpp"
#include "fit/whiten/whitener.hpp"

namespace halfspaces::fitting {

struct WhitenOptions {
  bool centred;
  Decorrelate decorrelate;
  // Independent rows, and classes less one. Few rows a score leave weak directions weak.
  double rows, scores;
  bool may_use_span;  // No other rows will come, so only the span of these matters.
  FarValues far_values;
  Eigensolver eigensolver;
};

// `sizes` is empty for dense rows, and otherwise the `column_sizes` of all `n_rows` rows.
Whitener whiten(const Sample& sample, const Vector& sizes, Index n_rows,
                const WhitenOptions& options, const Execution& how);

// Whether the rows' columns are correlated enough to repay a rotation.
bool are_correlated(const Dense& Z, const Vector& variances);

// Sets the rotation, and the variances after it, of a whitener that has only scaled the rows.
void add_rotation(Whitener& whitener, const Dense& Z, bool in_span, const WhitenOptions& options,
                  const Execution& how);

}  // namespace halfspaces::fitting
