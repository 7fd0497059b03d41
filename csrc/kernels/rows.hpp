// Passes over rows that do no learning.
#pragma once

#include "halfspaces/matrix.hpp"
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

// z = (x - centre) * factor, clamped to [-limit, limit]; one of each per feature.
struct ColumnMap {
  const double* centre;
  const double* factor;
  const double* limit;
};

template <class T>
struct RowKernels {
  void (*score)(const ScoreTask<T>&);
  bool (*all_finite)(const T* values, Index count);
  // `later_out` is only fetched into the cache.
  void (*standardise)(const T* row, Index features, const ColumnMap&, float* out,
                      const float* later_out);
};

HALFSPACES_DECLARE_KERNELS(BothPrecisions<RowKernels>, row_kernels)

}  // namespace halfspaces
