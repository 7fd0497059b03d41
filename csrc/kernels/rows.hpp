// Passes over rows that do no learning.
#pragma once

#include "halfspaces/block.hpp"
#include "kernels/table.hpp"

namespace halfspaces {

template <class T>
struct ScoreTask {
  const T* rows;
  Index stride, count, features;
  const T* weights;  // Row-major (models, features).
  const T* bias;     // Null means 0.
  Index models;
  T* out;  // Row-major (count, models).
};

template <class T>
struct RowKernels {
  void (*score)(const ScoreTask<T>&);
  bool (*all_finite)(const T* values, Index count);
  void (*standardise)(const T* row, Index features, const ColumnMap&, float* out);
  // The same, but an entry beyond its limit is taken as missing, and becomes 0.
  void (*standardise_or_drop)(const T* row, Index features, const ColumnMap&, float* out);
  // `sums` is (3, features). Its first two rows gain those entries and their squares, and the third
  // keeps the largest half distance of any entry from its centre.
  void (*add_moments)(const T* row, Index features, const ColumnMap&, double* sums);
  T (*squared_norm)(const T* row, Index features);
  // The same for equal values of any type, on any instruction set. It takes two odd salts a value.
  std::uint64_t (*hash)(const T* row, Index features, const std::uint32_t* salts);
};

HALFSPACES_DECLARE_KERNELS(BothPrecisions<RowKernels>, row_kernels)

}  // namespace halfspaces
