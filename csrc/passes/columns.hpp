// Summaries of the columns of the caller's rows, from which the fit works out their scaling.
#pragma once

#include "halfspaces/block.hpp"
#include "kernels/fit.hpp"

namespace halfspaces {

void check_selection(const Selection& selection, Index rows);

// Calls function(values, indices, indptr) with typed pointers.
template <class Function>
void with_entries(const CsrMatrix& matrix, Function function) {
  const auto with_values = [&](auto index) {
    const auto* indices = static_cast<const decltype(index)*>(matrix.indices);
    const auto* indptr = static_cast<const decltype(index)*>(matrix.indptr);
    if (matrix.dtype == Dtype::f32) {
      function(static_cast<const float*>(matrix.values), indices, indptr);
    } else {
      function(static_cast<const double*>(matrix.values), indices, indptr);
    }
  };
  matrix.index_dtype == Dtype::i32 ? with_values(std::int32_t{}) : with_values(std::int64_t{});
}

// For a few hundred rows: the time grows as rows * log(rows)^2.
void column_quantiles(const Matrix& matrix, const Quantile& wanted);

// Adds to out[j] = {nonzeros of column j, their sum of log |x|}. The logarithm is within 0.03.
void add_column_sizes(const CsrMatrix& matrix, const Selection& selection, double* out);

// Adds weights[i] times row i to row sets[i] of the row-major `out`, of `n_sets` rows.
void add_rows_by_set(const Block& block, const std::int32_t* sets, const float* weights,
                     Index n_sets, float* out);

// Writes column j of the selected rows to column slots[j] of the zeroed `out`, unless that is -1.
void fill_columns(const CsrMatrix& matrix, const Selection& selection, const std::int32_t* slots,
                  Index width, double* out);

}  // namespace halfspaces
