// What the core hands to the descent kernels.
#pragma once

#include "halfspaces/loss.hpp"
#include "halfspaces/matrix.hpp"
#include "kernels/table.hpp"

namespace halfspaces {

// The batched kernel works on this many rows at a time.
constexpr Index kTileRows = 16;
// Arrays indexed by lane or column are padded with inert entries to a multiple of this.
constexpr Index kColumnPadding = 16;
// In the sparse layout, a feature's columns are padded to a multiple of this many bytes.
constexpr Index kSparseBytes = 32;
// The rows of `Lanes::scratch`, each of `padded_columns` values.
constexpr Index kScratchRows = 2 * kTileRows + 6;

// Where each weight lies. Columns come in groups and features in blocks, both of a power of two,
// and the weights of a group's block lie together, one column after another.
//
// Batches have groups and blocks of one, with each column contiguous. For single dense rows, a
// group's block is one vector. For sparse rows a feature has one entry, with its weights and then
// their lags.
struct Layout {
  int group_shift, block_shift;
  Index group_stride, block_stride;
};

constexpr Index kMostEpochs = 1 << 16;

struct EpochCounts {
  Index current;
  Index oldest;  // The weights of epochs before this one have shrunk to nothing.
  bool tracks_live;
};

// Sparse rows must not pay for a pass over all weights whenever a scale leaves its range. So that
// only opens a new epoch, and a feature catches up when it is next read. Its stamp names the epoch
// in which it was last read, and that epoch has two factors for each column: the lag gains the
// weight times the second, and the weight is multiplied by the first.
template <class T>
struct Epochs {
  T* table;        // The factors of each epoch, laid out as the weights and lags of a feature.
  Index capacity;  // Of the table, in epochs.
  T* stamps;
  // If `tracks_live`, a bit for each feature, which is set wherever settling has work to do.
  std::uint64_t* live;
  EpochCounts* counts;
};

// A learner's state. Column k * heads + h is head h of lane k.
//
// The iterate is w = scale * direction, so that projecting on the sphere changes one number, and
// the sum of all iterates is total + scale_sum * direction - lag, so that averaging touches only
// the entries that a step touches.
template <class T>
struct Lanes {
  Index features, lanes, heads, columns, padded_columns;
  Layout layout;  // Of direction, lag and pending.
  T *direction, *lag, *pending;
  double* total;  // (columns, features)

  T *scale, *scale_sum;                   // By lane.
  const T* step;                          // By lane.
  const T *sharpness, *gain, *bias_gain;  // By lane: 1, step and bias_step, each over sigma.
  T *bias, *bias_sum, *pending_bias;      // By column.
  double* bias_total;
  bool free_bias;
  Epochs<T> epochs;  // Only in the sparse layout.

  T* scratch;
  double* wide_lanes;  // Scratch for `padded_columns` values.
  double* wide_row;    // Scratch for `features` values.
};

template <class T>
struct DenseRows {
  const T* values;
  Index stride;  // In elements.
  Index count;
  const T* labels;
  const T* weights;  // Null means 1.
};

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

// The kernel for single dense rows looks ahead within blocks of rows, so its result depends on
// where those start. It counts them from the first row of a call.
struct OnlinePlan {
  Layout layout;
  Index block_rows;
};
constexpr Index kLargestBlock = 64;

// Those that descend return the number of rows done. Fewer than all means that the next row is not
// valid, and that the state is spoiled.
template <class T>
struct DescentKernels {
  OnlinePlan (*plan)(Index lanes, Index features);
  Index (*online)(const Lanes<T>&, Loss, const DenseRows<T>&);
  Index (*batched)(const Lanes<T>&, Loss, const DenseRows<T>&, Batch);
  Index (*sparse32)(const Lanes<T>&, Loss, const SparseRows<T, std::int32_t>&);
  Index (*sparse64)(const Lanes<T>&, Loss, const SparseRows<T, std::int64_t>&);
  void (*settle)(const Lanes<T>&, Index lane);  // For the dense layouts.
  void (*settle_sparse)(const Lanes<T>&);
};

// The core and each instruction set get their own copy of these.
namespace {

inline Index column_offset(const Layout& layout, Index column) {
  const Index group = column >> layout.group_shift;
  const Index within = column - (group << layout.group_shift);
  return group * layout.group_stride + (within << layout.block_shift);
}

inline Index feature_offset(const Layout& layout, Index feature) {
  const Index block = feature >> layout.block_shift;
  return block * layout.block_stride + feature - (block << layout.block_shift);
}

// A stamp is the number whose last bits are those of its epoch, which spares a conversion. Zero
// also stands for epoch 0.
template <class T>
inline T stamp_of(Index epoch) {
  return T(sizeof(T) == 4 ? 0x1p23 : 0x1p52) + T(epoch);
}

inline Index epoch_of(const float& stamp) {
  std::uint32_t bits;
  __builtin_memcpy(&bits, &stamp, sizeof bits);
  return bits % kMostEpochs;
}

inline Index epoch_of(const double& stamp) {
  std::uint64_t bits;
  __builtin_memcpy(&bits, &stamp, sizeof bits);
  return bits % kMostEpochs;
}

template <class T>
inline DenseRows<T> some_rows(const DenseRows<T>& rows, Index first, Index count) {
  return {rows.values + first * rows.stride, rows.stride, count, rows.labels + first,
          rows.weights ? rows.weights + first : nullptr};
}

}  // namespace

HALFSPACES_DECLARE_KERNELS(BothPrecisions<DescentKernels>, descent_kernels)

}  // namespace halfspaces
