// Reading and checking the caller's rows.
#pragma once

#include <string>
#include <vector>

#include "halfspaces/error.hpp"
#include "halfspaces/execution.hpp"
#include "halfspaces/matrix.hpp"
#include "kernels/rows.hpp"

namespace halfspaces {

// Rows [first, first + count) of a matrix as contiguous rows of T.
template <class T>
struct RowSpan {
  const T* values;
  Index stride;  // In elements.
};

// Points into the matrix where its layout allows, and otherwise converts into `buffer`. A finite
// value beyond T's range saturates.
template <class T>
RowSpan<T> read_rows(const Matrix& matrix, Index first, Index count, std::vector<T>& buffer);

// The same for chosen rows. `starts` gets the address of each.
template <class T>
void read_rows(const Matrix& matrix, Selection chosen, std::vector<T>& buffer, const T** starts);

// Whether rows of this matrix can be read as rows of T without a copy.
template <class T>
bool readable_in_place(const Matrix& m) {
  constexpr Index size = sizeof(T);
  return m.dtype == DtypeOf<T>::value && (m.col_stride == size || m.cols == 1) &&
         m.row_stride % size == 0 && reinterpret_cast<std::uintptr_t>(m.data) % size == 0;
}

// How many rows hold about `values` values; at least one.
inline Index rows_holding(Index values, Index per_row) {
  return per_row >= values ? 1 : values / (per_row > 0 ? per_row : 1);
}

// Shortest readable form of a number, for messages.
std::string describe(double value);

// Throws Errc::not_finite, naming `row_number` and the column, if the row has NaN or infinity.
template <class T>
void check_finite_row(const T* row, Index cols, Index row_number);

void check_finite(const Matrix& matrix, const Execution& how);

// Checks offsets, index ranges and finiteness. Only if those hold does it throw Errc::unsorted.
void check_csr(const CsrMatrix& matrix, const Poll& poll);

}  // namespace halfspaces
