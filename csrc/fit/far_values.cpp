#include "fit/far_values.hpp"

#include <cmath>
#include <map>

#include "fit/search.hpp"
#include "fit/train/means.hpp"

namespace halfspaces::fitting {
namespace {

// In nats on the judging rows: a smaller difference between two fits may be chance.
constexpr double kClearGain = 4;
// Codes are reported if taking them as missing would also gain this many nats a row.
constexpr double kCostlyNats = 0.005;
// Of the columns that hold one, those are named whose weight is this share of the largest.
constexpr double kNamedShare = 0.25;

// A quick logistic regression on the sample.
struct Trial {
  Trial(const Prepared& prepared, Whitener whitener, FarEntries judged)
      : training(prepared, std::move(whitener), Reach::sample), pool(training, judged) {
    pool.add(class_means(training));
    blend = calibrated_blend(pool.judge(), training.belief, {}, nullptr);
    blend = add_ridge_regressions(training, pool, blend, true);
  }
  double loss() const { return pool.judge().loss(blend); }

  Training training;
  CandidatePool pool;
  Blend blend;
};

// From how often each of a column's far values occurs. A code repeats, and a long tail does not.
std::optional<double> code_among(const std::map<double, Index>& counts) {
  const auto rarer = [](const auto& a, const auto& b) { return a.second < b.second; };
  const auto [value, count] = *std::max_element(counts.begin(), counts.end(), rarer);
  if (count < std::max<Index>(size_of(counts), 2)) return {};
  return value;
}

// For a model that takes far values as missing: that value in each column that it relies on.
std::vector<CostlyCode> codes_that_matter(const Trial& replaced) {
  const Whitener& by = replaced.training.whitener();
  const Weights weights = by.rotation.before(replaced.pool.final_model(replaced.blend));
  std::map<Index, std::map<double, Index>> counts;
  for (const FarEntry& entry : replaced.pool.far_entries()) ++counts[entry.place][entry.value];
  std::multimap<double, std::optional<CostlyCode>, std::greater<>> by_weight;
  for (const auto& [place, values] : counts) {
    double squares = 0;
    for (Index h = 0; h < weights.heads; ++h) squares += std::pow(weights.at(place, 0, h), 2);
    std::optional<CostlyCode> code;
    if (const std::optional<double> value = code_among(values)) code = {by.column(place), *value};
    by_weight.emplace(std::sqrt(squares), code);
  }
  std::vector<CostlyCode> codes;
  for (const auto& [weight, code] : by_weight) {
    if (code && weight >= kNamedShare * by_weight.begin()->first) codes.push_back(*code);
  }
  return codes;
}

}  // namespace

Scaling choose_scaling(const Prepared& prepared) {
  Scaling out{whiten(prepared, FarValues::taken_in), {}};
  if (out.whitener.far_places.empty()) return out;
  const double plain_loss = Trial(prepared, out.whitener, FarEntries::as_they_are).loss();

  // The model that the caller would get by replacing the far values.
  Trial replaced(prepared, whiten(prepared, FarValues::left_out), FarEntries::missing);
  if (prepared.options.out_of_fold && replaced.loss() < plain_loss - kClearGain) {
    // An audit ships no model, so it can take them as missing itself.
    return {replaced.training.whitener(), {}, FarEntries::missing};
  }
  // The same model, on rows that still hold them.
  CandidatePool unreplaced(replaced.training, FarEntries::as_they_are);
  unreplaced.add({{{"logistic", NAN, 0}}, replaced.pool.blended(replaced.blend)});
  Blend same = unreplaced.judge().only(0);
  same.noise = replaced.blend.noise;
  const double unreplaced_loss = unreplaced.judge().loss(same);

  if (unreplaced_loss < plain_loss - kClearGain) out.whitener = replaced.training.whitener();
  const double cost = std::min(plain_loss, unreplaced_loss) - replaced.loss();
  if (cost > kClearGain + kCostlyNats * unreplaced.judge().effective_size) {
    out.costly_codes = codes_that_matter(replaced);
  }
  return out;
}

}  // namespace halfspaces::fitting
