#include "fit/calibration.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "fit/minimiser.hpp"

namespace halfspaces {
namespace {

using Vector = std::vector<double>;

// The variables are free of bounds: the square roots of the standardised slopes, the offsets of
// centred scores, and the logits of the noise. Each is in units of about its standard error.
class Objective {
 public:
  Objective(const BlendLikelihood& likelihood, const ScoreSummary& summary,
            const BlendPriors& priors, const FittedBlend& start)
      : likelihood_(likelihood), summary_(summary), priors_(priors), blend_(start) {
    const Vector& totals = summary.totals;
    double information = 1;
    for (double total : totals) information += total * (1 - total / rows_);
    for (std::size_t c = 0; c < count_; ++c) {
      const double steepness = start.slopes[c] * summary.spreads[c];
      add_variable(std::sqrt(steepness), steepness > 0 ? information : 0);
    }
    for (std::size_t h = 0; h < heads_; ++h) {
      const double total = totals[classes_ - heads_ + h];
      const double own = total * (1 - total / rows_) / 2 + priors.offset_precision;
      add_variable(start.offsets[h] + shift(h), summary.free_offsets && total > 0 ? own : 0);
    }
    for (std::size_t at = 0; at < start.matrix.size(); ++at) {
      const double chance = start.matrix[at], seen = totals[at / classes_] * std::min(chance, 0.25);
      add_variable(std::log(chance), seen / 2 + priors.matrix_counts[at]);
    }
    if (start.rate > 0) {
      add_variable(std::log(start.rate / (1 - start.rate)), rows_ * start.rate / 2 + 1);
    }
  }

  const Vector& start() const { return start_; }
  double rows() const { return rows_; }

  const FittedBlend& read(const Vector& point) {
    const auto value = [&](std::size_t at) { return point[at] * units_[at]; };
    for (std::size_t c = 0; c < count_; ++c) {
      blend_.slopes[c] = units_[c] > 0 ? value(c) * value(c) / summary_.spreads[c] : 0;
    }
    for (std::size_t h = 0; h < heads_; ++h) blend_.offsets[h] = value(count_ + h) - shift(h);
    const std::size_t first = count_ + heads_;
    for (std::size_t row = 0; row < blend_.matrix.size(); row += classes_) {
      float* chances = &blend_.matrix[row];
      for (std::size_t j = 0; j < classes_; ++j) {
        chances[j] = static_cast<float>(std::exp(std::clamp(value(first + row + j), -20.0, 20.0)));
      }
      const float total = std::accumulate(chances, chances + classes_, 0.0f);
      for (std::size_t j = 0; j < classes_; ++j) chances[j] /= total;
    }
    if (blend_.rate > 0) blend_.rate = 1 / (1 + std::exp(-std::clamp(value(first), -20.0, 6.0)));
    return blend_;
  }

  double evaluate(const Vector& point, Vector& gradient) {
    read(point);
    gradient.assign(point.size(), 0);
    double loss = 0, by_rate = 0;
    double *by_offsets = &gradient[count_], *by_noise = by_offsets + heads_;
    const float* matrix = blend_.matrix.empty() ? nullptr : blend_.matrix.data();
    likelihood_.add(
        {blend_.slopes.data(), blend_.offsets.data(), static_cast<float>(blend_.rate), matrix},
        {&loss, gradient.data(), by_offsets, &by_rate, by_noise});
    for (std::size_t h = 0; h < heads_; ++h) {
      loss += priors_.offset_precision / 2 * blend_.offsets[h] * blend_.offsets[h];
      by_offsets[h] += priors_.offset_precision * blend_.offsets[h];
    }
    loss += add_slope_prior(point, gradient) + add_noise_prior(by_rate, by_noise);
    for (std::size_t at = 0; at < point.size(); ++at) gradient[at] *= units_[at];
    return loss;
  }

 private:
  void add_variable(double value, double information) {
    units_.push_back(information > 0 ? 1 / std::sqrt(information) : 0);
    start_.push_back(value * std::sqrt(information));
  }

  // The mean of the blend's score h, without its offset.
  double shift(std::size_t h) const {
    double total = 0;
    for (std::size_t c = 0; c < count_; ++c) {
      if (units_[c] > 0) total += blend_.slopes[c] * summary_.centres[c * heads_ + h];
    }
    return total;
  }

  // Both turn derivatives in the blend's numbers into derivatives in the variables.
  double add_slope_prior(const Vector& point, Vector& gradient) const {
    double total = 1e-9, squares = 0;
    for (std::size_t c = 0; c < count_; ++c) {
      const double steepness = blend_.slopes[c] * summary_.spreads[c];
      total += steepness, squares += priors_.evenness[c] * steepness * steepness;
    }
    const double lumpiness = squares / (total * total);
    const double both = priors_.steep * priors_.steep + total * total;
    const double common =
        priors_.steep_power * total / both - (2 * lumpiness + priors_.signal) / total;
    for (std::size_t c = 0; c < count_; ++c) {
      if (units_[c] == 0) continue;
      double by_slope = gradient[c];
      for (std::size_t h = 0; h < heads_; ++h) {
        by_slope -= summary_.centres[c * heads_ + h] * gradient[count_ + h];
      }
      const double root = point[c] * units_[c];
      const double own = 2 * priors_.evenness[c] * root * root / (total * total);
      gradient[c] = 2 * root * (by_slope / summary_.spreads[c] + common + own);
    }
    return priors_.steep_power / 2 * std::log(both / (priors_.steep * priors_.steep)) -
           priors_.signal * std::log(total) + lumpiness;
  }

  double add_noise_prior(double by_rate, double* by_noise) const {
    if (blend_.rate > 0) {
      *by_noise = (by_rate * (1 - blend_.rate) + priors_.right_labels) * blend_.rate;
      return -priors_.right_labels * std::log1p(-blend_.rate);
    }
    double loss = 0;  // 0 at the prior's mode.
    for (std::size_t row = 0; row < blend_.matrix.size(); row += classes_) {
      const double* counts = &priors_.matrix_counts[row];
      const float* chances = &blend_.matrix[row];
      const double all = std::accumulate(counts, counts + classes_, 0.0);
      double *slopes = by_noise + row, total = 0;
      for (std::size_t j = 0; j < classes_; ++j) {
        loss += counts[j] * std::log(counts[j] / all / chances[j]);
        total += slopes[j] = slopes[j] * chances[j] - counts[j];
      }
      for (std::size_t j = 0; j < classes_; ++j) slopes[j] -= chances[j] * total;
    }
    return loss;
  }

  const BlendLikelihood& likelihood_;
  const ScoreSummary& summary_;
  const BlendPriors& priors_;
  FittedBlend blend_;
  const std::size_t count_ = blend_.slopes.size(), heads_ = blend_.offsets.size();
  const std::size_t classes_ = summary_.totals.size();
  const double rows_ = std::accumulate(summary_.totals.begin(), summary_.totals.end(), 0.0);
  Vector start_, units_;
};

}  // namespace

FittedBlend fit_blend(const BlendLikelihood& likelihood, const ScoreSummary& summary,
                      const BlendPriors& priors, const FittedBlend& start, Index rounds,
                      double tolerance, const Poll& poll) {
  Objective objective(likelihood, summary, priors, start);
  Minimiser minimiser(objective.start().data(), static_cast<Index>(objective.start().size()),
                      {20, tolerance, std::sqrt(objective.rows())});
  Vector gradient;
  for (Index round = 0; round < rounds; ++round) {
    if (poll) poll();
    const double loss = objective.evaluate(minimiser.trial(), gradient);
    if (!minimiser.step(loss, gradient.data())) break;
  }
  FittedBlend best = objective.read(minimiser.best());
  best.loss = minimiser.least();
  return best;
}

}  // namespace halfspaces
