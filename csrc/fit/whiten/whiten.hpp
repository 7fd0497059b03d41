// Estimates the Whitener: a scaling of each column, then a rotation if it is worth one.
#pragma once

#include "fit/whiten/scaled_rows.hpp"

namespace halfspaces::fitting {

// To save time, rows of more than kMostFullRank columns have only kLowRank directions whitened.
constexpr double kMostFullRank = 1024;
constexpr double kLowRank = 128;

struct WhitenOptions {
  bool centred;
  Decorrelate decorrelate;
  // The fewer rows there are for each score, the less are weak directions scaled up.
  double rows;        // The effective sample size.
  double scores;      // The classes less one.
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
void add_rotation(Whitener& whitener, const ScaledRows& rows, bool in_span,
                  const WhitenOptions& options, const Execution& how);

}  // namespace halfspaces::fitting
