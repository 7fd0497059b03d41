// Passes over a table of float32 or float64 with a row for each row of X and a column for each
// class. Each throws for a label that is not one of its columns.
#pragma once

#include <cstdint>

#include "halfspaces/matrix.hpp"

namespace halfspaces {

// The rows' labels, and how likely each label is under each class. Both may be null.
struct Observed {
  const double* likelihoods = nullptr;  // Row-major (classes, labels).
  const std::int32_t* labels = nullptr;
};

// Bayes' rule: the softmax of power * logits, given what was observed. `out` is stored by column,
// as the logits must be.
void class_chances(const Matrix& logits, double power, Observed observed, double* out);

// out[r] = table[r][labels[r]].
void entries_at(const Matrix& table, const std::int32_t* labels, double* out);

// Row j of the square, row-major `out` is the weighted sum of the table's rows of label j.
void sums_by_label(const Matrix& table, const std::int32_t* labels, const double* weights,
                   double* out);

}  // namespace halfspaces
