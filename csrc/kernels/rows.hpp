// Passes over rows that do no learning.
#pragma once

#include "halfspaces/block.hpp"
#include "kernels/table.hpp"

namespace halfspaces {

// z = (x - centre) * factor, and a limit on |z|; one of each for every column.
struct ColumnMap {
  const double* centre;
  const double* factor;
  const double* limit;
};

template <class T>
struct ScoreTask {
  const T* rows;
  Index stride, count, features;
  const T* weights;  // Row-major (models, features).
  const T* bias;     // Null means 0.
  Index models;
  T* out;  // Row-major (count, models).
};

// out[r][k] is proportional to exp(power * logits[r][k]) * likelihoods[k][labels[r]], and each of
// its rows sums to 1. Both tables are stored by column.
template <class T>
struct SoftmaxTask {
  const T* logits;
  Index stride, rows, classes;
  double power;
  const double* likelihoods;  // Row-major (classes, classes). Null means 1, and needs no labels.
  const std::int32_t* labels;
  double* out;
};

// Rows that lie anywhere.
template <class T>
struct RowList {
  const T* const* starts;
  Index count, features;
};

// The salts of a hash are padded with this many more.
constexpr Index kSaltPadding = 16;

template <class T>
struct RowKernels {
  void (*score)(const ScoreTask<T>&);
  bool (*all_finite)(const T* values, Index count);
  // Turns each row of the row-major log-odds into chances. The scratch has room for
  // 16 * (classes + 16) values.
  void (*softmax)(T* scores, Index rows, Index classes, T* scratch);
  void (*softmax_by_column)(const SoftmaxTask<T>&);
  T (*dot)(const T* a, const T* b, Index count);
  // Of each of `count` row-major rows.
  void (*squared_norms)(const T* rows, Index count, Index features, T* out);
  // sums += factor * row. The sums are padded to a multiple of 64 bytes.
  void (*add_row)(T* sums, T factor, const T* row, Index features);

  // Writes row-major rows. An entry beyond its limit is taken as missing, and becomes 0.
  void (*standardise)(RowList<T>, const ColumnMap&, float* out);
  // The same, but such an entry is clipped, and each row is then scaled to length 1.
  void (*unit_rows)(RowList<T>, const ColumnMap&, float* out);
  // `sums` is (3, features). Its first two rows gain those entries and their squares, and the third
  // keeps the largest half distance of any entry from its centre.
  void (*add_moments)(RowList<T>, const ColumnMap&, double* sums);
  // The same for equal values of any type, on any instruction set. It takes two odd salts a value.
  void (*hash)(RowList<T>, const std::uint32_t* salts, std::uint64_t* keys);
};

HALFSPACES_DECLARE_KERNELS(BothPrecisions<RowKernels>, row_kernels)

}  // namespace halfspaces
