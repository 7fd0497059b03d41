// What the core hands to the descent kernels.
#pragma once

#include "halfspaces/loss.hpp"
#include "halfspaces/matrix.hpp"
#include "kernels/table.hpp"

namespace halfspaces {

// Dense kernels work on this many rows at a time.
constexpr Index kTileRows = 16;
// Arrays indexed by lane or column are padded with inert entries to a multiple of this.
constexpr Index kColumnPadding = 16;
// In the sparse layout, a feature's columns are padded to a multiple of this many bytes.
constexpr Index kSparseBytes = 32;
// The rows of `Lanes::scratch`, each of `padded_columns` values.
constexpr Index kScratchRows = 2 * kTileRows + 6;

// A learner's state. Column k * heads + h is head h of lane k.
//
// The iterate is w = scale * direction, so that projecting on the sphere changes one number, and
// the sum of all iterates is total + scale_sum * direction - lag, so that averaging touches only
// the entries that a step touches.
template <class T>
struct Lanes {
  Index features, lanes, heads, columns, padded_columns;
  // For direction, lag and pending. Dense rows want each column contiguous and padded with zeros
  // to whole vectors; sparse rows want each feature's columns together, followed by their lags.
  Index column_stride, feature_stride;
  T *direction, *lag, *pending;
  double* total;  // (columns, features)

  T *scale, *scale_sum;                   // By lane.
  const T *sharpness, *gain, *bias_gain;  // By lane: 1, step and bias_step, each over sigma.
  T *bias, *bias_sum, *pending_bias;      // By column.
  double* bias_total;
  bool free_bias;

  // The sparse layout's LiveGroups: live_stride words a lane, for groups of 2^live_shift features.
  // No result depends on them, and zeros are a valid start.
  std::uint64_t* live;
  Index live_stride;
  int live_shift;

  T* scratch;
  double* wide_row;  // Scratch for `features` values.
};

template <class T>
struct DenseRows {
  const T* values;
  Index stride;  // In elements.
  Index count;
  const T* labels;
  const T* weights;  // Null means 1.
};

// Indices are in range and distinct within a row, and values are finite.
template <class T, class I>
struct SparseRows {
  const T* values;
  const I* indices;
  const I* indptr;
  Index count;
  const T* labels;
  const T* weights;
  Index capacity;  // Indices up to here can be read, though those past the rows may be anything.
};

struct Batch {
  Index size;
  Index filled;  // Rows already summed into `pending`, which is to be ignored if there are none.
};

// The dense kernels return the number of rows done. Fewer than all means that the next row is not
// finite, and that the state is spoiled.
template <class T>
struct DescentKernels {
  Index (*online)(const Lanes<T>&, Loss, const DenseRows<T>&);
  Index (*batched)(const Lanes<T>&, Loss, const DenseRows<T>&, Batch);
  void (*sparse32)(const Lanes<T>&, Loss, const SparseRows<T, std::int32_t>&);
  void (*sparse64)(const Lanes<T>&, Loss, const SparseRows<T, std::int64_t>&);
  void (*settle)(const Lanes<T>&, Index lane);
};

HALFSPACES_DECLARE_KERNELS(BothPrecisions<DescentKernels>, descent_kernels)

}  // namespace halfspaces
