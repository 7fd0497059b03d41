#include "kernels/fit.hpp"

#include "kernels/fit_descent.hpp"
#include "kernels/fit_sums.hpp"

namespace halfspaces {
namespace {

void measure(const float* row, const float* direction, Index features, float* both) {
  Floats squares{}, along{};
  Index j = 0;
  for (; j + kFloats <= features; j += kFloats) {
    const Floats x = load<Floats>(row + j);
    squares = fma(x, x, squares), along = fma(x, load<Floats>(direction + j), along);
  }
  if (j < features) {
    const Floats x = load_first(row + j, int(features - j));
    squares = fma(x, x, squares);
    along = fma(x, load_first(direction + j, int(features - j)), along);
  }
  both[0] = sum(squares), both[1] = sum(along);
}

// A bitonic network has no branches, so it sorts a vector of columns at once.
void sort_columns(double* values, Index size) {
  using V = Vec<double>;
  const auto order = [&](Index low, Index high) __attribute__((always_inline)) {
    double *a = values + low * kWidth<double>, *b = values + high * kWidth<double>;
    const V x = load<V>(a), y = load<V>(b);
    store(a, min(x, y)), store(b, max(x, y));
  };
  for (Index run = 2; run <= size; run *= 2) {
    for (Index at = 0; at < size; at += run) {
      for (Index i = 0; i < run / 2; ++i) order(at + i, at + run - 1 - i);
    }
    for (Index gap = run / 4; gap > 0; gap /= 2) {
      for (Index pair = 0; pair < size / 2; ++pair) {
        const Index low = pair + (pair & -gap);
        order(low, low + gap);
      }
    }
  }
}

void quantiles(const double* rows, Index stride, Index count, Index features, const Quantile& want,
               double* scratch) {
  using V = Vec<double>;
  constexpr int W = kWidth<double>;
  Index size = 1;
  while (size < count) size *= 2;
  for (Index j = 0; j < features; j += W) {
    const int width = features - j < W ? int(features - j) : W;
    const auto read = [&](const double* from) {
      return width == W ? load<V>(from + j) : load_first(from + j, width);
    };
    const V centre = want.centre ? read(want.centre) : V{};
    V counted = splat<V>(want.centre ? 0 : count);
    for (Index r = 0; r < size; ++r) {
      V x = r < count ? read(rows + r * stride) : splat<V>(kLargest<double>);
      if (want.centre && r < count) {
        // Halves cannot overflow, and a distance within rounding error counts as none.
        const V half = min(abs(x / 2 - centre / 2), splat<V>(kLargest<double> / 2));
        const auto real = half > 4 * __DBL_EPSILON__ * abs(centre);
        x = real ? 2 * half : V{}, counted += real ? 1 - V{} : V{};
      }
      store(scratch + r * W, x);
    }
    sort_columns(scratch, size);
    for (int k = 0; k < width; ++k) {
      want.value[j + k] = scratch[(count - 1 - Index((1 - want.level) * counted[k])) * W + k];
      want.count[j + k] = counted[k];
    }
  }
}

}  // namespace

const FitKernels HALFSPACES_ISA::fit_kernels{kFloats, descend, add_gradients, evaluate,
                                             blend,   measure, quantiles};

}  // namespace halfspaces
