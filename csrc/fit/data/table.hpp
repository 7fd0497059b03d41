// The caller's rows as they are stored, with their labels.
#pragma once

#include <algorithm>
#include <cstdint>
#include <utility>
#include <vector>

#include "core/dispatch.hpp"
#include "core/parallel.hpp"
#include "core/rows.hpp"
#include "halfspaces/block.hpp"
#include "halfspaces/classifier.hpp"
#include "math/hash.hpp"
#include "passes/columns.hpp"

namespace halfspaces::fitting {

// Turns a visitor of single rows into one of lists.
template <class Visit>
auto row_by_row(Visit visit) {
  return [visit](Index first, auto list) mutable {
    for (Index r = 0; r < list.count; ++r) visit(first + r, list.starts[r]);
  };
}

template <class T>
const RowKernels<T>& kernels_for(RowList<T>) {
  return in_precision<T>(HALFSPACES_KERNELS(row_kernels));
}

// Dense or sparse storage. Either can be read in either way, with equal results for equal numbers.
class Features {
 public:
  explicit Features(const Matrix& dense) : dense_(dense), rows_(dense.rows), cols_(dense.cols) {}
  explicit Features(const CsrMatrix& sparse)
      : sparse_(sparse), is_sparse_(true), rows_(sparse.rows), cols_(sparse.cols) {}

  Index rows() const { return rows_; }
  Index cols() const { return cols_; }
  const CsrMatrix* sparse() const { return is_sparse_ ? &sparse_ : nullptr; }

  // Throws for a bad shape, a bad index or a value that is not finite.
  const Features& checked(const Execution& how) const;

  // Calls visit(first, list) for consecutive parts of the chosen rows, as a RowList of float or of
  // double.
  template <class Visit>
  void each_list(Selection chosen, Visit visit) const {
    if (!is_sparse_) return each_dense_list(chosen, visit);
    Vector row(cols_);
    const double* start = row.data();
    const auto put = [&](Index, Index j, double value) { row[j] = value; };
    each_entry(chosen, put, [&](Index i) {
      visit(i, RowList<double>{&start, 1, cols_});
      std::fill(row.begin(), row.end(), 0);
    });
  }

  // Calls visit(i, row) for the i-th chosen row, as an array of float or of double.
  template <class Visit>
  void each_row(Selection chosen, Visit visit) const {
    each_list(chosen, row_by_row(visit));
  }

  // Calls entry(i, column, value) for the nonzero entries of the i-th chosen row, then done(i).
  template <class Entry, class Done>
  void each_entry(Selection chosen, Entry entry, Done done) const {
    if (!is_sparse_) {
      return each_dense_list(chosen, row_by_row([&](Index i, const auto* row) {
                               for (Index j = 0; j < cols_; ++j) {
                                 if (row[j] != 0) entry(i, j, double{row[j]});
                               }
                               done(i);
                             }));
    }
    with_entries(sparse_, [&](auto values, auto indices, auto indptr) {
      for (Index i = 0; i < chosen.count; ++i) {
        for (Index e = indptr[chosen.rows[i]], end = indptr[chosen.rows[i] + 1]; e < end; ++e) {
          if (values[e] != 0) entry(i, Index{indices[e]}, double{values[e]});
        }
        done(i);
      }
    });
  }

  // How many values the chosen rows store that may be nonzero.
  Index entries(Selection chosen) const;

  // Some columns of the chosen rows, row-major.
  Vector columns(Selection chosen, const Indices& which) const;

  // A hash of each chosen row's values. Rows that are to be fitted as sparse get another one.
  Keys hashes(Selection chosen, bool as_sparse, const Execution& how) const;

 private:
  template <class T, class Visit>
  void each_list_of(Selection chosen, Visit visit) const {
    // A copy stays in cache, but has enough rows to use whole cache lines of column-major input.
    const Index copied = std::max<Index>(rows_holding(1 << 15, cols_), 16);
    const Index longest = std::min(readable_in_place<T>(dense_) ? 1024 : copied, chosen.count);
    std::vector<T> buffer;
    std::vector<const T*> starts(longest);
    for (Index first = 0; first < chosen.count; first += longest) {
      const Index count = std::min(longest, chosen.count - first);
      read_rows(dense_, Selection{chosen.rows + first, count}, buffer, starts.data());
      visit(first, RowList<T>{starts.data(), count, cols_});
    }
  }

  template <class Visit>
  void each_dense_list(Selection chosen, Visit visit) const {
    dense_.dtype == Dtype::f32 ? each_list_of<float>(chosen, visit)
                               : each_list_of<double>(chosen, visit);
  }

  Matrix dense_{};
  CsrMatrix sparse_{};
  bool is_sparse_ = false;
  Index rows_, cols_;
};

// Calls task(first, part) for consecutive parts of the chosen rows, on several threads.
template <class Task>
void in_parts(Selection chosen, Index values_per_row, const Execution& how, Task task) {
  const Index size = std::max<Index>(rows_holding(1 << 17, values_per_row), 16);
  parallel_for((chosen.count + size - 1) / size, how, [&](Index p, int) {
    task(p * size, Selection{chosen.rows + p * size, std::min(size, chosen.count - p * size)});
  });
}

// Labelled rows, of which some or all are in use.
class Table {
 public:
  // Checks the targets, and uses the rows whose own and class weights are positive.
  Table(const Features& features, const FitTargets& given, const Vector& class_weights);

  Index size() const { return is_whole_ ? X.rows() : size_of(used_); }
  Index row(Index position) const { return is_whole_ ? position : used_[position]; }
  Indices rows(Index first, Index count) const;
  Indices rows() const { return rows(0, size()); }
  double weight(Index row) const { return targets.weights ? targets.weights[row] : 1; }

  // About shares[k] of the rows of class k.
  Table sample(const Vector& shares, std::uint64_t seed) const;

  Features X;
  FitTargets targets;

 private:
  bool is_whole_ = true;
  Indices used_;
};

}  // namespace halfspaces::fitting
