// The passes over dense rows for a group of L lanes. One vector holds a block of features for each
// lane of the group, so it is full whether the lanes are one or eight.
#pragma once

#include "kernels/sphere.hpp"

namespace halfspaces {
namespace {

// In bytes: how far ahead of a tile its successors are fetched.
constexpr Index kFetchDistance = 8192;

template <class T, int L>
struct LaneGroup {
  using V = Vec<T>;
  static constexpr int kBlock = kWidth<T> / L;  // Features in a vector.
  // A number for each lane, padded to the narrowest vector that the processor has.
  static constexpr int kPerLane = L * sizeof(T) < 16 ? 16 / sizeof(T) : L;
  using PerLane = Pack<T, kPerLane>;

  // Both move by their multiples of the `stepped` rows. Then the directions score the `coming`
  // ones. Meanwhile `Fetched` bytes for each feature are fetched, from `ahead` on. A single coming
  // row's squared norm is returned.
  template <int Fetched, int R>
  HALFSPACES_INLINE T sweep(const T* const* stepped, const PerLane (&along)[R],
                            const PerLane (&lag_along)[R], const T* const* coming,
                            PerLane* products, const T* ahead) const {
    V of_direction[R];
    V of_lag[R];
    for (int r = 0; r < R; ++r) {
      of_direction[r] = permuted<kWidth<T>, Regular<1, kBlock, L>>(along[r]);
      of_lag[r] = permuted<kWidth<T>, Regular<1, kBlock, L>>(lag_along[r]);
    }
    // Four sums hide the wait for each addition.
    constexpr int kSets = R < 4 ? 2 : 1;
    V parts[kSets][R] = {};
    V squares[kSets] = {};
    const auto visit = [&](auto whole, Index j, int set) __attribute__((always_inline)) {
      V u = load<V>(direction + j * L);
      V v = load<V>(lag + j * L);
      for (int r = 0; r < R; ++r) {
        const V x = in_register(block_at<whole.value != 0, R>(stepped[r], j));
        u = fma(of_direction[r], x, u);
        v = fma(of_lag[r], x, v);
      }
      store(direction + j * L, u);
      store(lag + j * L, v);
      for (int r = 0; r < R; ++r) {
        const V x = block_at<whole.value != 0, R>(coming[r], j);
        parts[set][r] = fma(u, x, parts[set][r]);
        if constexpr (R == 1) squares[set] = fma(x, x, squares[set]);
      }
    };
    constexpr int kVisits = L >= 4 ? 4 : 2;
    const auto fetch = [&](Index j) __attribute__((always_inline)) {
      for (int byte = 0; byte < kVisits * kBlock * Fetched; byte += 64) {
        prefetch(ahead, j * Fetched + byte);
      }
    };
    Index j = 0;
    for (; j + kVisits * kBlock <= features; j += kVisits * kBlock) {
      fetch(j);
#pragma GCC unroll 4
      for (int i = 0; i < kVisits; ++i) visit(Count<1>{}, j + i * kBlock, i % kSets);
    }
    if (j < features) {
      fetch(j);
#pragma GCC unroll 1
      for (; j + kBlock <= features; j += kBlock) visit(Count<1>{}, j, 0);
      if (kBlock > 1 && j < features) visit(Count<0>{}, j, kSets - 1);
    }
    for (int r = 0; r < R; ++r) {
      products[r] = totals(kSets == 1 ? parts[0][r] : parts[0][r] + parts[kSets - 1][r]);
    }
    return sum(squares[0] + squares[kSets - 1]) / L;
  }

  T* direction;
  T* lag;
  Index features;

 private:
  template <bool Whole, int R>
  HALFSPACES_INLINE V block_at(const T* row, Index j) const {
    if constexpr (Whole && L == 1 && R == 1) return load_streamed(row + j);
    if constexpr (Whole) return load_repeated<kBlock>(row + j);
    return permuted<kWidth<T>, Regular<1, 1, kBlock>>(load_first(row + j, int(features - j)));
  }

  static HALFSPACES_INLINE PerLane totals(V parts) {
    if constexpr (L == 1) return sums_of_runs<kPerLane>(fold_to<kPerLane>(parts));
    return permuted<kPerLane, Regular<kBlock, 1, kWidth<T>>>(sums_of_runs<kBlock>(parts));
  }
};

// For each of the last R of four rows, its products with itself and with those before it:
// out[r][k] is that with the row k earlier. Meanwhile it fetches as sweep() does.
template <int Fetched, int R, class T>
HALFSPACES_INLINE void overlaps_of(const T* const* rows, Index features, T (*out)[4],
                                   const T* ahead) {
  using V = Vec<T>;
  V parts[R][4] = {};
  const auto visit = [&](auto whole, Index j) __attribute__((always_inline)) {
    for (int byte = 0; byte < kWidth<T> * Fetched; byte += 64) prefetch(ahead, j * Fetched + byte);
    V x[4];
    for (int i = 0; i < 4; ++i) {
      x[i] = in_register(load_features<whole.value != 0>(rows[i] + j, features - j));
    }
#pragma GCC unroll 4
    for (int i = 4 - R; i < 4; ++i) {
#pragma GCC unroll 4
      for (int k = 0; k <= i; ++k) parts[i - 4 + R][k] = fma(x[i], x[i - k], parts[i - 4 + R][k]);
    }
  };
  Index j = 0;
  for (; j + kWidth<T> <= features; j += kWidth<T>) visit(Count<1>{}, j);
  if (j < features) visit(Count<0>{}, j);
#pragma GCC unroll 4
  for (int r = 0; r < R; ++r) store(out[r], sums(parts[r]));
}

}  // namespace
}  // namespace halfspaces
