#include "svm/coordinate_descent.hpp"

#include <algorithm>
#include <cmath>
#include <cstdlib>
#include <limits>
#include <numeric>
#include <vector>

#include "math/hash.hpp"
#include "svm/rows.hpp"

namespace halfspaces::svm {
namespace {

// rho over the mean squared length of a row. More would shorten every step, and less would leave
// the intercept lagging.
const double kPenaltyShare = getenv("RHO") ? atof(getenv("RHO")) : 0.1;
const double kOverRelaxation = getenv("OM") ? atof(getenv("OM")) : 1;
// Rows that were set aside are looked at again when the violation has fallen by this factor, so
// that little work goes into a problem that lacks some of its support vectors.
const double kProgressBetweenReviews = getenv("RV") ? atof(getenv("RV")) : 0.01;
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
        inverse_curvatures_(count_) {
    std::vector<double> squares(count_);
    for (Index i = 0; i < count_; ++i) {
      const auto row = read(i);
      squares[i] = squared_norm(row);
      if (multipliers[i] != 0) add_scaled(row, multipliers[i], weights_.data());
      imbalance_ += multipliers[i] * problem.signs[i];
    }
    if (problem.fit_intercept) {
      penalty_ = kPenaltyShare * std::accumulate(squares.begin(), squares.end(), 0.0) / count_;
    }
    for (Index i = 0; i < count_; ++i) {
      // An empty row's step stays finite, and is long enough to reach any cost.
      inverse_curvatures_[i] =
          kOverRelaxation / std::max(squares[i] + penalty_, std::numeric_limits<double>::min());
    }
  }

  Outcome run(const Stopping& stopping) {
    double passes = 0;
    double violation = kInfinity;
    while (passes < stopping.passes) {
      active_.resize(count_);
      std::iota(active_.begin(), active_.end(), Index{0});
      violation = pass(violation);
      passes += 1;
      if (violation <= stopping.tolerance) return {bias_, passes, true};

      const double goal = std::max(stopping.tolerance, kProgressBetweenReviews * violation);
      const double review = std::min(stopping.passes, passes + kPassesBetweenReviews);
      while (violation > goal && passes < review) {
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
      const double slope = dot(row, weights_.data()) + sign * (bias_ + penalty_ * imbalance_) - 1;
      const bool is_held = (before == 0 && slope >= 0) || (before == cost && slope <= 0);
      if (is_held && std::abs(slope) > clearance) continue;
      active_[kept++] = i;
      if (is_held) continue;

      violation = std::max(violation, std::abs(slope));
      multipliers_[i] = std::clamp(before - slope * inverse_curvatures_[i], 0.0, cost);
      const double step = multipliers_[i] - before;
      add_scaled(row, step, weights_.data());
      imbalance_ += step * sign;
    }
    active_.resize(kept);
    bias_ += penalty_ * imbalance_;
    return std::max(violation, std::abs(penalty_ * imbalance_));
  }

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
  double penalty_ = 0;    // rho
  double imbalance_ = 0;  // e
  std::vector<double> weights_;
  std::vector<double> inverse_curvatures_;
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
