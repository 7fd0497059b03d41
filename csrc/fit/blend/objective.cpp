#include "fit/blend/objective.hpp"

#include <cmath>
#include <numeric>

namespace halfspaces::fitting {

BlendObjective::BlendObjective(const Judge& judge, const Blend& start, const Vector& counts)
    : judge_(judge),
      counts_(counts),
      curvature_(judge, start, kEvenness),
      blend_(start),
      steepness_(judge.steepness(start)),
      n_slopes_(judge.count()),
      n_heads_(judge.heads()),
      n_classes_(judge.labels.n_classes),
      free_shares_(n_classes_) {
  for (Index c = 0; c < n_slopes_; ++c) {
    const double own = start.slopes[c] * judge.spreads[c];
    add_variable(own > 0 ? std::log(own) : 0, own > 0);
    first_shares_.push_back(own / (steepness_ + 1e-300));
  }
  for (Index h = 0; h < n_heads_; ++h) {
    const bool is_free = judge.fit_intercept && judge.totals[n_classes_ - n_heads_ + h] > 0;
    const double information = curvature_.offsets[h] + judge.offset_precision + kEvenness;
    add_variable(start.offsets[h] + mean_score(h), is_free ? information : 0);
  }
  if (!counts.empty()) add_noise_variables(start.noise);
}

void BlendObjective::add_variable(double value, double information) {
  start_.push_back(value);
  units_.push_back(information > 0 ? 1 / std::sqrt(information) : 0);
}

void BlendObjective::add_noise_variables(const Noise& noise) {
  for (Index at = 0; at < size_of(noise.matrix); ++at) {
    const double chance = std::max<double>(noise.matrix[at], 1e-30);
    const double information = judge_.totals[at / n_classes_] * std::min(chance, 0.25) / 2;
    add_variable(std::log(chance), counts_[at] > 0 ? information + counts_[at] : 0);
    if (counts_[at] > 0) free_shares_[at / n_classes_] += chance;
  }
  if (noise.rate > 0) {
    add_variable(std::log(noise.rate / (1 - noise.rate)),
                 judge_.effective_size * noise.rate / 2 + 1);
  }
}

double BlendObjective::mean_score(Index h) const {
  double total = 0;
  for (Index c = 0; c < n_slopes_; ++c) {
    total += blend_.slopes[c] * curvature_.centres[c * n_heads_ + h];
  }
  return total;
}

double BlendObjective::exponential(const Vector& point, Index at) const {
  return std::exp(std::clamp(variable(point, at), -25.0, 15.0));
}

const Blend& BlendObjective::read(Vector& point) {
  curvature_.to_logarithms(point.data());
  read_slopes(point);
  for (Index h = 0; h < n_heads_; ++h) {
    blend_.offsets[h] = variable(point, n_slopes_ + h) - mean_score(h);
  }
  if (!counts_.empty()) read_noise(point);
  return blend_;
}

void BlendObjective::read_slopes(const Vector& point) {
  double sum = 1e-300;
  double log_growth = 0;
  for (Index c = 0; c < n_slopes_; ++c) {
    blend_.slopes[c] = units_[c] * exponential(point, c);
    sum += blend_.slopes[c];
    log_growth += first_shares_[c] * point[c];
  }
  const double factor = steepness_ * std::exp(std::min(log_growth, 15.0)) / sum;
  for (Index c = 0; c < n_slopes_; ++c) {
    if (units_[c] > 0) blend_.slopes[c] *= factor / judge_.spreads[c];
  }
}

void BlendObjective::read_noise(const Vector& point) {
  const Index first = n_slopes_ + n_heads_;
  Noise& noise = blend_.noise;
  for (Index row = 0; row < size_of(noise.matrix); row += n_classes_) {
    double total = 0;
    for (Index at = row; at < row + n_classes_; ++at) {
      if (counts_[at] == 0) continue;
      noise.matrix[at] = static_cast<float>(exponential(point, first + at));
      total += noise.matrix[at];
    }
    for (Index at = row; at < row + n_classes_; ++at) {
      if (counts_[at] == 0) continue;
      noise.matrix[at] *= static_cast<float>(free_shares_[row / n_classes_] / total);
    }
  }
  if (noise.rate > 0) noise.rate = std::min(1 / (1 + 1 / exponential(point, first)), 0.999);
}

double BlendObjective::evaluate(Vector& point) {
  const Noise& noise = read(point).noise;
  gradient_.assign(n_slopes_ + n_heads_ + size_of(noise.matrix) + 1, 0);
  double* by_offsets = &gradient_[n_slopes_];
  double* by_noise = by_offsets + n_heads_;
  double by_rate = 0;
  double loss = 0;
  judge_.likelihood().add(blend_.view(), {&loss, gradient_.data(), by_offsets, &by_rate, by_noise});
  for (Index h = 0; h < n_heads_; ++h) {
    loss += judge_.offset_precision / 2 * blend_.offsets[h] * blend_.offsets[h];
    by_offsets[h] += judge_.offset_precision * blend_.offsets[h];
  }
  loss += add_slope_prior();
  if (!counts_.empty()) {
    loss += noise.rate > 0 ? add_rate_prior(by_rate, by_noise) : add_matrix_prior(by_noise);
  }
  for (Index at = 0; at < size(); ++at) point[at] = gradient_[at] * units_[at];
  curvature_.from_logarithms(point.data());
  return loss;
}

double BlendObjective::add_slope_prior() {
  const Vector& weights = judge_.prior_weights;
  double total = 1e-30;
  double total_weight = 0;
  double logs = 0;
  for (Index c = 0; c < n_slopes_; ++c) {
    const double own = blend_.slopes[c] * judge_.spreads[c];
    if (own == 0) continue;
    total += own;
    total_weight += weights[c];
    logs += weights[c] * std::log(own / weights[c]);
  }
  if (total_weight == 0) return 0;
  const double square = total * total / std::min(kSteep * kSteep, judge_.effective_size);
  const double n_weights = std::min<double>(judge_.n_weights, judge_.effective_size / 2);
  const double faint_power =
      std::clamp(kFaintPowerPerWeight * n_weights, kLeastFaintPower, kMostFaintPower);
  const double faintness = kFaint * kFaint / (judge_.effective_size * total * total);
  const double by_log_total = kSteepPower * square / (1 + square) -
                              faint_power * faintness / (1 + faintness) + kEvenness * total_weight;
  for (Index c = 0; c < n_slopes_; ++c) {
    // A slope moves the offsets with it, since those are of centred scores.
    double by_slope = gradient_[c];
    for (Index h = 0; h < n_heads_; ++h) {
      by_slope -= curvature_.centres[c * n_heads_ + h] * gradient_[n_slopes_ + h];
    }
    gradient_[c] = blend_.slopes[c] * (by_slope + by_log_total * judge_.spreads[c] / total) -
                   kEvenness * weights[c];
  }
  // Through the rescaling in read_slopes().
  double by_steepness = 0;
  for (Index c = 0; c < n_slopes_; ++c) by_steepness += units_[c] * gradient_[c];
  for (Index c = 0; c < n_slopes_; ++c) {
    gradient_[c] +=
        by_steepness * (first_shares_[c] - blend_.slopes[c] * judge_.spreads[c] / total);
  }
  return kSteepPower / 2 * std::log1p(square) + faint_power / 2 * std::log1p(faintness) -
         kEvenness * (logs - total_weight * std::log(total / total_weight));
}

double BlendObjective::add_rate_prior(double by_rate, double* gradient) const {
  const double rate = blend_.noise.rate;
  *gradient = (by_rate * (1 - rate) + counts_[0]) * rate;
  return -counts_[0] * std::log1p(-rate);
}

double BlendObjective::add_matrix_prior(double* gradient) const {
  double loss = 0;  // 0 at the prior's mode.
  for (Index row = 0; row < size_of(blend_.noise.matrix); row += n_classes_) {
    const double* counts = &counts_[row];
    const float* chances = &blend_.noise.matrix[row];
    const double all = std::accumulate(counts, counts + n_classes_, 0.0);
    const double share = free_shares_[row / n_classes_];
    double* own = gradient + row;
    double total = 0;
    for (Index j = 0; j < n_classes_; ++j) {
      if (counts[j] == 0) continue;
      loss += counts[j] * std::log(counts[j] / all * share / chances[j]);
      own[j] = own[j] * chances[j] - counts[j];
      total += own[j];
    }
    for (Index j = 0; j < n_classes_; ++j) {
      own[j] = counts[j] > 0 ? own[j] - chances[j] / share * total : 0;
    }
  }
  return loss;
}

}  // namespace halfspaces::fitting
