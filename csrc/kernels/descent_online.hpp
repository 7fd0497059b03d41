// One step per dense row, for up to one vector of lanes at a time.
//
// Each step waits for the one before, so the loop is laid out around that wait. One sweep over the
// directions both applies the last row's step and scores the next row; the lanes' steps are then
// worked out side by side.
#pragma once

#include "kernels/lane_steps.hpp"

namespace halfspaces {
namespace {

// A lane's direction and lag move by multiples of the last row.
template <class T>
struct Sweep {
  Strided<T> direction, lag;
  const T *last, *next;
  Index features;
};

enum class Move { nothing, directions, directions_and_lags };

// Moves lanes [First, First + G), and returns each <direction, next>.
template <int First, int G, Move What, class T, class Steps>
HALFSPACES_INLINE Quad<T> sweep(const Sweep<T>& at, Steps along, Steps lag_along) {
  using V = Vec<T>;
  constexpr int W = kWidth<T>;
  V even[G] = {}, odd[G] = {};
  const auto visit = [&](auto whole, Index j, V(&part)[G]) __attribute__((always_inline)) {
    const V last = load_features<whole.value != 0>(at.last + j, at.features - j);
    const V next = load_features<whole.value != 0>(at.next + j, at.features - j);
    for (int g = 0, k = First; g < G; ++g, ++k) {
      V u = load<V>(at.direction[k] + j);
      if constexpr (What != Move::nothing) {
        store(at.direction[k] + j, u = fma(splat<V>(along[k]), last, u));
      }
      part[g] = fma(u, next, part[g]);
      if constexpr (What == Move::directions_and_lags) {
        store(at.lag[k] + j, fma(splat<V>(lag_along[k]), last, load<V>(at.lag[k] + j)));
      }
    }
  };
  Index j = 0;
  for (; j + 2 * W <= at.features; j += 2 * W) {
    for (int i = 0; First == 0 && i < 2 * W; i += 64 / sizeof(T)) prefetch_streams(at.next + j + i);
    visit(Count<1>{}, j, even);
    visit(Count<1>{}, j + W, odd);
  }
  if (j < at.features) {
    if (First == 0) prefetch_streams(at.next + j);
    if (j + W <= at.features) visit(Count<1>{}, j, even), j += W;
    if (j < at.features) visit(Count<0>{}, j, odd);
  }
  for (int g = 0; g < G; ++g) even[g] += odd[g];
  return sums(even);
}

// Skips the stores where no lane of the group moves, as with a small sigma on most rows.
template <int First, int G, Move What, class T, class Steps>
HALFSPACES_INLINE Quad<T> sweep_if_moved(const Sweep<T>& at, Steps along, Steps lag_along) {
  // On short rows a mispredicted branch costs more than it saves.
  if (at.features >= 32 * kWidth<T> &&
      all(__builtin_shufflevector(along, along, First, First + 1, First + 2, First + 3) == 0)) {
    return sweep<First, G, Move::nothing>(at, along, lag_along);
  }
  return sweep<First, G, What>(at, along, lag_along);
}

// Steps lanes [k, k + N) through the rows, up to and including the first row on which a step is
// unsafe. Returns the number of rows done, and marks the lanes that left that step out.
template <int N, class T>
Index step_while_safe(const Lanes<T>& s, Loss loss, Index k, const DenseRows<T>& rows,
                      T* left_out) {
  using V = Pack<T, (N <= 4 ? 4 : 8)>;
  // With more lanes stores are the limit, so their lags take in a tile of rows at a time.
  constexpr bool kLate = N > 2;
  constexpr Move kMove = kLate ? Move::directions : Move::directions_and_lags;
  LaneSteps<V> steps(s, k);
  Sweep<T> x{{s.direction + k * s.column_stride, s.column_stride},
             {s.lag + k * s.column_stride, s.column_stride},
             rows.values,
             rows.values,
             s.features};
  T late[kTileRows][kLanes<V>];
  const auto catch_up = [&](Index end, Index count) {
    accumulate<kTileRows, T>(tile_of(s, some_rows(rows, end - count, count)), {late[0], kLanes<V>},
                             {s.lag + k * s.column_stride, s.column_stride}, N);
  };

  Index i = 0;
  for (bool safe = true; safe && i < rows.count; ++i) {
    x.next = rows.values + i * rows.stride;
    V product;
    if constexpr (N <= 4) {
      product = sweep_if_moved<0, N, kMove>(x, steps.along, steps.lag_along);
    } else {
      const Quad<T> low = sweep_if_moved<0, 4, kMove>(x, steps.along, steps.lag_along);
      const Quad<T> high = sweep_if_moved<4, N - 4, kMove>(x, steps.along, steps.lag_along);
      product = __builtin_shufflevector(low, high, 0, 1, 2, 3, 4, 5, 6, 7);
    }

    const RowFacts<T> row{dot(x.next, x.next, x.features), rows.labels[i], weight_of(rows, i)};
    safe = steps.step(loss, product, row, kDenseLimits, left_out);
    x.last = x.next;
    if constexpr (kLate) {
      store(late[i % kTileRows], steps.lag_along);
      if ((i + 1) % kTileRows == 0) catch_up(i + 1, kTileRows);
    }
  }

  if constexpr (kLate) catch_up(i, i % kTileRows);
  for (int g = 0; g < N; ++g) {
    add_scaled<T>(x.direction[g], steps.along[g], x.last, x.features);
    if constexpr (!kLate) add_scaled<T>(x.lag[g], steps.lag_along[g], x.last, x.features);
  }
  steps.save(s, k);
  return i;
}

template <int N, class T>
Index step_lanes(const Lanes<T>& s, Loss loss, Index k, const DenseRows<T>& rows) {
  if constexpr (N > 1) {
    if (s.lanes - k < N) return step_lanes<N - 1>(s, loss, k, rows);
  }
  for (Index i = 0; i < rows.count;) {
    T left_out[8] = {};
    i += step_while_safe<N>(s, loss, k, some_rows(rows, i, rows.count - i), left_out);
    const DenseRows<T> last = some_rows(rows, i - 1, 1);
    double size = 0;
    for (int g = 0; g < N; ++g) {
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
  constexpr int kAtOnce = kWidth<T> >= 8 ? 8 : 4;
  // The core keeps `rows` short enough to stay in cache for the later lanes.
  for (Index k = 0; k < s.lanes; k += kAtOnce) {
    const Index done = step_lanes<kAtOnce>(s, loss, k, rows);
    if (done < rows.count) return done;
  }
  return rows.count;
}

}  // namespace
}  // namespace halfspaces
