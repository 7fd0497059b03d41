#include "fit/train/pruned.hpp"

#include <cmath>

namespace halfspaces::fitting {
namespace {

// Fewer columns cannot show the size of an idle weight, and add little noise.
constexpr Index kFewestPrunedColumns = 32;
// Pruning is tried only if some weight is this multiple of the largest that chance would give.
constexpr double kStandingOut = 1.2;
// The standard deviation of a normal variable, over the median of its size.
constexpr double kDeviationPerMedian = 1.4826;

// About the largest of a model's weights if all are noise: the universal threshold of Donoho and
// Johnstone, with the deviation that this head's median implies.
double size_by_chance(const Weights& models, const Indices& columns, Index copy, Index head) {
  std::vector<float> sizes;
  for (Index j : columns) sizes.push_back(std::fabs(models.at(j, copy, head)));
  const auto median = sizes.begin() + size_of(sizes) / 2;
  std::nth_element(sizes.begin(), median, sizes.end());
  return kDeviationPerMedian * *median * std::sqrt(2 * std::log(size_of(sizes) * models.heads));
}

// Rises steeply from 0 to 1 around a ratio of 1. A hard cut would let one row swing the model.
double kept_share(double ratio) {
  const double fourth_power = ratio * ratio * ratio * ratio;
  return 1 - 1 / (1 + fourth_power * fourth_power);
}

// Returns whether any of that copy's weights stands out.
bool prune(Weights& models, const Indices& columns, Index copy) {
  bool stands_out = false;
  for (Index head = 0; head < models.heads; ++head) {
    const double cut = size_by_chance(models, columns, copy, head);
    if (cut == 0) continue;
    for (Index j : columns) {
      float& weight = models.at(j, copy, head);
      const double ratio = std::fabs(weight) / cut;
      stands_out |= ratio > kStandingOut;
      weight *= static_cast<float>(kept_share(ratio));
    }
  }
  return stands_out;
}

}  // namespace

std::optional<CandidateGroup> pruned(const Weights& regression, const Whitener& whitener) {
  // A pruned model would leave the span of the rows, in which such a fit runs.
  if (whitener.is_sparse || whitener.rotation.span) return {};
  Indices varying;
  for (Index j = 0; j < whitener.filled(); ++j) {
    if (whitener.factor[j] > 0) varying.push_back(j);
  }
  if (size_of(varying) < kFewestPrunedColumns) return {};
  Weights models = whitener.rotation.before(regression);
  const Index last = models.count - 1;  // It has seen the most rows.
  if (!prune(models, varying, last)) return {};
  for (Index copy = 0; copy < last; ++copy) prune(models, varying, copy);
  return CandidateGroup{{{"pruned", NAN, 1}}, whitener.rotation.after(models)};
}

}  // namespace halfspaces::fitting
