#include "halfspaces/score.hpp"

#include <algorithm>
#include <cmath>
#include <limits>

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
      const Index r = at / models.count, k = at % models.count;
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

template void score(const Matrix&, const LinearModels<float>&, float*, const Execution&);
template void score(const Matrix&, const LinearModels<double>&, double*, const Execution&);

}  // namespace halfspaces
