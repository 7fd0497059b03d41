#include "fit/judge.hpp"

#include <cmath>
#include <numeric>

#include "fit/minimiser.hpp"
#include "fit/tuning.hpp"

namespace halfspaces::fitting {
namespace {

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
// centred scores, and the logits of the noise. Each is a move from the start, in units of about its
// standard error there.
class Judge::Objective {
 public:
  Objective(const Judge& judge, const Blend& start, const Vector& counts)
      : judge_(judge), counts_(counts), blend_(start) {
    const double steepness = judge.steepness(start);
    double information = 0;
    for (double total : judge.totals) information += total * (1 - total / judge.worth);
    // A steep blend leaves only the rows near its boundary in doubt.
    const double doubt = 1 / (2 + steepness);
    for (Index c = 0; c < count_; ++c) {
      const double own = start.slopes[c] * judge.spreads[c];
      const double seen = information * doubt * own * own / (1 + steepness);
      add_variable(own > 0 ? std::log(own) : 0,
                   own > 0 ? seen + kTuning.evenness + kTuning.signal : 0);
    }
    for (Index h = 0; h < heads_; ++h) {
      const double total = judge.totals[classes_ - heads_ + h];
      const double own = total * (1 - total / judge.worth) * 2 * doubt + offset_precision_;
      add_variable(start.offsets[h] + shift(h), judge.fit_intercept_ && total > 0 ? own : 0);
    }
    if (counts.empty()) return;
    for (Index at = 0; at < size_of(start.noise.matrix); ++at) {
      const double chance = start.noise.matrix[at];
      add_variable(std::log(chance),
                   judge.totals[at / classes_] * std::min(chance, 0.25) / 2 + counts[at]);
    }
    if (const double rate = start.noise.rate; rate > 0) {
      add_variable(std::log(rate / (1 - rate)), judge.worth * rate / 2 + 1);
    }
  }

  Index size() const { return size_of(units_); }

  const Blend& read(const Vector& point) {
    const auto value = [&](Index at) { return start_[at] + point[at] * units_[at]; };
    const auto positive = [&](Index at) { return std::exp(std::clamp(value(at), -25.0, 15.0)); };
    for (Index c = 0; c < count_; ++c) {
      blend_.slopes[c] = units_[c] > 0 ? positive(c) / judge_.spreads[c] : 0;
    }
    for (Index h = 0; h < heads_; ++h) blend_.offsets[h] = value(count_ + h) - shift(h);
    if (counts_.empty()) return blend_;
    const Index first = count_ + heads_;
    std::vector<float>& matrix = blend_.noise.matrix;
    for (Index row = 0; row < size_of(matrix); row += classes_) {
      float* chances = &matrix[row];
      for (Index j = 0; j < classes_; ++j)
        chances[j] = static_cast<float>(positive(first + row + j));
      const float total = std::accumulate(chances, chances + classes_, 0.0f);
      for (Index j = 0; j < classes_; ++j) chances[j] /= total;
    }
    if (blend_.noise.rate > 0) blend_.noise.rate = std::min(1 / (1 + 1 / positive(first)), 0.999);
    return blend_;
  }

  // Replaces the point by the gradient there.
  double evaluate(Vector& point) {
    const Noise& noise = read(point).noise;
    slopes_.assign(count_ + heads_ + size_of(noise.matrix) + 1, 0);
    double loss = 0, by_rate = 0, *by_offsets = &slopes_[count_], *by_noise = by_offsets + heads_;
    judge_.likelihood_->add(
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
    return loss;
  }

 private:
  void add_variable(double value, double information) {
    start_.push_back(value), units_.push_back(information > 0 ? 1 / std::sqrt(information) : 0);
  }

  // The mean of the blend's score h, without its offset.
  double shift(Index h) const {
    double total = 0;
    for (Index c = 0; c < count_; ++c) total += blend_.slopes[c] * judge_.centres[c * heads_ + h];
    return total;
  }

  // Both also turn derivatives in the blend's numbers into derivatives in the variables.
  double add_slope_prior() {
    double total = 1e-30, used = 0, logs = 0;
    for (Index c = 0; c < count_; ++c) {
      const double own = blend_.slopes[c] * judge_.spreads[c];
      if (own > 0) total += own, used += 1, logs += std::log(own);
    }
    if (used == 0) return 0;
    const double power = kTuning.steep_power;
    const double square = total * total / std::min(kTuning.steep * kTuning.steep, judge_.worth);
    const double common = power * square / (1 + square) - kTuning.signal + kTuning.evenness * used;
    for (Index c = 0; c < count_; ++c) {
      double by_slope = slopes_[c];
      for (Index h = 0; h < heads_; ++h)
        by_slope -= judge_.centres[c * heads_ + h] * slopes_[count_ + h];
      slopes_[c] =
          blend_.slopes[c] * (by_slope + common * judge_.spreads[c] / total) - kTuning.evenness;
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
      double *slopes = by_noise + row, total = 0;
      for (Index j = 0; j < classes_; ++j) {
        loss += counts[j] * std::log(counts[j] / all / chances[j]);
        total += slopes[j] = slopes[j] * chances[j] - counts[j];
      }
      for (Index j = 0; j < classes_; ++j) slopes[j] -= chances[j] * total;
    }
    return loss;
  }

  const Judge& judge_;
  const Vector& counts_;
  Blend blend_;
  const Index count_ = judge_.count(), heads_ = judge_.heads(), classes_ = judge_.labels.n_classes;
  const double offset_precision_ = classes_ > 2 ? kTuning.offset_precision * classes_ : 1e-6;
  Vector start_, units_, slopes_;
};

Judge::Judge(LabelStore held_out, double independence, bool fit_intercept, const Execution& how)
    : labels(std::move(held_out)),
      totals(labels.n_classes),
      fit_intercept_(fit_intercept),
      how_(how) {
  for (float& weight : labels.weights) weight = std::max(weight, 1e-30f);
  flatten(labels);
  worth = independence * effective_rows(labels.weights);
  const double factor = worth / std::accumulate(labels.weights.begin(), labels.weights.end(), 0.0);
  for (Index i = 0; i < labels.size(); ++i) {
    totals[labels.classes[i]] += labels.weights[i] = static_cast<float>(labels.weights[i] * factor);
    labels.damped[i] = std::max(static_cast<float>(labels.damped[i] * factor), 1e-30f);
  }
}

void Judge::add(const std::vector<float>& more) {
  const Index n = labels.size();
  std::vector<float> top(n);
  std::vector<std::int32_t> likeliest(n);
  for (Index first = 0; first < size_of(more); first += heads() * n) {
    const float* own = &more[first];
    spreads.push_back(describe(own, heads(), labels.damped, fit_intercept_, centres));
    for (Index i = 0; i < n; ++i) top[i] = own[i], likeliest[i] = heads() == 1 && own[i] >= 0;
    for (Index h = 1; h < heads(); ++h) {
      for (Index i = 0; i < n; ++i) {
        likeliest[i] = own[h * n + i] > top[i] ? static_cast<std::int32_t>(h) : likeliest[i];
        top[i] = std::max(top[i], own[h * n + i]);
      }
    }
    double wrong = 0;
    for (Index i = 0; i < n; ++i) wrong += (likeliest[i] != labels.classes[i]) * labels.weights[i];
    errors.push_back(wrong / worth);
  }
  scores_.insert(scores_.end(), more.begin(), more.end());
  likelihood_.emplace(scores_.data(), count(), labels.view(labels.weights), n, how_.threads);
}

Blend Judge::even(double steepness, const Vector& allowed) const {
  Blend blend{Vector(count()), Vector(heads()), {}};
  double used = 0;
  for (Index c = 0; c < count(); ++c) {
    if (spreads[c] == 0 || (c < size_of(allowed) && allowed[c] == 0)) continue;
    blend.slopes[c] = 1 / spreads[c], used += 1;
    for (Index h = 0; h < heads(); ++h)
      blend.offsets[h] -= blend.slopes[c] * centres[c * heads() + h];
  }
  blend.scale(steepness / std::max(used, 1.0));
  return blend;
}

Blend Judge::only(Index candidate) const {
  Blend blend{Vector(count()), Vector(heads()), {}};
  blend.slopes[candidate] = 1;
  return blend;
}

// A quasi-Newton descent can stall on what it has learnt of the curvature elsewhere. So it starts
// afresh from where it stopped, until that gains nothing.
Blend Judge::fit(Blend blend, const Vector& counts) const {
  Index rounds = Index(kTuning.blend_rounds);
  for (double before = HUGE_VAL; rounds > 0; before = blend.loss) {
    Objective objective(*this, blend, counts);
    std::vector<Vector> point{Vector(objective.size())};
    const auto evaluate = [&](const Indices&, std::vector<Vector>& trial) {
      if (how_.poll) how_.poll();
      --rounds;
      return Vector{objective.evaluate(trial[0])};
    };
    const MinimiserOptions options{20, kTuning.blend_tolerance, std::sqrt(worth)};
    const double loss = minimise(point, options, rounds, evaluate)[0];
    blend = objective.read(point[0]), blend.loss = loss;
    if (!(before - loss > 10 * kTuning.blend_tolerance)) break;
  }
  return blend;
}

double Judge::temperature(const Blend& blend, const Noise& noise, double first) const {
  // With the offsets inside the one score, they are scaled with it.
  Judge alone(labels, 1, false, how_);
  alone.labels = labels, alone.worth = worth, alone.totals = totals;
  alone.add(logits(blend));
  alone.spreads[0] = steepness(blend);
  if (alone.spreads[0] == 0) return 1;
  return alone.fit({{first}, Vector(heads()), noise}, {}).slopes[0];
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
  return describe(logits(blend).data(), heads(), labels.damped, fit_intercept_, unused);
}

}  // namespace halfspaces::fitting
