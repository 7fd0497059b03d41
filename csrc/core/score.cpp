#include "halfspaces/score.hpp"

#include <algorithm>
#include <cmath>
#include <cstring>
#include <limits>
#include <string>

#include "core/dispatch.hpp"
#include "core/parallel.hpp"
#include "core/rows.hpp"

namespace halfspaces {
namespace {

// For a finite row whose partial sums overflowed.
template <class T>
T saturated_score(const T* row, const T* weights, Index features, T bias) {
  // Scaled so that no product of two doubles overflows.
  constexpr double shrink = sizeof(T) == 4 ? 1 : 0x1p-530;
  double total = 0;
  for (Index j = 0; j < features; ++j) total += (row[j] * shrink) * (weights[j] * shrink);
  constexpr double largest = std::numeric_limits<T>::max();
  const double result = total / shrink / shrink + bias;
  if (std::isnan(result)) throw Error(Errc::not_finite, "the weights hold NaN or infinity");
  return static_cast<T>(std::clamp(result, -largest, largest));
}

template <class W>
W load(const char* at) {  // The caller's weights may be unaligned.
  W value;
  std::memcpy(&value, at, sizeof value);
  return value;
}

// Whether entries [start, end) exist and name columns that exist.
template <class I>
bool in_range(const CsrMatrix& rows, Index start, Index end) {
  if (start < 0 || end < start || end > rows.capacity) return false;
  const I* indices = static_cast<const I*>(rows.indices);
  const I last = I(std::min<Index>(rows.cols - 1, std::numeric_limits<I>::max()));
  I outside = 0;
  for (Index e = start; e < end; ++e) outside |= (indices[e] < 0) | (indices[e] > last);
  return !outside;
}

// Names the fault of the rows if they have one, and otherwise blames the size of the score.
[[noreturn]] void refuse(const CsrMatrix& rows, Index row, const char* precision) {
  try {
    check_csr(rows, {});
  } catch (const Error& error) {
    if (error.code() != Errc::unsorted) throw;
  }
  throw Error(Errc::not_finite, "the score of row " + std::to_string(row) + " overflows " +
                                    precision + "; rescale or drop it");
}

// scores[k] = sum over the entries e of values[e] * weights[k, indices[e]], in the order of e.
template <class T, class W, class V, class I>
void score_entries(const V* values, const I* indices, Index entries, const Matrix& weights,
                   T* __restrict scores) {
  const char* base = static_cast<const char*>(weights.data);
  const Index count = weights.rows;
  const Index per_model = weights.row_stride;
  const Index per_column = weights.col_stride;
  if (count > 2 && per_model == Index{sizeof(W)}) {  // A column's weights are adjacent.
    std::fill_n(scores, count, T(0));
    for (Index e = 0; e < entries; ++e) {
      const char* column = base + indices[e] * per_column;
      const T value = T(values[e]);
      for (Index k = 0; k < count; ++k) {
        scores[k] += value * T(load<W>(column + k * Index{sizeof(W)}));
      }
    }
    return;
  }
  for (Index k = 0; k < count; ++k) {
    const char* model = base + k * per_model;
    T total = 0;
    for (Index e = 0; e < entries; ++e) {
      total += T(values[e]) * T(load<W>(model + indices[e] * per_column));
    }
    scores[k] = total;
  }
}

template <class T, class W, class V, class I>
void score_sparse(const CsrMatrix& rows, const Matrix& weights, const T* bias, T* out,
                  const Execution& how) {
  const V* values = static_cast<const V*>(rows.values);
  const I* indices = static_cast<const I*>(rows.indices);
  const I* indptr = static_cast<const I*>(rows.indptr);
  const Index count = weights.rows;
  const char* precision = sizeof(T) == 4 ? "float32" : "float64";
  const auto score_rows = [&](Index first, Index last) {
    for (Index i = first; i < last; ++i) {
      T* scores = out + i * count;
      const Index start = indptr[i];
      const Index end = indptr[i + 1];
      if (!in_range<I>(rows, start, end)) refuse(rows, i, precision);
      score_entries<T, W>(values + start, indices + start, end - start, weights, scores);
      for (Index k = 0; k < count; ++k) {
        if (bias) scores[k] += bias[k];
        // NaN or infinity in a row shows in its scores, even against a weight of zero.
        if (!std::isfinite(scores[k])) refuse(rows, i, precision);
      }
    }
  };

  const Index entries_per_row = 1 + rows.capacity / rows.rows;
  const Index block = rows_holding(1 << 18, entries_per_row * count);
  if (rows.rows <= block) return score_rows(0, rows.rows);
  parallel_for((rows.rows + block - 1) / block, how,
               [&](Index b, int) { score_rows(b * block, std::min((b + 1) * block, rows.rows)); });
}

template <class T, class W>
auto sparse_scorer(const CsrMatrix& rows) {
  using std::int32_t, std::int64_t;
  const bool narrow = rows.index_dtype == Dtype::i32;
  return rows.dtype == Dtype::f32
             ? (narrow ? score_sparse<T, W, float, int32_t> : score_sparse<T, W, float, int64_t>)
             : (narrow ? score_sparse<T, W, double, int32_t> : score_sparse<T, W, double, int64_t>);
}

}  // namespace

template <class T>
void score(const Matrix& rows, const LinearModels<T>& models, T* out, const Execution& how) {
  const RowKernels<T>& kernels = in_precision<T>(HALFSPACES_KERNELS(row_kernels));
  const auto score_block = [&](Index first, Index count, std::vector<T>& buffer) {
    const RowSpan<T> span = read_rows(rows, first, count, buffer);
    T* scores = out + first * models.count;
    kernels.score({span.values, span.stride, count, rows.cols, models.weights, models.bias,
                   models.count, scores});
    // NaN or infinity in a row shows in its scores, even against a weight of zero.
    if (kernels.all_finite(scores, count * models.count)) return;
    for (Index at = 0; at < count * models.count; ++at) {
      if (std::isfinite(scores[at])) continue;
      const Index r = at / models.count;
      const Index k = at % models.count;
      const T* row = span.values + r * span.stride;
      check_finite_row(row, rows.cols, first + r);
      scores[at] = saturated_score(row, models.weights + k * rows.cols, rows.cols,
                                   models.bias ? models.bias[k] : T(0));
    }
  };

  const Index block =
      std::max<Index>(4, rows_holding(1 << 18, rows.cols * (1 + models.count / 32)));
  if (rows.rows <= block) {
    std::vector<T> buffer;
    return score_block(0, rows.rows, buffer);
  }
  const Index blocks = (rows.rows + block - 1) / block;
  std::vector<std::vector<T>> buffers(worker_count(blocks, how));
  parallel_for(blocks, how, [&](Index b, int worker) {
    score_block(b * block, std::min(block, rows.rows - b * block), buffers[worker]);
  });
}

template <class T>
void score(const CsrMatrix& rows, const Matrix& weights, const T* bias, T* out,
           const Execution& how) {
  const bool single = weights.dtype == Dtype::f32;
  if ((!single && weights.dtype != Dtype::f64) || weights.rows < 1 || weights.cols != rows.cols) {
    throw Error(Errc::invalid_argument,
                "the weights must be float32 or float64, and match the columns of X");
  }
  CsrMatrix none = rows;
  none.rows = 0;
  check_csr(none, {});  // Only the types: each row is checked as it is scored.
  if (rows.rows == 0) return;
  const auto run = single ? sparse_scorer<T, float>(rows) : sparse_scorer<T, double>(rows);
  run(rows, weights, bias, out, how);
}

template <class T>
void softmax(T* scores, Index rows, Index classes, const Execution& how) {
  const RowKernels<T>& kernels = in_precision<T>(HALFSPACES_KERNELS(row_kernels));
  const Index block = std::max<Index>(16, rows_holding(1 << 17, classes));
  parallel_for((rows + block - 1) / block, how, [&](Index b, int) {
    std::vector<T> scratch(16 * (classes + 16));
    kernels.softmax(scores + b * block * classes, std::min(block, rows - b * block), classes,
                    scratch.data());
  });
}

template void softmax(float*, Index, Index, const Execution&);
template void softmax(double*, Index, Index, const Execution&);
template void score(const CsrMatrix&, const Matrix&, const float*, float*, const Execution&);
template void score(const CsrMatrix&, const Matrix&, const double*, double*, const Execution&);
template void score(const Matrix&, const LinearModels<float>&, float*, const Execution&);
template void score(const Matrix&, const LinearModels<double>&, double*, const Execution&);

}  // namespace halfspaces
