#include "svm/coordinate_descent.hpp"

#include <algorithm>
#include <cmath>
#include <limits>
#include <numeric>
#include <vector>

#include "math/hash.hpp"
#include "svm/rows.hpp"

namespace halfspaces::svm {
namespace {

// rho over the mean squared length of a row. More would shorten every step, and less would leave
// the intercept lagging.
constexpr double kPenaltyShare = 0.05;
// Each step overshoots the minimum along its coordinate, which saves passes. Below 2 it descends.
constexpr double kOverRelaxation = 1.25;
// Rows that were set aside are looked at again when the violation has fallen by this factor, so
// that little work goes into a problem that lacks some of its support vectors.
constexpr double kProgressBetweenReviews = 0.01;
// They are also looked at after this many passes' worth of visits, in case progress has stalled.
constexpr double kPassesBetweenReviews = 20;
// About a millisecond of work.
constexpr Index kEntriesBetweenPolls = 1 << 20;
constexpr double kInfinity = std::numeric_limits<double>::infinity();

template <class Rows>
class CoordinateDescent {
 public:
  CoordinateDescent(const Rows& rows, const DualProblem& problem, double* multipliers, double bias,
                    const Poll& poll)
      : rows_(rows),
        problem_(problem),
        poll_(poll),
        count_(rows.matrix.rows),
        multipliers_(multipliers),
        bias_(bias),
        weights_(rows.matrix.cols),
        squares_(count_) {
    for (Index i = 0; i < count_; ++i) {
      const auto row = read(i);
      // An empty row's step is never 0 / 0, and is long enough to reach any cost.
      squares_[i] = std::max(squared_norm(row), std::numeric_limits<double>::min());
      if (multipliers[i] != 0) add_scaled(row, multipliers[i], weights_.data());
      imbalance_ += multipliers[i] * problem.signs[i];
    }
    const double mean_square = std::accumulate(squares_.begin(), squares_.end(), 0.0) / count_;
    penalty_ = problem.fit_intercept ? kPenaltyShare * mean_square : 0;
  }

  Outcome run(const Stopping& stopping) {
    double passes = 0;
    double violation = kInfinity;
    while (passes < stopping.passes) {
      active_.resize(count_);
      std::iota(active_.begin(), active_.end(), Index{0});
      lowest_bias_ = -kInfinity;
      highest_bias_ = kInfinity;
      violation = pass(violation);
      passes += 1;
      if (!std::isfinite(bias_)) break;
      if (violation <= stopping.tolerance) return {bias_, passes, true};

      const double goal = std::max(stopping.tolerance, kProgressBetweenReviews * violation);
      const double review = std::min(stopping.passes, passes + kPassesBetweenReviews);
      while (violation > goal && passes < review && bias_is_in_range()) {
        passes += static_cast<double>(active_.size() + 1) / count_;
        violation = pass(violation);
      }
    }
    return {bias_, passes, false};
  }

 private:
  // Steps on each active row, and returns the largest violation of optimality that it met. A row
  // is set aside if its slope holds it at a bound by more than `clearance`.
  double pass(double clearance) {
    shuffle();
    double violation = 0;
    std::size_t kept = 0;
    for (const Index i : active_) {
      const auto row = read(i);
      const double sign = problem_.signs[i];
      const double cost = problem_.costs[i];
      const double before = multipliers_[i];
      const double bias = bias_ + penalty_ * imbalance_;
      const double slope = dot(row, weights_.data()) + sign * bias - 1;
      const bool is_held = (before == 0 && slope >= 0) || (before == cost && slope <= 0);
      if (is_held && std::abs(slope) > clearance) {
        limit_bias(bias - sign * slope, sign * slope < 0);
        continue;
      }
      active_[kept++] = i;
      if (is_held) continue;

      violation = std::max(violation, std::abs(slope));
      const double rate = kOverRelaxation / (squares_[i] + penalty_);
      multipliers_[i] = std::clamp(before - rate * slope, 0.0, cost);
      const double step = multipliers_[i] - before;
      add_scaled(row, step, weights_.data());
      imbalance_ += step * sign;
    }
    active_.resize(kept);
    move_bias();
    return std::max(violation, std::abs(penalty_ * imbalance_));
  }

  // Small costs keep e small. So while no row can move, skip to the bias at which one can.
  void move_bias() {
    const double limit = imbalance_ > 0 ? highest_bias_ : lowest_bias_;
    const double step = penalty_ * imbalance_;
    if (active_.empty() && step != 0 && std::isfinite(limit)) bias_ = limit;
    bias_ += step;
  }

  // A row that is set aside has to come back if the bias passes the point where its margin is 1.
  void limit_bias(double limit, bool is_above) {
    if (is_above) {
      highest_bias_ = std::min(highest_bias_, limit);
    } else {
      lowest_bias_ = std::max(lowest_bias_, limit);
    }
  }

  bool bias_is_in_range() const { return lowest_bias_ <= bias_ && bias_ <= highest_bias_; }

  // A fixed order of visits converges far more slowly.
  void shuffle() {
    for (std::size_t left = active_.size(); left > 1; --left) {
      const double place = fitting::fraction(fitting::mix(draws_++, 0)) * left;
      std::swap(active_[left - 1], active_[static_cast<Index>(place)]);
    }
  }

  auto read(Index i) {
    const auto row = rows_[i];
    entries_since_poll_ += row.size + 1;
    if (entries_since_poll_ >= kEntriesBetweenPolls) {
      entries_since_poll_ = 0;
      if (poll_) poll_();
    }
    return row;
  }

  const Rows rows_;
  const DualProblem problem_;
  const Poll& poll_;
  const Index count_;
  double* const multipliers_;
  double bias_;
  double lowest_bias_ = -kInfinity;
  double highest_bias_ = kInfinity;
  double penalty_ = 0;    // rho
  double imbalance_ = 0;  // e
  std::vector<double> weights_;
  std::vector<double> squares_;
  std::vector<Index> active_;
  std::uint64_t draws_ = 0;
  Index entries_since_poll_ = 0;
};

}  // namespace

Outcome descend(const Matrix& rows, const DualProblem& problem, const Stopping& stopping,
                double* multipliers, double bias, const Poll& poll) {
  return CoordinateDescent(DenseRows{rows}, problem, multipliers, bias, poll).run(stopping);
}

Outcome descend(const CsrMatrix& rows, const DualProblem& problem, const Stopping& stopping,
                double* multipliers, double bias, const Poll& poll) {
  const auto run = [&](const auto& typed) {
    return CoordinateDescent(typed, problem, multipliers, bias, poll).run(stopping);
  };
  return rows.index_dtype == Dtype::i32 ? run(SparseRows<std::int32_t>{rows})
                                        : run(SparseRows<std::int64_t>{rows});
}

}  // namespace halfspaces::svm
