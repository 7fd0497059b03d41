// From log-odds to chances, for tables that are stored by row or by column.
#pragma once

#include "kernels/exp.hpp"
#include "kernels/rows.hpp"

namespace halfspaces {
namespace {

// 0 where the result would not be a normal number.
template <class V>
HALFSPACES_INLINE V exp_or_zero(V x) {
  return x > splat<V>(sizeof(x[0]) == 4 ? -87 : -708) ? exp(x) : V{};
}

// A vector holds one class of several rows, so that it is full however few the classes are.
template <class T>
void softmax(T* scores, Index rows, Index classes, T* scratch) {
  using V = Vec<T>;
  constexpr int W = kWidth<T>;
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
      const V odds = exp_or_zero(load<V>(scratch + k * W) - top);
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
void softmax_by_column(const SoftmaxTask<T>& task) {
  using V = Vec<double>;
  constexpr Index kRun = 256;  // So many rows at a time stay in the first-level cache.
  for (Index first = 0; first < task.rows; first += kRun) {
    const Index count = task.rows - first < kRun ? task.rows - first : kRun;
    const T* logits = task.logits + first;
    T top[kRun];
    for (Index r = 0; r < count; ++r) top[r] = logits[r];
    for (Index k = 1; k < task.classes; ++k) {
      const T* column = logits + k * task.stride;
      for (Index r = 0; r < count; ++r) top[r] = column[r] > top[r] ? column[r] : top[r];
    }
    double odds[kRun] = {};
    double total[kRun] = {};
    for (Index k = 0; k < task.classes; ++k) {
      const T* column = logits + k * task.stride;
      for (Index r = 0; r < count; ++r) odds[r] = (double{column[r]} - top[r]) * task.power;
      for (Index r = 0; r < count; r += kWidth<double>) {
        store(odds + r, exp_or_zero(load<V>(odds + r)));
      }
      if (task.likelihoods) {
        const double* of_label = task.likelihoods + k * task.classes;
        for (Index r = 0; r < count; ++r) odds[r] *= of_label[task.labels[first + r]];
      }
      double* out = task.out + k * task.rows + first;
      for (Index r = 0; r < count; ++r) {
        total[r] += odds[r];
        out[r] = odds[r];
      }
    }
    for (Index k = 0; k < task.classes; ++k) {
      double* out = task.out + k * task.rows + first;
      for (Index r = 0; r < count; ++r) out[r] /= total[r];
    }
  }
}

}  // namespace
}  // namespace halfspaces
