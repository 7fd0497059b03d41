#include "kernels/rows.hpp"

#include "kernels/column_passes.hpp"
#include "kernels/exp.hpp"

namespace halfspaces {
namespace {

template <class T>
void score(const ScoreTask<T>& task) {
  // Few enough rows to stay in cache while every model visits them.
  constexpr Index kRows = 16;
  for (Index first = 0; first < task.count; first += kRows) {
    const Index count = task.count - first < kRows ? task.count - first : kRows;
    const Strided<T> out{task.out + first * task.models, task.models};
    dots<T>({{task.rows + first * task.stride, task.stride}, count, task.features},
            {task.weights, task.features}, task.models, out);
    if (task.bias == nullptr) continue;
    for (Index r = 0; r < count; ++r) {
      for (Index k = 0; k < task.models; ++k) out[r][k] += task.bias[k];
    }
  }
}

template <class T>
bool all_finite(const T* values, Index count) {
  using V = Vec<T>;
  MaskOf<V> finite = V{} == 0;
  Index j = 0;
  for (; j + kWidth<T> <= count; j += kWidth<T>) {
    prefetch(values + j, 2048);
    finite &= abs(load<V>(values + j)) <= kLargest<T>;
  }
  if (j < count) finite &= abs(load_features<false>(values + j, count - j)) <= kLargest<T>;
  return all(finite);
}

// A vector holds one class of several rows, so that it is full however few the classes are.
template <class T>
void softmax(T* scores, Index rows, Index classes, T* scratch) {
  using V = Vec<T>;
  constexpr int W = kWidth<T>;
  const V least = splat<V>(sizeof(T) == 4 ? -87 : -708);
  for (Index first = 0; first < rows; first += W) {
    const int count = rows - first < W ? int(rows - first) : W;
    T* const block = scores + first * classes;
    for (Index k = 0; k < classes; k += W) {
      V square[W] = {};
#pragma GCC unroll 16
      for (int r = 0; r < W; ++r) {
        const T* from = block + (r < count ? r : 0) * classes + k;
        square[r] = classes - k < W ? load_first(from, int(classes - k)) : load<V>(from);
      }
      transpose(square);
#pragma GCC unroll 16
      for (int i = 0; i < W; ++i) store(scratch + (k + i) * W, square[i]);
    }
    V top = load<V>(scratch);
    for (Index k = 1; k < classes; ++k) top = max(top, load<V>(scratch + k * W));
    V total{};
    for (Index k = 0; k < classes; ++k) {
      const V gap = load<V>(scratch + k * W) - top;
      const V odds = gap > least ? exp(gap) : V{};
      store(scratch + k * W, odds);
      total += odds;
    }
    const V inverse = 1 / total;
    for (Index k = 0; k < classes; k += W) {
      V square[W];
#pragma GCC unroll 16
      for (int i = 0; i < W; ++i) square[i] = load<V>(scratch + (k + i) * W) * inverse;
      transpose(square);
#pragma GCC unroll 16
      for (int r = 0; r < W; ++r) {
        if (r >= count) continue;
        T* to = block + r * classes + k;
        classes - k < W ? store_first(to, square[r], int(classes - k)) : store(to, square[r]);
      }
    }
  }
}

template <class T>
void squared_norms(const T* rows, Index count, Index features, T* out) {
  NoLookahead none;
  in_fours(count, [&](auto group, Index first) __attribute__((always_inline)) {
    constexpr int G = group.value;
    Vec<T> parts[G] = {};
    for_vectors<T>(features, none, [&](auto read, Index) __attribute__((always_inline)) {
      for (int r = 0; r < G; ++r) {
        const Vec<T> x = read(rows + (first + r) * features);
        parts[r] = fma(x, x, parts[r]);
      }
    });
    const Quad<T> found = sums(parts);
    for (int r = 0; r < G; ++r) out[first + r] = found[r];
  });
}

template <class T>
void add_row(T* sums, T factor, const T* row, Index features) {
  using V = Vec<T>;
  NoLookahead none;
  for_vectors<T>(features, none, [&](auto read, Index j) __attribute__((always_inline)) {
    prefetch(row + j, 4096);
    store(sums + j, load<V>(sums + j) + factor * read(row));
  });
}

template <class T>
constexpr RowKernels<T> kTable{score<T>,   all_finite<T>,  softmax<T>,     dot<T>, squared_norms<T>,
                               add_row<T>, standardise<T>, add_moments<T>, hash<T>};

}  // namespace

const BothPrecisions<RowKernels> HALFSPACES_ISA::row_kernels{kTable<float>, kTable<double>};

}  // namespace halfspaces
