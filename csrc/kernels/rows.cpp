#include "kernels/rows.hpp"

#include "kernels/column_passes.hpp"
#include "kernels/softmax.hpp"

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
void unit_rows(RowList<T> rows, const ColumnMap& columns, float* out) {
  constexpr Index kAtOnce = 64;
  const Index d = rows.features;
  standardise<T, Beyond::limit>(rows, columns, out);
  for (Index first = 0; first < rows.count; first += kAtOnce) {
    const Index count = rows.count - first < kAtOnce ? rows.count - first : kAtOnce;
    float factors[kAtOnce];
    squared_norms(out + first * d, count, d, factors);
    for (Index r = 0; r < count; ++r) factors[r] = 1 / __builtin_sqrtf(factors[r] + 1e-30f);
    for (Index r = 0; r < count; ++r) {
      float* row = out + (first + r) * d;
      for (Index j = 0; j < d; ++j) row[j] *= factors[r];
    }
  }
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
constexpr RowKernels<T> kTable{
    score<T>,     all_finite<T>,    softmax<T>, softmax_by_column<T>,
    dot<T>,       squared_norms<T>, add_row<T>, standardise<T, Beyond::zero>,
    unit_rows<T>, add_moments<T>,   hash<T>};

}  // namespace

const BothPrecisions<RowKernels> HALFSPACES_ISA::row_kernels{kTable<float>, kTable<double>};

}  // namespace halfspaces
