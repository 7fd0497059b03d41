// Reading chosen rows of the caller's matrices.
#pragma once

#include "halfspaces/block.hpp"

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

}  // namespace halfspaces
