#include "fit/blend/judge.hpp"

#include <cmath>
#include <numeric>

namespace halfspaces::fitting {
namespace {

// Uneven weights are flattened until they have this effective sample size, or a few rows would
// decide.
constexpr double kLeastEffectiveRows = 200;
// Of the prior on each class's offset; see offset_precision_of.
constexpr double kOffsetPrecision = 2;
constexpr double kOffsetPrecisionPerClass = 0.2;

double effective_rows(const std::vector<float>& weights) {
  double sum = 0;
  double squares = 0;
  for (double weight : weights) {
    sum += weight;
    squares += weight * weight;
  }
  return sum * sum / squares;
}

// Draws the weights towards their class's geometric mean, while a few rows would decide alone.
void flatten(LabelStore& labels) {
  const double enough = std::min(kLeastEffectiveRows, labels.size() / 15.0);
  for (int round = 0; round < 3 && effective_rows(labels.weights) < enough; ++round) {
    Vector logs(labels.n_classes);
    Vector counts(labels.n_classes);
    for (Index i = 0; i < labels.size(); ++i) {
      logs[labels.classes[i]] += std::log(labels.weights[i]);
      ++counts[labels.classes[i]];
    }
    for (Index i = 0; i < labels.size(); ++i) {
      const double mean = std::exp(logs[labels.classes[i]] / counts[labels.classes[i]]);
      const float factor = static_cast<float>(std::sqrt(mean / labels.weights[i]));
      labels.weights[i] *= factor;
      labels.damped[i] *= factor;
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
  double variance = 0;
  double size = 0;
  for (Index h = 0; h < heads; ++h, scores += weights.size()) {
    double total = 0;
    double first = 0;
    double second = 0;
    for (Index i = 0; i < size_of(weights); ++i) {
      const double weighted = weights[i] * double{scores[i]};
      total += weights[i];
      first += weighted;
      second += weighted * scores[i];
    }
    centres.push_back(centred ? first / total : 0);
    size += second / total;
    variance += second / total - centres.back() * centres.back();
  }
  if (variance < 1e-3 * size + 1e-20) return 0;
  return std::sqrt(heads == 1 ? variance : 2 * variance / (heads - 1));
}

}  // namespace

BlendView Blend::view() const {
  const float* matrix = noise.matrix.empty() ? nullptr : noise.matrix.data();
  return {slopes.data(), offsets.data(), static_cast<float>(noise.rate), matrix};
}

void Blend::scale(double factor) {
  for (double& slope : slopes) slope *= factor;
  for (double& offset : offsets) offset *= factor;
}

void Blend::add(const Blend& other, double factor) {
  for (Index c = 0; c < size_of(other.slopes); ++c) slopes[c] += factor * other.slopes[c];
  for (Index h = 0; h < size_of(offsets); ++h) offsets[h] += factor * other.offsets[h];
}

Judge::Judge(LabelStore held_out, const JudgeOptions& options, const Execution& how)
    : labels(std::move(held_out)),
      totals(labels.n_classes),
      fit_intercept(options.free_offsets),
      offset_precision(offset_precision_of(labels.n_classes, options.judged_share)),
      n_weights(options.n_weights),
      how_(how) {
  for (float& weight : labels.weights) weight = std::max(weight, 1e-30f);
  flatten(labels);
  effective_size = options.independence * effective_rows(labels.weights);
  const double factor =
      effective_size / std::accumulate(labels.weights.begin(), labels.weights.end(), 0.0);
  for (Index i = 0; i < labels.size(); ++i) {
    labels.weights[i] = static_cast<float>(labels.weights[i] * factor);
    totals[labels.classes[i]] += labels.weights[i];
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
    errors.push_back(wrong / effective_size);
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

Lead Judge::lead(const std::vector<bool>& is_right, const std::vector<bool>& base) const {
  double gain = 0;
  double disputed = 0;
  for (Index i = 0; i < labels.size(); ++i) {
    if (is_right[i] == base[i]) continue;
    gain += is_right[i] ? labels.weights[i] : -labels.weights[i];
    disputed += labels.weights[i];
  }
  return {gain, std::sqrt(disputed + 1)};
}

Misfit Judge::misfit(const Blend& blend) const {
  Misfit out;
  Vector by_slopes(count());
  Vector by_entries(blend.noise.matrix.size());
  double by_rate = 0;
  // The derivative in a class's offset is its expected weight less that of its labels.
  Vector excess(heads());
  likelihood().add(blend.view(),
                   {&out.loss, by_slopes.data(), excess.data(), &by_rate, by_entries.data()});
  for (Index k = 0; k < labels.n_classes; ++k) {
    out.shift = std::max(out.shift, std::fabs(excess[heads() == 1 ? 0 : k]) / (totals[k] + 1));
  }
  return out;
}

const BlendLikelihood& Judge::likelihood() const {
  if (!likelihood_) {
    likelihood_.emplace(scores_.data(), count(), labels.view(labels.weights), labels.size(),
                        how_.threads);
  }
  return *likelihood_;
}

Blend Judge::constant() const {
  Blend blend{Vector(count()), Vector(heads()), {}};
  const auto log_total = [&](Index k) { return std::log(totals[k] + 1); };
  double base = heads() == 1 ? log_total(0) : 0;
  for (Index k = 0; heads() > 1 && k < heads(); ++k) base += log_total(k) / heads();
  for (Index h = 0; fit_intercept && h < heads(); ++h) {
    blend.offsets[h] = log_total(h + (heads() == 1)) - base;
  }
  return blend;
}

Blend Judge::even(double steepness, const Vector& allowed, const Blend* like) const {
  Blend blend{Vector(count()), like ? like->offsets : constant().offsets, {}};
  double used = 0;
  for (Index c = 0; c < count(); ++c) {
    blend.slopes[c] = spreads[c] > 0 && (c >= size_of(allowed) || allowed[c] > 0);
    used += blend.slopes[c];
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

Judge Judge::of_multiples(const Blend& blend) const {
  JudgeOptions no_offsets;
  no_offsets.free_offsets = false;
  no_offsets.n_weights = n_weights;
  Judge alone(labels, no_offsets, how_);
  // The constructor has scaled the weights again, which must not count.
  alone.labels = labels;
  alone.effective_size = effective_size;
  alone.totals = totals;
  alone.add(logits(blend));
  alone.spreads[0] = steepness(blend);
  return alone;
}

std::vector<float> Judge::logits(const Blend& blend) const {
  const Index n = labels.size();
  const Index size = heads() * n;
  std::vector<float> sums(size);
  for (Index h = 0; h < heads(); ++h) {
    std::fill_n(&sums[h * n], n, static_cast<float>(blend.offsets[h]));
  }
  for (Index c = 0; c < size_of(blend.slopes); ++c) {
    const float slope = static_cast<float>(blend.slopes[c]);
    const float* own = &scores_[c * size];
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
