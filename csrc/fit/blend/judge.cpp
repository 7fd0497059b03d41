#include "fit/blend/judge.hpp"

#include <cmath>
#include <numeric>

#include "fit/blend/curvature.hpp"
#include "fit/tuning.hpp"
#include "math/minimiser.hpp"

namespace halfspaces::fitting {
namespace {

// Of the prior on each class's offset; see offset_precision_of.
constexpr double kOffsetPrecision = 2;
constexpr double kOffsetPrecisionPerClass = 0.2;

double effective_rows(const std::vector<float>& weights) {
  double sum = 0, squares = 0;
  for (double weight : weights) sum += weight, squares += weight * weight;
  return sum * sum / squares;
}

// Draws the weights towards their class's geometric mean, while a few rows would decide alone.
void flatten(LabelStore& labels) {
  const double enough = std::min(kTuning.least_judging_rows, labels.size() / 15.0);
  for (int round = 0; round < 3 && effective_rows(labels.weights) < enough; ++round) {
    Vector logs(labels.n_classes), counts(labels.n_classes);
    for (Index i = 0; i < labels.size(); ++i) {
      logs[labels.classes[i]] += std::log(labels.weights[i]), ++counts[labels.classes[i]];
    }
    for (Index i = 0; i < labels.size(); ++i) {
      const double mean = std::exp(logs[labels.classes[i]] / counts[labels.classes[i]]);
      const float factor = static_cast<float>(std::sqrt(mean / labels.weights[i]));
      labels.weights[i] *= factor, labels.damped[i] *= factor;
    }
  }
}

// The candidates have learnt each class's offset from all rows, and a class may have only a few
// among the judging ones. So the prior is strong if those are a small share, and the classes are
// many.
double offset_precision_of(Index n_classes, double judged_share) {
  if (n_classes == 2) return 1e-6;
  return std::min(kOffsetPrecisionPerClass * n_classes, kOffsetPrecision / judged_share);
}

// Appends the mean of each head's scores to `centres`, and returns the deviation of the log-odds.
double describe(const float* scores, Index heads, const std::vector<float>& weights, bool centred,
                Vector& centres) {
  double variance = 0, size = 0;
  for (Index h = 0; h < heads; ++h, scores += weights.size()) {
    double total = 0, first = 0, second = 0;
    for (Index i = 0; i < size_of(weights); ++i) {
      const double weighted = weights[i] * double{scores[i]};
      total += weights[i], first += weighted, second += weighted * scores[i];
    }
    centres.push_back(centred ? first / total : 0);
    size += second / total, variance += second / total - centres.back() * centres.back();
  }
  if (variance < 1e-3 * size + 1e-20) return 0;
  return std::sqrt(heads == 1 ? variance : 2 * variance / (heads - 1));
}

}  // namespace

void Blend::scale(double factor) {
  for (double& slope : slopes) slope *= factor;
  for (double& offset : offsets) offset *= factor;
}

void Blend::add(const Blend& other, double factor) {
  for (Index c = 0; c < size_of(other.slopes); ++c) slopes[c] += factor * other.slopes[c];
  for (Index h = 0; h < size_of(offsets); ++h) offsets[h] += factor * other.offsets[h];
}

// The variables are free of bounds: the logarithms of the standardised slopes, the offsets of
// centred scores, and the logits of the noise. A point is a move from the start, in units that make
// the curvature there about 1. The slopes are rescaled so that the logarithm of their sum is linear
// in the move, since the likelihood has a narrow valley along which that sum is constant.
class Judge::Objective {
 public:
  Objective(const Judge& judge, const Blend& start, const Vector& counts)
      : judge_(judge),
        counts_(counts),
        curvature_(judge, start),
        blend_(start),
        steepness_(judge.steepness(start)) {
    for (Index c = 0; c < count_; ++c) {
      const double own = start.slopes[c] * judge.spreads[c];
      add_variable(own > 0 ? std::log(own) : 0, own > 0);
      first_shares_.push_back(own / (steepness_ + 1e-300));
    }
    for (Index h = 0; h < heads_; ++h) {
      const bool is_free = judge.fit_intercept && judge.totals[classes_ - heads_ + h] > 0;
      add_variable(start.offsets[h] + shift(h),
                   is_free * (curvature_.offsets[h] + offset_precision_ + kTuning.evenness));
    }
    if (counts.empty()) return;
    for (Index at = 0; at < size_of(start.noise.matrix); ++at) {
      const double chance = std::max<double>(start.noise.matrix[at], 1e-30);
      const double information = judge.totals[at / classes_] * std::min(chance, 0.25) / 2;
      add_variable(std::log(chance), counts[at] > 0 ? information + counts[at] : 0);
      free_shares_[at / classes_] += (counts[at] > 0) * chance;
    }
    if (const double rate = start.noise.rate; rate > 0) {
      add_variable(std::log(rate / (1 - rate)), judge.worth * rate / 2 + 1);
    }
  }

  Index size() const { return size_of(units_); }

  const Blend& read(Vector& point) {
    curvature_.to_logarithms(point.data());
    const auto value = [&](Index at) { return start_[at] + point[at] * units_[at]; };
    const auto positive = [&](Index at) { return std::exp(std::clamp(value(at), -25.0, 15.0)); };
    double sum = 1e-300, growth = 0;
    for (Index c = 0; c < count_; ++c) {
      sum += blend_.slopes[c] = units_[c] * positive(c), growth += first_shares_[c] * point[c];
    }
    const double factor = steepness_ * std::exp(std::min(growth, 15.0)) / sum;
    for (Index c = 0; c < count_; ++c) {
      if (units_[c] > 0) blend_.slopes[c] *= factor / judge_.spreads[c];
    }
    for (Index h = 0; h < heads_; ++h) blend_.offsets[h] = value(count_ + h) - shift(h);
    if (counts_.empty()) return blend_;
    const Index first = count_ + heads_;
    std::vector<float>& matrix = blend_.noise.matrix;
    for (Index row = 0; row < size_of(matrix); row += classes_) {
      double total = 0;
      for (Index at = row; at < row + classes_; ++at) {
        if (counts_[at] > 0) total += matrix[at] = static_cast<float>(positive(first + at));
      }
      for (Index at = row; at < row + classes_; ++at) {
        if (counts_[at] > 0) matrix[at] *= static_cast<float>(free_shares_[row / classes_] / total);
      }
    }
    if (blend_.noise.rate > 0) blend_.noise.rate = std::min(1 / (1 + 1 / positive(first)), 0.999);
    return blend_;
  }

  // Replaces the point by the gradient there.
  double evaluate(Vector& point) {
    const Noise& noise = read(point).noise;
    slopes_.assign(count_ + heads_ + size_of(noise.matrix) + 1, 0);
    double loss = 0, by_rate = 0, *by_offsets = &slopes_[count_], *by_noise = by_offsets + heads_;
    judge_.likelihood().add(
        {blend_.slopes.data(), blend_.offsets.data(), static_cast<float>(noise.rate),
         noise.matrix.empty() ? nullptr : noise.matrix.data()},
        {&loss, slopes_.data(), by_offsets, &by_rate, by_noise});
    for (Index h = 0; h < heads_; ++h) {
      loss += offset_precision_ / 2 * blend_.offsets[h] * blend_.offsets[h];
      by_offsets[h] += offset_precision_ * blend_.offsets[h];
    }
    loss += add_slope_prior();
    if (!counts_.empty()) loss += add_noise_prior(by_rate, by_noise);
    for (Index at = 0; at < size(); ++at) point[at] = slopes_[at] * units_[at];
    curvature_.from_logarithms(point.data());
    return loss;
  }

 private:
  void add_variable(double value, double information) {
    start_.push_back(value), units_.push_back(information > 0 ? 1 / std::sqrt(information) : 0);
  }

  // The mean of the blend's score h, without its offset.
  double shift(Index h) const {
    double total = 0;
    for (Index c = 0; c < count_; ++c)
      total += blend_.slopes[c] * curvature_.centres[c * heads_ + h];
    return total;
  }

  // Both also turn derivatives in the blend's numbers into derivatives in the variables.
  double add_slope_prior() {
    double total = 1e-30, used = 0, logs = 0;
    for (Index c = 0; c < count_; ++c) {
      const double own = blend_.slopes[c] * judge_.spreads[c];
      if (own == 0) continue;
      total += own;
      used += judge_.prior_weights[c];
      logs += judge_.prior_weights[c] * std::log(own / judge_.prior_weights[c]);
    }
    if (used == 0) return 0;
    const double power = kTuning.steep_power;
    const double square = total * total / std::min(kTuning.steep * kTuning.steep, judge_.worth);
    const double common = power * square / (1 + square) - kTuning.signal + kTuning.evenness * used;
    for (Index c = 0; c < count_; ++c) {
      double by_slope = slopes_[c];
      for (Index h = 0; h < heads_; ++h)
        by_slope -= curvature_.centres[c * heads_ + h] * slopes_[count_ + h];
      slopes_[c] = blend_.slopes[c] * (by_slope + common * judge_.spreads[c] / total) -
                   kTuning.evenness * judge_.prior_weights[c];
    }
    double by_steepness = 0;
    for (Index c = 0; c < count_; ++c) by_steepness += units_[c] * slopes_[c];
    for (Index c = 0; c < count_; ++c) {
      slopes_[c] +=
          by_steepness * (first_shares_[c] - blend_.slopes[c] * judge_.spreads[c] / total);
    }
    return power / 2 * std::log1p(square) - kTuning.signal * std::log(total) -
           kTuning.evenness * (logs - used * std::log(total / used));
  }

  double add_noise_prior(double by_rate, double* by_noise) const {
    if (const double rate = blend_.noise.rate; rate > 0) {
      *by_noise = (by_rate * (1 - rate) + counts_[0]) * rate;
      return -counts_[0] * std::log1p(-rate);
    }
    double loss = 0;  // 0 at the prior's mode.
    for (Index row = 0; row < size_of(blend_.noise.matrix); row += classes_) {
      const double* counts = &counts_[row];
      const float* chances = &blend_.noise.matrix[row];
      const double all = std::accumulate(counts, counts + classes_, 0.0);
      const double share = free_shares_[row / classes_];
      double* slopes = by_noise + row;
      double total = 0;
      for (Index j = 0; j < classes_; ++j) {
        if (counts[j] == 0) continue;
        loss += counts[j] * std::log(counts[j] / all * share / chances[j]);
        total += slopes[j] = slopes[j] * chances[j] - counts[j];
      }
      for (Index j = 0; j < classes_; ++j) {
        slopes[j] = counts[j] > 0 ? slopes[j] - chances[j] / share * total : 0;
      }
    }
    return loss;
  }

  const Judge& judge_;
  const Vector& counts_;
  const Curvature curvature_;
  Blend blend_;
  const double steepness_;
  const Index count_ = judge_.count(), heads_ = judge_.heads(), classes_ = judge_.labels.n_classes;
  const double offset_precision_ = judge_.offset_precision;
  Vector free_shares_ =
      Vector(classes_);  // Of each row of the matrix: the sum of its free entries.
  Vector first_shares_, start_, units_, slopes_;
};

Judge::Judge(LabelStore held_out, const JudgeOptions& options, const Execution& how)
    : labels(std::move(held_out)),
      totals(labels.n_classes),
      fit_intercept(options.free_offsets),
      offset_precision(offset_precision_of(labels.n_classes, options.judged_share)),
      how_(how) {
  for (float& weight : labels.weights) weight = std::max(weight, 1e-30f);
  flatten(labels);
  worth = options.independence * effective_rows(labels.weights);
  const double factor = worth / std::accumulate(labels.weights.begin(), labels.weights.end(), 0.0);
  for (Index i = 0; i < labels.size(); ++i) {
    totals[labels.classes[i]] += labels.weights[i] = static_cast<float>(labels.weights[i] * factor);
    labels.damped[i] = std::max(static_cast<float>(labels.damped[i] * factor), 1e-30f);
  }
}

void Judge::add(const std::vector<float>& more, const Vector& slopes, double prior_weight) {
  const Index n = labels.size();
  own_slopes.insert(own_slopes.end(), slopes.begin(), slopes.end());
  for (Index first = 0; first < size_of(more); first += heads() * n) {
    spreads.push_back(describe(&more[first], heads(), labels.damped, fit_intercept, centres));
    const std::vector<bool> is_right = rightly_labelled(&more[first]);
    double wrong = 0;
    for (Index i = 0; i < n; ++i) wrong += !is_right[i] * labels.weights[i];
    errors.push_back(wrong / worth);
  }
  own_slopes.resize(count());
  prior_weights.resize(count(), prior_weight);
  scores_.insert(scores_.end(), more.begin(), more.end());
  likelihood_.reset();
}

std::vector<bool> Judge::rightly_labelled(const float* scores) const {
  const Index n = labels.size();
  std::vector<float> top(scores, scores + n);
  std::vector<std::int32_t> likeliest(n);
  for (Index i = 0; heads() == 1 && i < n; ++i) likeliest[i] = scores[i] >= 0;
  for (Index h = 1; h < heads(); ++h) {
    for (Index i = 0; i < n; ++i) {
      likeliest[i] = scores[h * n + i] > top[i] ? static_cast<std::int32_t>(h) : likeliest[i];
      top[i] = std::max(top[i], scores[h * n + i]);
    }
  }
  std::vector<bool> is_right(n);
  for (Index i = 0; i < n; ++i) is_right[i] = likeliest[i] == labels.classes[i];
  return is_right;
}

std::vector<bool> Judge::rightly_labelled(const Blend& blend) const {
  return rightly_labelled(logits(blend).data());
}

Misfit Judge::misfit(const Blend& blend) const {
  const Noise& noise = blend.noise;
  Misfit out;
  Vector by_slopes(count()), by_entries(noise.matrix.size());
  double by_rate = 0;
  // The derivative in a class's offset is its expected weight less that of its labels.
  Vector excess(heads());
  likelihood().add({blend.slopes.data(), blend.offsets.data(), static_cast<float>(noise.rate),
                    noise.matrix.empty() ? nullptr : noise.matrix.data()},
                   {&out.loss, by_slopes.data(), excess.data(), &by_rate, by_entries.data()});
  for (Index k = 0; k < labels.n_classes; ++k) {
    out.shift = std::max(out.shift, std::fabs(excess[heads() == 1 ? 0 : k]) / (totals[k] + 1));
  }
  return out;
}

const BlendLikelihood& Judge::likelihood() const {
  if (!likelihood_)
    likelihood_.emplace(scores_.data(), count(), labels.view(labels.weights), labels.size(),
                        how_.threads);
  return *likelihood_;
}

Blend Judge::constant() const {
  Blend blend{Vector(count()), Vector(heads()), {}};
  const auto log_total = [&](Index k) { return std::log(totals[k] + 1); };
  double base = heads() == 1 ? log_total(0) : 0;
  for (Index k = 0; heads() > 1 && k < heads(); ++k) base += log_total(k) / heads();
  for (Index h = 0; fit_intercept && h < heads(); ++h)
    blend.offsets[h] = log_total(h + (heads() == 1)) - base;
  return blend;
}

Blend Judge::even(double steepness, const Vector& allowed, const Blend* like) const {
  Blend blend{Vector(count()), like ? like->offsets : constant().offsets, {}};
  double used = 0;
  for (Index c = 0; c < count(); ++c) {
    used += blend.slopes[c] = spreads[c] > 0 && (c >= size_of(allowed) || allowed[c] > 0);
  }
  for (Index c = 0; c < count(); ++c) {
    if (blend.slopes[c] > 0) blend.slopes[c] = steepness / used / spreads[c];
    const double change =
        blend.slopes[c] - (like && c < size_of(like->slopes) ? like->slopes[c] : 0);
    for (Index h = 0; h < heads(); ++h) blend.offsets[h] -= change * centres[c * heads() + h];
  }
  return blend;
}

Blend Judge::only(Index candidate) const {
  Blend blend{Vector(count()), Vector(heads()), {}};
  blend.slopes[candidate] = 1;
  return blend;
}

// Far from the start its curvature no longer holds, so the descent goes in legs that each measure
// it anew, until one stops by itself and has gained little.
Blend Judge::fit(Blend blend, const Vector& counts) const {
  const MinimiserOptions options{Index(kTuning.rounds), kTuning.tolerance, std::sqrt(worth)};
  double flat = 0;  // The loss of the classes' shares alone.
  for (double total : totals) flat -= total > 0 ? total * std::log(total / worth) : 0;
  for (Index leg = 0; leg < kTuning.legs; ++leg) {
    Objective objective(*this, blend, counts);
    Vector point(objective.size());
    Minimiser<double> minimiser(point, options);
    const double first = objective.evaluate(point);
    // A start that is sure and wrong could slide to where the loss is flat, and stay there.
    if (first > 2 * flat + count() && leg < kTuning.legs / 2) {
      blend.scale(0.25), blend.add(constant(), 0.75);
      continue;
    }
    bool goes_on = minimiser.step(first, point.data());
    for (Index round = 0; goes_on && round < kTuning.rounds; ++round) {
      if (how_.poll) how_.poll();
      const double loss = objective.evaluate(point = minimiser.trial());
      goes_on = minimiser.step(loss, point.data());
    }
    blend = objective.read(point = minimiser.best()), blend.loss = minimiser.least();
    if (!goes_on && !(first - blend.loss > 1)) break;
  }
  return blend;
}

double Judge::temperature(const Blend& blend) const {
  // With the offsets inside the one score, they are scaled with it.
  JudgeOptions no_offsets;
  no_offsets.free_offsets = false;
  Judge alone(labels, no_offsets, how_);
  alone.labels = labels, alone.worth = worth, alone.totals = totals;
  alone.add(logits(blend));
  alone.spreads[0] = steepness(blend);
  if (alone.spreads[0] == 0) return 1;
  return alone.fit({{1}, Vector(heads()), blend.noise}, {}).slopes[0];
}

std::vector<float> Judge::logits(const Blend& blend) const {
  const Index n = labels.size(), size = heads() * n;
  std::vector<float> sums(size);
  for (Index h = 0; h < heads(); ++h)
    std::fill_n(&sums[h * n], n, static_cast<float>(blend.offsets[h]));
  for (Index c = 0; c < size_of(blend.slopes); ++c) {
    const float slope = static_cast<float>(blend.slopes[c]), *own = &scores_[c * size];
    for (Index at = 0; slope != 0 && at < size; ++at) sums[at] += slope * own[at];
  }
  return sums;
}

double Judge::steepness(const Blend& blend) const {
  return std::inner_product(blend.slopes.begin(), blend.slopes.end(), spreads.begin(), 0.0);
}

double Judge::spread(const Blend& blend) const {
  Vector unused;
  return describe(logits(blend).data(), heads(), labels.damped, fit_intercept, unused);
}

}  // namespace halfspaces::fitting
