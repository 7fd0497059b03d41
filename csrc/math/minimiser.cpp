#include "math/minimiser.hpp"

#include <algorithm>
#include <cmath>

#include "core/dispatch.hpp"
#include "kernels/rows.hpp"

namespace halfspaces {
namespace {

using Vector = std::vector<double>;

template <class T>
double dot(const std::vector<T>& a, const std::vector<T>& b) {
  constexpr std::size_t kRun = 4096;  // Longer sums would lose too much in float32.
  const auto dot_of_run = in_precision<T>(HALFSPACES_KERNELS(row_kernels)).dot;
  double total = 0;
  for (std::size_t j = 0; j < a.size(); j += kRun) {
    total += dot_of_run(&a[j], &b[j], Index(std::min(kRun, a.size() - j)));
  }
  return total;
}

template <class T>
void add(std::vector<T>& to, double factor, const std::vector<T>& from) {
  for (std::size_t j = 0; j < to.size(); ++j) to[j] += static_cast<T>(factor) * from[j];
}

}  // namespace

template <class T>
Minimiser<T>::Minimiser(std::vector<T> start, const MinimiserOptions& options)
    : options_(options), point_(std::move(start)), trial_(point_), value_(HUGE_VAL) {}

template <class T>
bool Minimiser<T>::step(double value, const T* gradient) {
  const bool first = gradient_.empty();
  if (first || value <= value_ + 1e-4 * length_ * slope_) {
    if (!first) remember(gradient);
    point_ = trial_;
    value_ = value;
    gradient_.assign(gradient, gradient + point_.size());
    find_direction();
    small_steps_ = -slope_ / 2 < options_.tolerance ? small_steps_ + 1 : 0;
    if (small_steps_ == 2 || !(slope_ < 0)) return false;
  } else {
    // Back to the bottom of the parabola through what is known; NaN counts as far too high.
    const double bottom = -slope_ * length_ / (2 * (value - value_ - slope_ * length_));
    length_ *= bottom > 0.1 ? std::min(bottom, 0.5) : 0.1;
    if (-slope_ * length_ < options_.tolerance / 16) return false;
  }
  trial_ = point_;
  add(trial_, length_, direction_);
  return true;
}

template <class T>
void Minimiser<T>::remember(const T* gradient) {
  Pair pair;
  pair.move = trial_;
  pair.change.assign(gradient, gradient + point_.size());
  add(pair.move, -1, point_);
  add(pair.change, -1, gradient_);
  pair.curvature = dot(pair.move, pair.change);
  const double distance = std::sqrt(dot(pair.move, pair.move));
  const double change2 = dot(pair.change, pair.change);
  options_.reach = std::max(options_.reach, 4 * distance);
  if (pair.curvature > 1e-6 * distance * std::sqrt(change2)) {
    gain_ = pair.curvature / change2;
    pairs_.push_back(std::move(pair));
    if (static_cast<Index>(pairs_.size()) > options_.memory) pairs_.pop_front();
  } else {  // Concave this way, so what was learnt of the curvature no longer holds.
    pairs_.clear();
    gain_ *= 4;
  }
}

// The two-loop recursion.
template <class T>
void Minimiser<T>::find_direction() {
  direction_ = gradient_;
  Vector& shares = shares_;
  shares.resize(pairs_.size());
  for (std::size_t k = pairs_.size(); k-- > 0;) {
    shares[k] = dot(pairs_[k].move, direction_) / pairs_[k].curvature;
    add(direction_, -shares[k], pairs_[k].change);
  }
  for (T& value : direction_) value *= static_cast<T>(-gain_);
  for (std::size_t k = 0; k < pairs_.size(); ++k) {
    add(direction_, -shares[k] - dot(pairs_[k].change, direction_) / pairs_[k].curvature,
        pairs_[k].move);
  }
  slope_ = dot(gradient_, direction_);
  length_ = std::min(1.0, options_.reach / std::sqrt(dot(direction_, direction_) + 1e-300));
}

template class Minimiser<float>;
template class Minimiser<double>;

Vector minimise(std::vector<Vector>& points, const MinimiserOptions& options, Index rounds,
                const Objectives& objectives) {
  std::vector<Minimiser<double>> problems;
  std::vector<Index> running;
  for (const Vector& start : points) {
    running.push_back(static_cast<Index>(problems.size()));
    problems.emplace_back(start, options);
  }
  std::vector<Vector> trials;
  for (Index round = 0; round < rounds && !running.empty(); ++round) {
    trials.resize(running.size());
    for (std::size_t r = 0; r < running.size(); ++r) trials[r] = problems[running[r]].trial();
    const Vector values = objectives(running, trials);
    std::size_t left = 0;
    for (std::size_t r = 0; r < running.size(); ++r) {
      if (problems[running[r]].step(values[r], trials[r].data())) running[left++] = running[r];
    }
    running.resize(left);
  }
  Vector least;
  for (std::size_t k = 0; k < points.size(); ++k) {
    points[k] = problems[k].best();
    least.push_back(problems[k].least());
  }
  return least;
}

}  // namespace halfspaces
