#include "kernels/fit.hpp"

#include "kernels/fit_descent.hpp"
#include "kernels/fit_sums.hpp"

namespace halfspaces {
namespace {

// A bitonic network has no branches, so it sorts a vector of columns at once.
void sort_columns(double* values, Index size) {
  using V = Vec<double>;
  const auto order = [&](Index low, Index high) __attribute__((always_inline)) {
    double* a = values + low * kWidth<double>;
    double* b = values + high * kWidth<double>;
    const V x = load<V>(a);
    const V y = load<V>(b);
    store(a, min(x, y));
    store(b, max(x, y));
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

struct Anywhere {
  const float* values;
  Index row_step, depth_step;
  HALFSPACES_INLINE float operator()(Index i, Index k) const {
    return values[i * row_step + k * depth_step];
  }
};

void multiply_matrices(const ProductTask& task) {
  multiply(Anywhere{task.left, task.row_step, task.depth_step}, task.rows,
           {task.right, task.out, task.stride, 0, task.depth, task.adds});
}

}  // namespace

const FitKernels HALFSPACES_ISA::fit_kernels{kFloats, descend,      add_gradients,    evaluate,
                                             blend,   sort_columns, multiply_matrices};

}  // namespace halfspaces
