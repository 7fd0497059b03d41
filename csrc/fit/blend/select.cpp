#include "fit/blend/select.hpp"

#include <cmath>
#include <numeric>

#include "fit/tuning.hpp"

namespace halfspaces::fitting {
namespace {

// (1 - share) a + share b, in the noise too.
Noise between(const Noise& a, const Noise& b, double share, Index n_classes) {
  if (share == 0) return a;
  if (a.matrix.empty() && b.matrix.empty()) return {a.rate + share * (b.rate - a.rate), {}};
  Noise mean{0, dense_matrix(a, n_classes)};
  const std::vector<float> other = dense_matrix(b, n_classes);
  for (Index at = 0; at < size_of(other); ++at) {
    mean.matrix[at] += static_cast<float>(share) * (other[at] - mean.matrix[at]);
  }
  return mean;
}

Blend between(Blend a, const Blend& b, double share, Index n_classes) {
  a.scale(1 - share), a.add(b, share);
  a.noise = between(a.noise, b.noise, share, n_classes);
  return a;
}

// A start from an earlier blend, half of whose weight is spread over the allowed candidates.
Blend resumed(const Judge& judge, const Blend& earlier, const Vector& allowed) {
  Blend start = earlier;
  start.slopes.resize(judge.count());
  start = between(start, judge.even(judge.steepness(earlier), allowed, &earlier), 0.5,
                  judge.labels.n_classes);
  for (Index c = 0; c < size_of(allowed); ++c) start.slopes[c] *= allowed[c];
  start.noise = earlier.noise;
  return start;
}

// To save time, a candidate that has next to no share is not tried again.
Vector worth_trying(const Judge& judge, const Selected& earlier) {
  Vector allowed(earlier.clean.slopes.size());
  for (const Blend* blend : {&earlier.clean, &earlier.noisy}) {
    const double least = kTuning.least_share * judge.steepness(*blend);
    for (Index c = 0; c < size_of(allowed); ++c) {
      if (blend->slopes[c] * judge.spreads[c] > least) allowed[c] = 1;
    }
  }
  return allowed;
}

// Each contains the blend before it, so a worse fit is only a false minimum, and is passed over.
void fit_noisy_blends(const Judge& judge, const Selected* earlier, const Vector& allowed,
                      Selected& out) {
  const Index k = judge.labels.n_classes;
  const bool had_rate = earlier && earlier->uniform.noise.rate > 0;
  Blend start = earlier ? resumed(judge, earlier->uniform, allowed)
                        : judge.even(2 * kTuning.start_steepness, allowed);
  if (!had_rate) start.noise.rate = earlier ? kTuning.start_rate / judge.worth : kTuning.start_rate;
  Blend found = judge.fit(start, {kTuning.right_labels});
  out.uniform = out.full = found.loss < out.clean.loss ? found : out.clean;
  if (k > kTuning.matrix_classes) return;

  // The matrix's prior has as many labels for each class as the rate's, and is centred on that
  // rate.
  const double rate = out.uniform.noise.rate;
  Vector counts;
  for (float chance : dense_matrix({rate, {}}, k)) {
    counts.push_back(kTuning.right_labels * chance + kTuning.wrong_labels);
  }
  const bool had_matrix = earlier && !earlier->full.noise.matrix.empty();
  start = had_matrix && !had_rate ? resumed(judge, earlier->full, allowed) : out.uniform;
  start.noise = had_matrix ? earlier->full.noise
                           : Noise{0, dense_matrix({std::max(rate, kTuning.start_rate), {}}, k)};
  found = judge.fit(start, counts);
  found.loss -= kTuning.right_labels * std::log1p(-rate);
  if (found.loss < out.uniform.loss) out.full = found;
}

// The share of each class's labels that are wrong.
Vector wrong_shares(const Noise& noise, Index n_classes) {
  Vector shares(n_classes, noise.rate * (1 - 1.0 / n_classes));
  for (Index i = 0; !noise.matrix.empty() && i < n_classes; ++i) {
    shares[i] = std::max(1.0 - noise.matrix[i * (n_classes + 1)], 0.0);
  }
  return shares;
}

// Rises smoothly from 0 to 1, and is 1/2 where x is `middle`.
double ramp(double x, double middle) { return x * x / (x * x + middle * middle); }

// Blends differ in steepness, which must not count in a mean of their directions.
Blend standardised(const Judge& judge, Blend blend) {
  const double spread = judge.spread(blend);
  blend.scale(spread > 0 ? 1 / spread : 0);
  return blend;
}

}  // namespace

std::vector<float> dense_matrix(const Noise& noise, Index n_classes) {
  if (!noise.matrix.empty()) return noise.matrix;
  std::vector<float> matrix(n_classes * n_classes, static_cast<float>(noise.rate / n_classes));
  for (Index i = 0; i < n_classes; ++i)
    matrix[i * n_classes + i] += static_cast<float>(1 - noise.rate);
  return matrix;
}

Blend Selected::likeliest() const {
  return between(clean, noisy, noise_weight, std::max<Index>(size_of(clean.offsets), 2));
}

Selected select(const Judge& judge, const SelectOptions& options) {
  const Index k = judge.labels.n_classes;
  const Selected* earlier = options.earlier;
  const Vector allowed = earlier ? worth_trying(judge, *earlier) : options.allowed;
  Selected out;
  out.clean = judge.fit(earlier ? resumed(judge, earlier->clean, allowed)
                                : judge.even(kTuning.start_steepness, allowed),
                        {});
  out.blend = out.uniform = out.full = out.noisy = out.clean;
  // Soft targets have had their noise taken out.
  if (!options.allow_noise || !judge.labels.soft.empty()) return out;

  fit_noisy_blends(judge, earlier, allowed, out);
  const double gain = out.clean.loss - out.full.loss, spread = judge.spread(out.clean);
  if (gain == 0 || spread == 0) return out;
  if (earlier) out.gain_of_a_curve = earlier->gain_of_a_curve;
  if (!out.gain_of_a_curve && options.gain_of_a_curve)
    out.gain_of_a_curve = options.gain_of_a_curve(out.clean);
  const double unexplained = std::max(1 - out.gain_of_a_curve.value_or(0) / gain, 0.0);
  const double u = out.clean.loss - out.uniform.loss, m = (gain - u) / (k - 1);
  const double g = unexplained * (u + m), c = out.noise_weight = g / (g + kTuning.noise_gain);
  out.noisy = between(out.uniform, out.full, m / (m + 1), k);
  if (c == 0 || !options.is_last) return out;

  const Vector wrong = wrong_shares(out.noisy.noise, k);
  Blend direction = standardised(judge, out.noisy);
  if (options.sigmoid >= 0) {
    const Blend sigmoid = standardised(judge, judge.only(options.sigmoid));
    Blend apart = direction;
    apart.add(sigmoid, -1);
    // Halfspaces at an angle differ on angle / pi of the rows, and wrong labels can account for
    // no more than twice their own share.
    const double rate =
        std::inner_product(wrong.begin(), wrong.end(), judge.totals.begin(), 0.0) / judge.worth;
    const double angle = std::min(judge.spread(apart), 2 * M_PI * rate);
    direction = between(direction, sigmoid, ramp(angle, kTuning.tilt) / 2, k);
  }
  direction.scale(spread);
  out.blend = between(out.clean, direction, c, k);

  const auto [cautious, sure] = judge.temperatures(out.blend, out.noisy.noise);
  const double evenness = k * *std::min_element(wrong.begin(), wrong.end()) /
                          std::accumulate(wrong.begin(), wrong.end(), 1e-9);
  const double s = evenness * evenness * ramp(unexplained * gain, kTuning.sure_gain);
  out.blend.scale(cautious * std::pow(sure / cautious, s));
  out.blend.noise = between({}, out.noisy.noise, ramp(g, kTuning.noise_gain), k);
  return out;
}

}  // namespace halfspaces::fitting
