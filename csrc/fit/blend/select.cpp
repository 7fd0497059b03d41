#include "fit/blend/select.hpp"

#include <cmath>
#include <numeric>
#include <utility>

#include "fit/blend/fit_blend.hpp"

namespace halfspaces::fitting {
namespace {

// In nats: the gain in likelihood at which noise is believed half way.
constexpr double kNoiseGain = 4;
// In radians. A sigmoid candidate nearer than this to the noisy blend only adds its own bias.
constexpr double kTilt = 0.15;
// In nats on all judging rows. The priors cost a blend about this much beside one candidate.
constexpr double kClearLead = 1;
// A blend is fitted to the judging rows, so by chance it can lead a model that is right by this
// many nats, and one more for each offset.
constexpr double kChanceLag = 5;
// To save time, a candidate with a smaller share of one blend is left out of the next.
constexpr double kLeastShare = 0.02;
// Up to this many classes get a noise matrix, which has their square of entries.
constexpr Index kMatrixClasses = 64;

// The way from the calibrated blend to the noisy one is tried in so many steps.
constexpr Index kSteps = 8;
// A step gains accuracy and spoils the probabilities. One point of accuracy pays for at most this
// much log-loss, in nats a row. The price grows as the fourth power, so no gain pays for much more.
constexpr double kMostFairLoss = 0.1;
// On the way to a noisy blend it pays only for this much, plus what the noise explains. A curved
// boundary looks a little like noise, and must not get the allowance of an adversary.
constexpr double kLeastFairLoss = 0.01;
// A shift of a class's mean probability costs up to one point. One of this size costs half a point.
constexpr double kFairShift = 0.085;
// To double a class's mean probability takes a lead of so many standard errors besides.
constexpr double kSureErrors = 3;
// Steps count about equally if their merits differ by so many rows plus standard errors. Otherwise
// one more training row could swing the choice.
constexpr double kBlurRows = 2;
constexpr double kBlurErrors = 0.1;
constexpr double kPoint = 0.01;
// Wrong labels alone can give a halfspace a lead over the largest class, as large as their share.
// A lead of this share of the rows is half believed to be more than that.
constexpr double kPlantedLead = 0.125;
// In nats: a noise matrix that gains this much over one rate is half believed to differ from it.
// Otherwise a rare class under random flips would be doubted as a halfspace of wrong labels.
constexpr double kUnevenGain = 2;
// In standard errors: noise whose boundary predicts the labels this much worse is half reported.
constexpr double kClearlyWorse = 2;
// A regression that leads the blend by this many standard errors, net of its price, gets half of
// the model. Its odds grow by the factor e with each further kRegressionBlur.
constexpr double kRegressionLead = 0.75;
constexpr double kRegressionBlur = 0.67;

// Rises smoothly from 0 to 1, and is 1/2 where x is `middle`.
double ramp(double x, double middle) { return x * x / (x * x + middle * middle); }
double steep_ramp(double x, double middle) { return ramp(x * x, middle * middle); }

// A start from an earlier blend, half of whose weight is spread over the allowed candidates.
Blend resumed(const Judge& judge, const Blend& earlier, const Vector& allowed) {
  Blend start = earlier;
  start.slopes.resize(judge.count());
  start = between(start, judge.even(judge.steepness(earlier), allowed, &earlier), 0.5);
  for (Index c = 0; c < size_of(allowed); ++c) start.slopes[c] *= allowed[c];
  start.noise = earlier.noise;
  return start;
}

// 1 for each candidate that has a share of any of these blends, or is newer than the first of them.
Vector in_use(const Judge& judge, std::initializer_list<const Blend*> blends) {
  Vector allowed((*blends.begin())->slopes.size());
  for (const Blend* blend : blends) {
    const double least = kLeastShare * judge.steepness(*blend);
    for (Index c = 0; c < size_of(allowed); ++c) {
      if (blend->slopes[c] * judge.spreads[c] > least) allowed[c] = 1;
    }
  }
  return allowed;
}

// The share of all labels that the noise makes wrong.
double wrong_share(const Judge& judge, const Noise& noise) {
  const Index classes = judge.labels.n_classes;
  if (noise.matrix.empty()) return noise.rate * (1 - 1.0 / classes);
  double wrong = 0;
  for (Index i = 0; i < classes; ++i) {
    wrong += judge.totals[i] * std::max(1.0 - noise.matrix[i * (classes + 1)], 0.0);
  }
  return wrong / judge.effective_size;
}

// Blends differ in steepness, which must not count in a mean of their directions.
Blend with_spread(const Judge& judge, Blend blend, double wanted) {
  const double spread = judge.spread(blend);
  blend.scale(spread > 0 ? wanted / spread : 0);
  return blend;
}

// An adversary's labels tilt the noisy blend and not the sigmoid candidate, so the share of that
// candidate grows with the angle between them.
Blend noisy_direction(const Judge& judge, const Blend& noisy, std::optional<Index> guide) {
  const Blend direction = with_spread(judge, noisy, 1);
  if (!guide) return direction;
  const Blend other = with_spread(judge, judge.only(*guide), 1);
  Blend apart = direction;
  apart.add(other, -1);
  // Halfspaces at an angle differ on angle / pi of the rows, and wrong labels can account for no
  // more than twice their own share.
  const double angle = std::min(judge.spread(apart), 2 * M_PI * wrong_share(judge, noisy.noise));
  return between(direction, other, ramp(angle, kTilt) / 2);
}

// The blend at the temperature that suits the labels as they are given.
Blend tempered(const Judge& judge, Blend blend) {
  blend.noise = {};
  blend.scale(best_temperature(judge, blend));
  return blend;
}

// In rows that a blend would have to label rightly to make up for them: what it adds to the
// log-loss, and how it shifts the classes' mean probabilities. The larger a shift, the surer its
// lead must be.
struct Price {
  double of_loss;
  double of_shift;
};

Price price_of(const Judge& judge, const Blend& blend, double calibrated_loss, const Lead& lead,
               double fair_loss) {
  const Misfit misfit = judge.misfit(blend);
  const double loss = std::max(misfit.loss - calibrated_loss, 0.0) / judge.effective_size;
  const double point = kPoint * judge.effective_size;
  const double doubt = kSureErrors * lead.error * std::min(misfit.shift * misfit.shift, 1.0);
  return {point * std::pow(loss / fair_loss, 4),
          (point + doubt) * steep_ramp(misfit.shift, kFairShift)};
}

struct Departure {
  double share;  // Of the way from the calibrated blend to the other.
  Lead lead;     // These two are those of the whole way.
  Price price;
};

// Each step's merit is its lead less its price. The share is a mean over the steps, weighted by the
// exponential of their merits, so that it changes smoothly with the rows.
Departure earned_departure(const Judge& judge, const Blend& calibrated, const Blend& other,
                           double fair_loss) {
  const std::vector<bool> base = judge.rightly_labelled(calibrated);
  const double calibrated_loss = judge.loss(calibrated);
  Vector merits{0};
  Departure out{};
  for (Index step = 1; step <= kSteps; ++step) {
    const Blend tried = between(calibrated, other, double(step) / kSteps);
    out.lead = judge.lead(judge.rightly_labelled(tried), base);
    out.price = price_of(judge, tried, calibrated_loss, out.lead, fair_loss);
    merits.push_back(out.lead.gain - out.price.of_loss - out.price.of_shift);
  }
  const double best = *std::max_element(merits.begin(), merits.end());
  const double blur = kBlurRows + kBlurErrors * out.lead.error;
  double total = 0;
  double mean = 0;
  for (Index step = 0; step <= kSteps; ++step) {
    const double weight = std::exp((merits[step] - best) / blur);
    total += weight;
    mean += weight * step / kSteps;
  }
  out.share = mean / total;
  return out;
}

// A start near the candidate with the fewest errors, if that clearly labels more rows rightly than
// the calibrated blend. Noise may explain why, by a minimum that no start near that blend reaches.
std::optional<Blend> most_accurate_start(const Judge& judge, const Blend& calibrated) {
  const Index best =
      std::min_element(judge.errors.begin(), judge.errors.end()) - judge.errors.begin();
  if (judge.own_slopes[best] == 0 || judge.spreads[best] == 0) return {};
  Blend alone = judge.only(best);
  alone.scale(judge.own_slopes[best]);
  const Lead lead = judge.lead(judge.rightly_labelled(alone), judge.rightly_labelled(calibrated));
  if (lead.gain < lead.error) return {};
  return between(alone, judge.even(judge.steepness(alone), {}, &alone), 0.5);
}

// From 0 to 1. Wrong labels that gather at one edge of the rows form a halfspace of their own, and
// the noisy blend may have found that one, and put the right labels down to noise. The signs are
// that the noise tells more of the labels than the calibrated blend does, that it is uneven between
// the classes, and that the boundary barely beats the largest class.
double doubt_of_planting(const Judge& judge, const Blend& calibrated, const NoisyBlends& noisy,
                         const Blend& boundary) {
  const Blend constant = judge.constant();
  const double signal = std::max(judge.loss(constant) - judge.loss(calibrated), 0.0);
  const Lead lead = judge.lead(judge.rightly_labelled(boundary), judge.rightly_labelled(constant));
  const double lead_share = std::max(lead.gain, 0.0) / judge.effective_size;
  return steep_ramp(noisy.gain, signal) *
         steep_ramp(noisy.uniform.loss - noisy.full.loss, kUnevenGain) *
         (1 - steep_ramp(lead_share * lead_share, kPlantedLead * kPlantedLead));
}

double evidence_weight(double gain) { return gain / (gain + kNoiseGain); }

}  // namespace

Blend between(Blend a, const Blend& b, double share) {
  a.scale(1 - share);
  a.add(b, share);
  a.noise = between(a.noise, b.noise, share, std::max<Index>(size_of(a.offsets), 2));
  return a;
}

Blend calibrated_blend(const Judge& judge, const NoiseBelief& belief, const Vector& allowed,
                       const Blend* earlier) {
  Blend start = earlier ? resumed(judge, *earlier, in_use(judge, {earlier}))
                        : judge.even(kStartSteepness, allowed);
  if (!earlier) start.noise = belief.noise;
  Blend best = fit_blend(judge, start, belief.counts);

  // The priors, or a false minimum, can leave a blend behind what it contains.
  double least = judge.loss(best);
  const auto consider = [&](const Blend& rival) {
    if (!(judge.loss(rival) < least - kClearLead)) return;
    const Blend refitted = fit_blend(judge, rival, belief.counts);
    const double loss = judge.loss(refitted);
    if (!(loss < least)) return;
    best = refitted;
    least = loss;
  };
  const Index first_new = earlier ? size_of(earlier->slopes) : 0;
  for (Index c = judge.count() - 1; c >= first_new; --c) {
    const bool is_allowed = c >= size_of(allowed) || allowed[c] > 0;
    if (!is_allowed || judge.spreads[c] == 0 || judge.own_slopes[c] == 0) continue;
    Blend alone = judge.only(c);
    alone.scale(judge.own_slopes[c]);
    alone.noise = best.noise;
    consider(alone);
  }
  return best;
}

double NoisyBlends::weight() const { return evidence_weight(gain); }

// Each contains the blend before it, so a worse fit is only a false minimum, and is passed over.
NoisyBlends noisy_blends(const Judge& judge, const NoiseBelief& belief, const Blend& calibrated,
                         const Vector& allowed_first, const NoisyBlends* earlier) {
  NoisyBlends out{calibrated, calibrated, calibrated};
  if (belief.kind == NoiseBelief::stated || judge.spread(calibrated) == 0) return out;
  const Index classes = judge.labels.n_classes;
  const Vector allowed =
      earlier ? in_use(judge, {&earlier->preferred, &calibrated}) : allowed_first;
  const bool had_rate = earlier && earlier->uniform.noise.rate > 0;
  Blend start = earlier ? resumed(judge, earlier->uniform, allowed)
                        : judge.even(2 * kStartSteepness, allowed);
  if (!had_rate) start.noise.rate = earlier ? kStartRate / judge.effective_size : kStartRate;
  Blend found = fit_blend(judge, start, {kRightLabels});
  if (found.loss < calibrated.loss) out.uniform = found;
  out.full = out.uniform;

  if (classes <= kMatrixClasses && judge.labels.soft.empty()) {
    // The matrix's prior has as many labels for each class as the rate's, and is centred on that.
    const double rate = out.uniform.noise.rate;
    Vector counts;
    for (float chance : dense_matrix({rate, {}}, classes)) {
      counts.push_back(kRightLabels * chance + kWrongLabels);
    }
    const bool had_matrix = earlier && !earlier->full.noise.matrix.empty();
    // The calibrated blend has dropped the candidates that only noise can justify, so it is no
    // start.
    start = had_matrix && !had_rate ? resumed(judge, earlier->full, allowed)
            : rate > 0              ? out.uniform
                                    : resumed(judge, calibrated, allowed);
    start.noise = had_matrix ? earlier->full.noise
                             : Noise{0, dense_matrix({std::max(rate, kStartRate), {}}, classes)};
    found = fit_blend(judge, start, counts);
    const bool has_gained = found.loss < calibrated.loss - kNoiseGain;
    if (std::optional<Blend> other =
            has_gained ? std::nullopt : most_accurate_start(judge, calibrated)) {
      other->noise = {0, dense_matrix({kStartRate, {}}, classes)};
      const Blend again = fit_blend(judge, *other, counts);
      if (again.loss < found.loss) found = again;
    }
    found.loss -= kRightLabels * std::log1p(-rate);
    if (found.loss < out.uniform.loss) out.full = found;
  }
  const double matrix_gain = (out.uniform.loss - out.full.loss) / (classes - 1);
  out.gain = calibrated.loss - out.uniform.loss + matrix_gain;
  out.matrix_share = matrix_gain / (matrix_gain + 1);
  out.preferred = between(out.uniform, out.full, out.matrix_share);
  return out;
}

void defer_to_regression(const Judge& judge, Index regression, Blend& model) {
  const Noise reported = std::exchange(model.noise, {});
  const Blend own = tempered(judge, judge.only(regression));
  const Lead lead = judge.lead(judge.rightly_labelled(own), judge.rightly_labelled(model));
  const Price price = price_of(judge, own, judge.loss(model), {}, kMostFairLoss);
  const double merit = (lead.gain - price.of_loss - price.of_shift) / lead.error;
  model = between(model, own, 1 / (1 + std::exp((kRegressionLead - merit) / kRegressionBlur)));
  model.noise = reported;
}

void lean_on_regression(const Judge& judge, const Blend& calibrated, Index regression,
                        double unjudged_share, Choice& choice) {
  Blend own = judge.only(regression);
  own.noise = calibrated.noise;
  const double lag = std::max(judge.loss(own) - judge.loss(calibrated), 0.0);
  const double doubt = ramp(lag, kChanceLag + judge.heads());
  const Noise reported = choice.model.noise;
  choice.model =
      between(choice.model, own, unjudged_share * (1 - doubt) * (1 - choice.noise_weight));
  choice.model.noise = reported;
}

Choice choose(const Judge& judge, const NoiseBelief& belief, const Blend& calibrated,
              const NoisyBlends& noisy, std::optional<Index> guide) {
  if (noisy.gain == 0) return {calibrated, calibrated, 0};
  const Index classes = judge.labels.n_classes;
  Blend direction = noisy_direction(judge, noisy.preferred, guide);
  direction.scale(judge.spread(calibrated));
  const Blend believed = between(calibrated, direction, noisy.weight());
  const Noise noise = between({}, noisy.preferred.noise, ramp(noisy.gain, kNoiseGain), classes);

  Choice out;
  if (belief.kind == NoiseBelief::estimated) {
    out.model = believed;
    out.model.noise = noise;
    // Among many classes a model's own errors also look like noise, so it takes more evidence.
    const double trust = evidence_weight((calibrated.loss - noisy.full.loss) / (classes - 1));
    out.model.scale(std::pow(best_temperature(judge, out.model), trust));
    out.stationary = out.model;
    out.noise_weight = noisy.weight();
    return out;
  }
  const Blend end = tempered(judge, believed);
  const double explained = calibrated.loss - noisy.full.loss;
  const double fair_loss =
      std::min(kLeastFairLoss + explained / judge.effective_size, kMostFairLoss);
  const auto [earned, lead, price] = earned_departure(judge, calibrated, end, fair_loss);
  const double trust = 1 - doubt_of_planting(judge, calibrated, noisy, end);
  const double share = earned * trust;
  out.model = tempered(judge, between(calibrated, end, share));
  // Noise is reported unless its boundary is clearly worse. A matrix is also what a skewed column
  // looks like, so it must gain enough accuracy to justify its shift of the classes.
  const double deficit =
      std::max(noisy.matrix_share * price.of_shift - lead.gain, 0.0) / lead.error;
  out.model.noise = between({}, noise, trust * (1 - steep_ramp(deficit, kClearlyWorse)), classes);
  out.noise_weight = share * noisy.weight();
  out.stationary = between(calibrated, noisy.preferred, out.noise_weight);
  return out;
}

}  // namespace halfspaces::fitting
