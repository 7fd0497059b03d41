// Random learners and rows. Every array is a heap block of its exact size, so that
// AddressSanitizer sees a read of one byte too many.
#pragma once

#include <algorithm>
#include <cstring>
#include <limits>

#include "halfspaces/learner.hpp"
#include "kernels/descent.hpp"
#include "property.hpp"

namespace halfspaces::tests {

template <class T>
const T* or_null(const std::vector<T>& values) {
  return values.empty() ? nullptr : values.data();
}

// Row-major values, laid out again with random order, padding, direction and alignment.
class Scattered {
 public:
  template <class T>
  Scattered(Random& random, const T* values, Index rows, Index cols, Dtype dtype) {
    constexpr Index size = sizeof(T);
    const Index unit = random.chance(0.8) ? size : 1;
    const Index shift = random.integer(0, 15) * unit;
    const Index padding = random.pick({0, 0, 1, 3}) * unit;
    Index down = cols * size + padding;
    Index across = size;
    if (random.chance(0.2)) {
      down = size;
      across = rows * size + padding;
    }
    bytes_.assign(shift + (rows - 1) * down + (cols - 1) * across + size, '\xff');  // NaN.
    char* origin = bytes_.data() + shift;
    if (random.chance(0.15)) {
      origin += (rows - 1) * down;
      down = -down;
    }
    if (random.chance(0.1)) {
      origin += (cols - 1) * across;
      across = -across;
    }
    for (Index i = 0; i < rows; ++i) {
      for (Index j = 0; j < cols; ++j) {
        std::memcpy(origin + i * down + j * across, values + i * cols + j, size);
      }
    }
    matrix = {origin, dtype, rows, cols, down, across};
  }
  Scattered(const Scattered&) = delete;

  Matrix matrix;

 private:
  std::vector<char> bytes_;
};

template <class T, class I>
struct Sparse {
  Sparse(const T* dense, Index n_rows, Index n_cols)
      : rows(n_rows), cols(n_cols), indptr(rows + 1) {
    const Index entries = rows * cols - std::count(dense, dense + rows * cols, T(0));
    values.reserve(entries);
    indices.reserve(entries);
    for (Index i = 0; i < rows; ++i) {
      for (Index j = 0; j < cols; ++j) {
        if (dense[i * cols + j] == 0) continue;
        values.push_back(dense[i * cols + j]);
        indices.push_back(static_cast<I>(j));
      }
      indptr[i + 1] = static_cast<I>(values.size());
    }
  }

  CsrMatrix matrix() const {
    return {values.data(),
            indices.data(),
            indptr.data(),
            DtypeOf<T>::value,
            sizeof(I) == 4 ? Dtype::i32 : Dtype::i64,
            rows,
            cols,
            Index(values.size())};
  }

  Index rows, cols;
  std::vector<T> values;
  std::vector<I> indices, indptr;
};

enum class Rows { dense, sparse };

// A learner's options and rows for it. Steps are small, so rounding errors do not grow.
template <class T>
struct Task {
  Task(Random& random, Rows kind, Index n_rows, Index n_features)
      : sparse(kind == Rows::sparse), n(n_rows), d(n_features) {
    const Index lanes = random.pick({1, 1, 1, 2, 3, 4, 5, 8, 9, 17});
    options.n_features = d;
    options.dtype = DtypeOf<T>::value;
    options.heads = random.chance(0.25) ? random.integer(2, 5) : 1;
    options.batch_size = sparse || random.chance(0.6) ? 1 : random.pick({2, 3, 16, 17, 70});
    options.loss = options.heads > 1
                       ? random.pick({Loss::sigmoid, Loss::logistic})
                       : random.pick({Loss::sigmoid, Loss::logistic, Loss::ramp, Loss::hinge});
    options.sigma = random.reals(lanes, 0.3, 1);
    options.step = random.reals(lanes, 0.01 / d, 0.05 / d);
    if (random.chance(0.5)) options.bias_step = random.reals(lanes, 0.001, 0.02);
    options.w0 = random.reals(lanes * options.heads * d, -1, 1);
    options.b0 = random.reals(lanes * options.heads, -0.5, 0.5);
    options.keep_every = random.chance(0.3) ? random.integer(1 + n / 20, n) : 0;

    x = random.reals<T>(n * d, -2, 2);
    for (T& value : x) value = sparse && random.chance(0.7) ? 0 : value;
    y.resize(n);
    for (T& label : y) {
      label = T(options.heads > 1 ? random.integer(0, options.heads - 1) : random.pick({-1, 1}));
    }
    if (random.chance(0.4)) weights = random.reals<T>(n, 0, 2);
  }

  // Braces, unlike parentheses, fix the order of the draws.
  explicit Task(Random& random)
      : Task{random, random.chance(0.3) ? Rows::sparse : Rows::dense, random.integer(1, 90),
             random.width()} {}

  // Rows so long that a lane that does not move skips its stores.
  static Task with_long_rows(Random& random) {
    for (;;) {
      Task task{random, Rows::dense, random.integer(1, 14), random.integer(768, 801)};
      if (task.options.heads == 1 && task.options.batch_size == 1) return task;
    }
  }

  static Task any(Random& random) {
    return random.chance(0.15) ? with_long_rows(random) : Task(random);
  }

  Targets targets(Index first = 0) const {
    return {y.data() + first, weights.empty() ? nullptr : weights.data() + first};
  }

  // Rows [first, first + count), in a random layout.
  void feed(Random& random, Learner& learner, Index first, Index count) const {
    const T* rows = x.data() + first * d;
    if (!sparse) {
      learner.update(Scattered(random, rows, count, d, options.dtype).matrix, targets(first));
    } else if (random.chance(0.5)) {
      learner.update(Sparse<T, std::int32_t>(rows, count, d).matrix(), targets(first));
    } else {
      learner.update(Sparse<T, std::int64_t>(rows, count, d).matrix(), targets(first));
    }
  }

  bool sparse;
  Index n, d;
  LearnerOptions options;
  std::vector<T> x, y, weights;
};

template <class T>
T extreme_value(Random& random) {
  using Limits = std::numeric_limits<T>;
  const T size = random.pick({Limits::max(), Limits::max() / 4, std::sqrt(Limits::max()), T(1e15),
                              T(1e6), T(1e-15), Limits::min(), Limits::denorm_min(), T(0)});
  return random.chance(0.5) ? size : -size;
}

template <class T>
T not_finite_value(Random& random) {
  using Limits = std::numeric_limits<T>;
  return random.pick({Limits::quiet_NaN(), Limits::infinity(), -Limits::infinity()});
}

inline bool identical(const Halfspaces& a, const Halfspaces& b) {
  return a.weights == b.weights && a.bias == b.bias;
}

inline bool identical(const Learner& a, const Learner& b) {
  return a.n_seen() == b.n_seen() && identical(a.current(), b.current()) &&
         identical(a.averaged(), b.averaged()) && identical(a.kept(), b.kept());
}

}  // namespace halfspaces::tests
