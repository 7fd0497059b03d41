// The centre and scale of each column, and the values that lie far from all of its others.
#pragma once

#include "fit/data/sample.hpp"
#include "fit/whiten/whitener.hpp"

namespace halfspaces::fitting {

// A scaled entry as large as this counts as missing in training, which keeps sums of squares within
// float32. Only a row outside the sample can have one, unless far values are left out.
constexpr double kLargestEntry = 1e4;

// The columns that are read as dense ones: all of X, or `which` of them.
struct DenseColumns {
  const Features& X;
  Indices which;

  Index size() const { return which.empty() ? X.cols() : size_of(which); }
  Index column(Index place) const { return which.empty() ? place : which[place]; }

  // As those of Features.
  template <class Visit>
  void each_list(Selection chosen, Visit visit) const {
    if (which.empty()) return X.each_list(chosen, visit);
    const Index step = rows_holding(1 << 18, size());
    std::vector<const double*> starts;
    for (Index first = 0; first < chosen.count; first += step) {
      const Selection part{chosen.rows + first, std::min(step, chosen.count - first)};
      const Vector values = X.columns(part, which);
      starts.clear();
      for (Index i = 0; i < part.count; ++i) starts.push_back(&values[i * size()]);
      visit(first, RowList<double>{starts.data(), part.count, size()});
    }
  }

  template <class Visit>
  void each_row(Selection chosen, Visit visit) const {
    each_list(chosen, row_by_row(visit));
  }
};

// A whitener that only standardises these columns of the sample. With `seek_constant`, it also
// has their `constant_place`.
Whitener scale_dense_columns(const DenseColumns& columns, const Sample& sample, bool seek_constant,
                             FarValues treatment, const Execution& how);

// For each column of sparse rows: its nonzero entries, and the sum of the logarithms of their
// sizes.
Vector column_sizes(const Table& table, const Execution& how);

// Gives these columns the next places in the whitener. `sizes` are those of all `n_rows` rows.
void scale_sparse_columns(const Indices& columns, const Sample& sample, const Vector& sizes,
                          Index n_rows, FarValues treatment, Whitener& out);

}  // namespace halfspaces::fitting
