// One step per long dense row, a block of four rows at a time.
//
// Step i adds along[i] * x[i] to the direction, so with u the direction at the start of a block,
//   <direction, x[i]> = <u, x[i]> + sum over j < i of along[j] * <x[j], x[i]>.
// The Gram matrix and the products with u come first, then the steps, in O(1) each, and then the
// rows are added to the directions. That is Algorithm 1 exactly, with the weights stored once a
// block and not once a row.
#pragma once

#include "kernels/lane_steps.hpp"

namespace halfspaces {
namespace {

// Rows [first, first + rows.count) of a block. The tables are indexed by place in the block.
template <class T>
struct Block {
  DenseRows<T> rows;
  Index first;
  Strided<T> gram;              // [i][j], for j <= i.
  Strided<T> product;           // [i][lane], with u.
  Strided<T> along, lag_along;  // [i][lane]; zero for a step that was left out.
};

// The Gram matrix of a whole block, rounded as dots() rounds.
template <class T, class Ahead>
HALFSPACES_INLINE void gram_of_block(const Tile<T>& tile, Strided<T> gram, Ahead& ahead) {
  Vec<T> part[kBlockRows][kBlockRows] = {};
  for_vectors<T>(tile.features, ahead, [&](auto read, Index) __attribute__((always_inline)) {
    Vec<T> x[kBlockRows];
#pragma GCC unroll 4
    for (int i = 0; i < kBlockRows; ++i) {
      x[i] = read(tile.rows[i]);
#pragma GCC unroll 4
      for (int j = 0; j <= i; ++j) part[i][j] = fma(x[j], x[i], part[i][j]);
    }
  });
#pragma GCC unroll 4
  for (int i = 0; i < kBlockRows; ++i) store(gram[i], sums(part[i]));
}

// Works out the steps of the lanes from k on that fit in V, and returns whether all were safe. An
// unsafe step is NaN in Lanes::block_along, which makes the lane's later steps in the block unsafe.
template <class V, class T>
HALFSPACES_INLINE bool step_through(const Lanes<T>& s, Loss loss, Index k, const Block<T>& block) {
  const Strided<T> taken{s.block_along + k, s.padded_columns};
  LaneSteps<V> steps(s, k);
  bool all_safe = true;
  for (Index r = 0, i = block.first; r < block.rows.count; ++r, ++i) {
    V product = load<V>(block.product[i] + k);
    for (Index j = 0; j < i; ++j) {
      product = fma(load<V>(taken[j]), splat<V>(block.gram[i][j]), product);
    }
    T left_out[kLanes<V>];
    const RowFacts<T> row{block.gram[i][i], block.rows.labels[r], weight_of(block.rows, r)};
    if (steps.step(loss, product, row, kDenseLimits, left_out)) {
      store(taken[i], steps.along);
    } else {
      store(taken[i], load<V>(left_out) == 0 ? steps.along : splat<V>(__builtin_nan("")));
      all_safe = false;
    }
    store(block.along[i] + k, steps.along), store(block.lag_along[i] + k, steps.lag_along);
  }
  steps.save(s, k);
  return all_safe;
}

template <class T>
bool step_all_lanes(const Lanes<T>& s, Loss loss, const Block<T>& block) {
  using V = Pack<T, (kWidth<T> >= 8 ? 8 : 4)>;
  bool safe = true;
  for (Index k = 0; k < s.lanes; k += kLanes<V>) safe &= step_through<V>(s, loss, k, block);
  return safe;
}

// Takes the steps that were left out. Returns the number of rows done, which stops short at one
// that is not finite.
template <class T>
Index take_large_steps(const Lanes<T>& s, Loss loss, const Block<T>& block) {
  const DenseRows<T>& rows = block.rows;
  for (Index r = 0; r < rows.count; ++r) {
    double size = 0;
    for (Index k = 0; k < s.lanes; ++k) {
      if (!__builtin_isnan(s.block_along[(block.first + r) * s.padded_columns + k])) continue;
      if (size == 0) size = widen(s, rows.values + r * rows.stride);
      if (!(size <= kLargest<double>)) return r;
      step_on_wide_row<T>(s, loss, k, {size, rows.labels[r], weight_of(rows, r)});
    }
  }
  return rows.count;
}

// Adds a whole block to one lane, whose factors stay in registers.
template <class T, class Ahead>
HALFSPACES_INLINE void add_to_lane(const Lanes<T>& s, Index k, const Block<T>& block,
                                   Ahead& ahead) {
  using V = Vec<T>;
  const Strided<const T> rows{block.rows.values, block.rows.stride};
  T *direction = s.direction + k * s.column_stride, *lag = s.lag + k * s.column_stride;
  V along[kBlockRows], lag_along[kBlockRows];
  for (int i = 0; i < kBlockRows; ++i) {
    along[i] = splat<V>(block.along[i][k]), lag_along[i] = splat<V>(block.lag_along[i][k]);
  }
  for_vectors<T>(s.features, ahead, [&](auto read, Index j) __attribute__((always_inline)) {
    V u = load<V>(direction + j), v = load<V>(lag + j);
    for (int i = 0; i < kBlockRows; ++i) {
      const V x = read(rows[i]);
      u = fma(along[i], x, u), v = fma(lag_along[i], x, v);
    }
    store(direction + j, u), store(lag + j, v);
  });
}

// With one or two lanes memory is the limit, and with more the arithmetic.
template <bool FewLanes, class T>
bool step_whole_block(const Lanes<T>& s, Loss loss, const Block<T>& block) {
  const Tile<T> tile = tile_of(s, block.rows);
  auto ahead = [&] {
    if constexpr (FewLanes) {
      return StreamLookahead(tile, 1 + 2 * s.lanes);
    } else {
      return Lookahead(tile, 3 * s.lanes + 3);
    }
  }();
  gram_of_block(tile, block.gram, ahead);
  dots<T>(tile, {s.direction, s.column_stride}, s.lanes, block.product, ahead);
  const bool safe = step_all_lanes(s, loss, block);
  for (Index k = 0; k < s.lanes; ++k) {
    // With a small sigma most rows have no effect. Few lanes need the loop's turns to fetch rows.
    bool moves = FewLanes;
    for (int i = 0; i < kBlockRows; ++i) moves |= block.along[i][k] != 0;
    if (moves) add_to_lane(s, k, block, ahead);
  }
  return safe;
}

// The same arithmetic on a block that a call begins or ends within. It remembers u and the rows,
// so that the bits do not depend on where that is.
template <class T>
bool step_part_of_block(const Lanes<T>& s, Loss loss, const Block<T>& block) {
  const Tile<T> tile = tile_of(s, block.rows);
  const Index first = block.first, stride = s.column_stride;
  if (first == 0) __builtin_memcpy(s.block_start, s.direction, s.lanes * stride * sizeof(T));
  for (Index r = 0; r < tile.count; ++r) {
    __builtin_memcpy(s.block_rows + (first + r) * stride, tile.rows[r], s.features * sizeof(T));
  }
  dots<T>(tile, {s.block_rows, stride}, first + tile.count, {block.gram[first], kBlockRows});
  dots<T>(tile, {s.block_start, stride}, s.lanes, {block.product[first], s.padded_columns});
  const bool safe = step_all_lanes(s, loss, block);
  accumulate<kTileRows, T>(tile, {block.along[first], s.padded_columns}, {s.direction, stride},
                           s.lanes);
  accumulate<kTileRows, T>(tile, {block.lag_along[first], s.padded_columns}, {s.lag, stride},
                           s.lanes);
  return safe;
}

template <class T>
Index descend_gram(const Lanes<T>& s, Loss loss, const DenseRows<T>& rows) {
  T gram[kBlockRows][kBlockRows];
  const auto table = [&](Index n) {
    return Strided<T>{s.scratch + n * kBlockRows * s.padded_columns, s.padded_columns};
  };
  for (Index done = 0, count; done < rows.count; done += count) {
    const Index first = *s.block_filled;
    count = kBlockRows - first < rows.count - done ? kBlockRows - first : rows.count - done;
    const Block<T> block{
        some_rows(rows, done, count), first, {gram[0], kBlockRows}, table(0), table(1), table(2)};
    const bool safe = count < kBlockRows ? step_part_of_block(s, loss, block)
                      : s.lanes <= 2     ? step_whole_block<true>(s, loss, block)
                                         : step_whole_block<false>(s, loss, block);
    const Index good = safe ? count : take_large_steps(s, loss, block);
    if (good < count) return done + good;
    *s.block_filled = (first + count) % kBlockRows;
  }
  return rows.count;
}

}  // namespace
}  // namespace halfspaces
