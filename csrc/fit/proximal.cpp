#include "fit/proximal.hpp"

#include <cmath>
#include <numeric>

#include "halfspaces/passes.hpp"
#include "math/minimiser.hpp"

namespace halfspaces::fitting {
namespace {

// The minimiser stops at gains of so many nats, or after so many passes over the rows.
constexpr double kProximalTolerance = 0.002;
constexpr Index kProximalPasses = 60;
// It bounds the loss of a row whose label no class could explain.
constexpr double kLeastLikelihood = 1e-300;

// Separate sums let the compiler use vectors without changing the order of additions.
template <class T>
double dot_in_lanes(const T* row, const double* weights, Index size) {
  constexpr Index kLanes = 8;
  double sums[kLanes] = {};
  Index j = 0;
  for (; j + kLanes <= size; j += kLanes) {
    for (Index lane = 0; lane < kLanes; ++lane) sums[lane] += row[j + lane] * weights[j + lane];
  }
  double rest = 0;
  for (; j < size; ++j) rest += row[j] * weights[j];
  return std::accumulate(sums, sums + kLanes, rest);
}

// In the variables u = sqrt(scales) L' change, the quadratic is |u|^2 / 2. The minimiser works on
// u, and so needs few steps.
class WhitenedVariables {
 public:
  WhitenedVariables(const Precision& precision, Index count)
      : root_(precision.root),
        scales_(precision.scales),
        width_(size_of(scales_)),
        size_(count / std::max<Index>(width_, 1)),
        is_diagonal_(size_of(root_) == size_) {
    if (size_ * width_ != count || !(is_diagonal_ || size_of(root_) == size_ * size_)) {
      throw Error(Errc::invalid_argument, "the precision does not match the model");
    }
  }

  // Turns u into the change of the weights, by back substitution.
  void to_change(double* values) const {
    for_each_head(values, [&](Vector& own) {
      for (Index i = size_ - 1; i >= 0; --i) {
        const double solved = own[i] /= diagonal(i);
        if (is_diagonal_) continue;
        const double* row = &root_[i * size_];
        for (Index k = 0; k < i; ++k) own[k] -= row[k] * solved;
      }
    });
  }

  // The transpose of that map, which turns a gradient by the weights into one by u.
  void from_gradient(double* values) const {
    for_each_head(values, [&](Vector& own) {
      for (Index i = 0; i < size_; ++i) {
        if (!is_diagonal_) own[i] -= dot_in_lanes(&root_[i * size_], own.data(), i);
        own[i] /= diagonal(i);
      }
    });
  }

 private:
  double diagonal(Index i) const { return root_[is_diagonal_ ? i : i * (size_ + 1)]; }

  // Each head's values are divided by the root of its scale, and solved while they lie together.
  template <class Solve>
  void for_each_head(double* values, Solve solve) const {
    Vector own(size_);
    for (Index g = 0; g < width_; ++g) {
      const double unit = 1 / std::sqrt(scales_[g]);
      for (Index i = 0; i < size_; ++i) own[i] = unit * values[i * width_ + g];
      solve(own);
      for (Index i = 0; i < size_; ++i) values[i * width_ + g] = own[i];
    }
  }

  const Vector& root_;
  const Vector& scales_;
  const Index width_;
  const Index size_;
  const bool is_diagonal_;
};

// Returns a row's weighted loss, and replaces its scores by their slopes. `chances` is scratch
// space with an entry for each class.
double loss_and_slopes(double* scores, const double* likelihoods, double weight, Vector& chances) {
  const Index classes = size_of(chances);
  const Index first = classes - scores_per_model(classes);  // Of two classes, the first scores 0.
  chances[0] = 0;
  std::copy_n(scores, classes - first, &chances[first]);
  const double top = *std::max_element(chances.begin(), chances.end());
  for (double& chance : chances) chance = std::exp(chance - top);
  const double total = std::accumulate(chances.begin(), chances.end(), 0.0);
  const double labelled =
      std::inner_product(chances.begin(), chances.end(), likelihoods, kLeastLikelihood);
  for (Index k = first; k < classes; ++k) {
    scores[k - first] = weight * chances[k] * (1 / total - likelihoods[k] / labelled);
  }
  return weight * std::log(total / labelled);
}

// Products of the rows with a (columns, heads) matrix, whose scores are (rows, heads).
class RowProducts {
 public:
  RowProducts(const Features& X, Index heads) : X_(X), heads_(heads), all_(X.rows()) {
    std::iota(all_.begin(), all_.end(), 0);
  }

  // scores += X change
  void add_scores(const Vector& change, Vector& scores) const {
    if (X_.sparse()) {
      const auto add = [&](Index i, Index j, double value) {
        for (Index h = 0; h < heads_; ++h) scores[i * heads_ + h] += value * change[j * heads_ + h];
      };
      return X_.each_entry(selection_of(all_), add, [](Index) {});
    }
    const Index d = X_.cols();
    const Vector by_head = transposed(change, d, heads_);
    X_.each_row(selection_of(all_), [&](Index i, const auto* row) {
      for (Index h = 0; h < heads_; ++h) {
        scores[i * heads_ + h] += dot_in_lanes(row, by_head.data() + h * d, d);
      }
    });
  }

  // gradient += X' slopes
  void add_gradient(const Vector& slopes, Vector& gradient) const {
    if (X_.sparse()) {
      const auto add = [&](Index i, Index j, double value) {
        double* own = &gradient[j * heads_];
        for (Index h = 0; h < heads_; ++h) own[h] += value * slopes[i * heads_ + h];
      };
      return X_.each_entry(selection_of(all_), add, [](Index) {});
    }
    const Index d = X_.cols();
    Vector by_head = transposed(gradient, d, heads_);
    X_.each_row(selection_of(all_), [&](Index i, const auto* row) {
      for (Index h = 0; h < heads_; ++h) {
        double* own = by_head.data() + h * d;
        const double slope = slopes[i * heads_ + h];
        for (Index j = 0; j < d; ++j) own[j] += slope * row[j];
      }
    });
    gradient = transposed(by_head, heads_, d);
  }

 private:
  static Vector transposed(const Vector& matrix, Index rows, Index cols) {
    Vector out(matrix.size());
    for (Index i = 0; i < rows; ++i) {
      for (Index j = 0; j < cols; ++j) out[j * rows + i] = matrix[i * cols + j];
    }
    return out;
  }

  const Features& X_;
  const Index heads_;
  Indices all_;
};

// Returns the rows' loss after the step, and writes its gradient.
double loss_after(const ScoredRows& rows, const RowProducts& products, const ProximalStep& step,
                  ProximalStep& gradient) {
  const Index n = rows.X.rows();
  const Index d = rows.X.cols();
  const Index heads = size_of(rows.scores) / n;

  Vector offsets(heads);
  for (Index j = 0; j < d; ++j) {
    for (Index h = 0; h < heads; ++h) offsets[h] -= rows.centre[j] * step.change[j * heads + h];
  }
  Vector scores(n * heads);
  for (Index i = 0; i < n; ++i) {
    for (Index h = 0; h < heads; ++h) {
      scores[i * heads + h] = (1 + step.stretch) * rows.scores[i * heads + h] + offsets[h];
    }
  }
  products.add_scores(step.change, scores);

  double loss = 0;
  Vector chances(size_of(rows.likelihoods) / n);
  for (Index i = 0; i < n; ++i) {
    const double* likelihoods = &rows.likelihoods[i * size_of(chances)];
    loss += loss_and_slopes(&scores[i * heads], likelihoods, rows.weights[i], chances);
  }

  const Vector& slopes = scores;
  Vector totals(heads);
  for (Index i = 0; i < n; ++i) {
    for (Index h = 0; h < heads; ++h) totals[h] += slopes[i * heads + h];
  }
  gradient.stretch = std::inner_product(slopes.begin(), slopes.end(), rows.scores.begin(), 0.0);
  for (Index j = 0; j < d; ++j) {
    for (Index h = 0; h < heads; ++h) gradient.change[j * heads + h] = -rows.centre[j] * totals[h];
  }
  products.add_gradient(slopes, gradient.change);
  return loss;
}

}  // namespace

ProximalStep proximal_step(const ScoredRows& rows, const Precision& precision, const Poll& poll) {
  const Index n = rows.X.rows();
  const Index classes = n ? size_of(rows.likelihoods) / n : 0;
  const Index heads = scores_per_model(classes);
  if (classes < 2 || size_of(rows.scores) != n * heads || size_of(rows.weights) != n ||
      size_of(rows.centre) != rows.X.cols()) {
    throw Error(Errc::invalid_argument, "the scores do not match the rows");
  }
  const Index count = rows.X.cols() * heads;
  const WhitenedVariables variables(precision, count);
  const RowProducts products(rows.X, heads);
  const double stretch_unit = 1 / std::sqrt(precision.stiffness);
  // A point holds the change, and then the stretch.
  const auto step_at = [&](const Vector& point) {
    ProximalStep step{{point.begin(), point.end() - 1}, point.back() * stretch_unit};
    variables.to_change(step.change.data());
    return step;
  };
  const auto objective = [&](const Indices&, std::vector<Vector>& points) {
    if (poll) poll();
    Vector& point = points[0];
    ProximalStep gradient{Vector(count), 0};
    double value = loss_after(rows, products, step_at(point), gradient);
    value += std::inner_product(point.begin(), point.end(), point.begin(), 0.0) / 2;
    variables.from_gradient(gradient.change.data());
    for (Index at = 0; at < count; ++at) point[at] += gradient.change[at];
    point.back() += gradient.stretch * stretch_unit;
    return Vector{value};
  };
  std::vector<Vector> points{Vector(count + 1)};
  MinimiserOptions options;
  options.tolerance = kProximalTolerance;
  minimise(points, options, kProximalPasses, objective);
  return step_at(points[0]);
}

}  // namespace halfspaces::fitting
