// One step per dense row.
//
// The rows go in tiles. One sweep over the weights applies the steps of one tile and scores the
// rows of another. Those scores lack the steps in between, each of which adds a multiple of its
// row's overlap with the later row. So a step waits only for a little arithmetic on the one before
// it.
#pragma once

#include "kernels/descent_solved.hpp"
#include "kernels/lane_group.hpp"
#include "kernels/lane_steps.hpp"

namespace halfspaces {
namespace {

// How the rows are taken.
enum class Tiling {
  // Two tiles of two have been scored at any time, so that a sweep runs beside the other's steps.
  pairs,
  // Tiles of four, which halves the traffic of weights.
  fours,
  // One row at a time, for rows that only wait for memory.
  singly
};

template <class T>
Tiling tiling_for(Index lanes, Index features) {
  if (lanes > 2) return features <= 32 ? Tiling::pairs : Tiling::fours;
  return features * sizeof(T) <= 640 ? Tiling::pairs : Tiling::singly;
}

inline Index block_rows(Tiling tiling) {
  return tiling == Tiling::pairs ? kLargestBlock : tiling == Tiling::fours ? 4 : 1;
}

template <class T>
constexpr int group_size(Index lanes) {
  const int wanted = lanes > 4 ? 8 : lanes > 2 ? 4 : int(lanes);
  return wanted < kWidth<T> ? wanted : kWidth<T>;
}

template <class T>
OnlinePlan plan_online(Index lanes, Index features) {
  const int size = group_size<T>(lanes);
  const int block = kWidth<T> / size;
  // One more cache line, or groups that lie a multiple of a page apart would compete for cache
  // sets.
  const Index stride = (features + 15) / 16 * 16 * size + 64 / sizeof(T);
  return {{__builtin_ctz(size), __builtin_ctz(block), stride, kWidth<T>},
          block_rows(tiling_for<T>(lanes, features))};
}

// Steps the group that starts at lane k through the rows, in tiles of R, up to and including the
// first row on which a step is unsafe. Returns the number of rows done, and marks the lanes that
// left that step out.
template <int L, int R, class T>
Index step_while_safe(const Lanes<T>& s, Loss loss, Index k, const DenseRows<T> rows, T* left_out) {
  using Group = LaneGroup<T, L>;
  using PerLane = typename Group::PerLane;
  constexpr int kWindow = R == 1 ? 1 : 4;  // Rows that have been scored at any time.
  constexpr int kLead = kWindow - R;       // Rows that are scored before their tile's turn.
  // The overlaps take half the time of one lane, and a small part of that of many.
  constexpr int kTileBytes = R * sizeof(T);
  constexpr int kWithOverlaps = L == 1 && R > 1 ? kTileBytes / 2 : 0;
  const Index first = column_offset(s.layout, k);
  const Group group{s.direction + first, s.lag + first, s.features};
  LaneSteps<PerLane> steps(s, loss, k);

  // The last tile, and then the window. Rows before the first or after the last repeat those.
  const T* at[R + kWindow];
  for (const T*& row : at) row = rows.values;
  const T* const last = rows.values + (rows.count - 1) * rows.stride;
  PerLane along[R] = {};
  PerLane lag_along[R] = {};
  PerLane products[kWindow] = {};
  T overlaps[kWindow][4] = {};
  Index done = 0;
  Index end = rows.count;
  Index n_scored = 0;
  for (Index tile = -kLead;; tile += R) {
    for (int i = 0; i < kWindow; ++i) at[i] = at[i + R];
    for (int i = kWindow; i < R + kWindow; ++i) {
      at[i] = n_scored < rows.count ? rows.values + n_scored * rows.stride : last;
      ++n_scored;
    }
    for (int i = 0; i < kLead; ++i) {
      products[i] = products[i + R];
      store(overlaps[i], load<Quad<T>>(overlaps[i + R]));
    }
    const T* ahead = at[R + kWindow - 1] + (R > 1 ? s.features : 0) + kFetchDistance / sizeof(T);
    if constexpr (R > 1) {
      if (tile + kLead < end) {
        overlaps_of<kWithOverlaps, R>(at + R, s.features, overlaps + kLead, ahead);
      }
    }
    const T norm2 = group.template sweep<kTileBytes - kWithOverlaps>(
        at, along, lag_along, at + kWindow, products + kLead,
        ahead + s.features * kWithOverlaps / sizeof(T));
    if constexpr (R == 1) overlaps[0][0] = norm2;
    if (tile >= end) break;
    if (tile < 0) continue;
    if (kLead == 0 || tile == 0) steps.start(products[0]);
#pragma GCC unroll 4
    for (int r = 0; r < R; ++r) {
      if (__builtin_expect(done == end, 0)) {
        along[r] = PerLane{};
        lag_along[r] = PerLane{};
        continue;
      }
      const RowFacts<T> row{overlaps[r][0], rows.labels[done], weight_of(rows, done)};
      const int next = r + 1 < kWindow ? r + 1 : r;
      ++done;
      if (!steps.step(row, {products[next], overlaps[next][1]}, kDenseLimits, left_out)) end = done;
      along[r] = steps.along;
      lag_along[r] = steps.lag_along;
      for (int later = r + 2; later < kWindow; ++later) {
        products[later] =
            fma(steps.along, splat<PerLane>(overlaps[later][later - r]), products[later]);
      }
    }
  }
  steps.save(s, k);
  return done;
}

template <int L, class T>
Index step_group(const Lanes<T>& s, Loss loss, Index k, const DenseRows<T>& rows) {
  if constexpr (L > 1) {
    if (group_size<T>(s.lanes) < L) return step_group<L / 2>(s, loss, k, rows);
  }
  const Tiling tiling = tiling_for<T>(s.lanes, s.features);
  const bool narrow = tiling == Tiling::pairs;
  const Index block = block_rows(tiling);
  auto run = step_while_safe<L, 2, T>;
  if constexpr (L <= 2) {
    if (tiling == Tiling::singly) run = step_while_safe<L, 1, T>;
  }
  if constexpr (L > 2 || L == kWidth<T>) {
    if (tiling == Tiling::fours) run = step_while_safe<L, 4, T>;
  }
  for (Index i = 0; i < rows.count;) {
    if constexpr (L == 1 && sizeof(T) == 4 && kSolvesSteps) {
      const bool is_plain = loss == Loss::sigmoid && !s.free_bias && s.bias[0] == 0;
      if (is_plain && s.features <= kSolvedFeatures && i % block == 0 &&
          rows.count - i >= kSolvedRows) {
        i += solve_steps(s, some_rows(rows, i, rows.count - i));
        if (i == rows.count) break;
      }
    }
    // Wide rows look no further than their tile, so one run can take many blocks.
    Index count = rows.count - i;
    if (const Index left = block - i % block; left < count && (narrow || left < block)) {
      count = left;
    }
    T left_out[8] = {};
    i += run(s, loss, k, some_rows(rows, i, count), left_out);
    const DenseRows<T> last = some_rows(rows, i - 1, 1);
    double size = 0;
    for (int g = 0; g < L && k + g < s.lanes; ++g) {
      if (left_out[g] == 0) continue;
      if (size == 0) size = widen(s, last.values);
      if (!(size <= kLargest<double>)) return i - 1;
      step_on_wide_row<T>(s, loss, k + g, {size, *last.labels, weight_of(last, 0)});
    }
  }
  return rows.count;
}

template <class T>
Index descend_online(const Lanes<T>& s, Loss loss, const DenseRows<T>& rows) {
  constexpr int kLargestGroup = group_size<T>(8);
  // The core keeps `rows` short enough to stay in cache for the later groups.
  for (Index k = 0; k < s.lanes; k += kLargestGroup) {
    const Index done = step_group<kLargestGroup>(s, loss, k, rows);
    if (done < rows.count) return done;
  }
  return rows.count;
}

}  // namespace
}  // namespace halfspaces
