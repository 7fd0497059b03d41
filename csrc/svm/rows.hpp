// Dense and sparse rows, as coordinate descent reads them.
#pragma once

#include "halfspaces/matrix.hpp"

namespace halfspaces::svm {

// The sum of term(k) over [0, size), in four parts so that no addition waits for the last.
template <class Term>
double sum_of(Index size, Term term) {
  constexpr int kParts = 4;
  double parts[kParts] = {};
  Index k = 0;
  for (; k + kParts <= size; k += kParts) {
    for (int part = 0; part < kParts; ++part) parts[part] += term(k + part);
  }
  for (; k < size; ++k) parts[0] += term(k);
  return (parts[0] + parts[1]) + (parts[2] + parts[3]);
}

struct DenseRow {
  const double* values;
  Index size;

  Index column(Index k) const { return k; }
};

template <class Int>
struct SparseRow {
  const double* values;
  const Int* columns;
  Index size;

  Index column(Index k) const { return columns[k]; }
};

struct DenseRows {
  Matrix matrix;

  DenseRow operator[](Index i) const {
    return {static_cast<const double*>(matrix.data) + i * matrix.cols, matrix.cols};
  }
};

template <class Int>
struct SparseRows {
  CsrMatrix matrix;

  SparseRow<Int> operator[](Index i) const {
    const Int* starts = static_cast<const Int*>(matrix.indptr);
    return {static_cast<const double*>(matrix.values) + starts[i],
            static_cast<const Int*>(matrix.indices) + starts[i], starts[i + 1] - starts[i]};
  }
};

template <class Row>
double dot(const Row& row, const double* weights) {
  return sum_of(row.size, [&](Index k) { return row.values[k] * weights[row.column(k)]; });
}

template <class Row>
double squared_norm(const Row& row) {
  return sum_of(row.size, [&](Index k) { return row.values[k] * row.values[k]; });
}

template <class Row>
void add_scaled(const Row& row, double factor, double* weights) {
#pragma GCC unroll 4
  for (Index k = 0; k < row.size; ++k) weights[row.column(k)] += factor * row.values[k];
}

}  // namespace halfspaces::svm
