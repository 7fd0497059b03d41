#include "fit/calibrate.hpp"

#include "fit/source/rows.hpp"

namespace halfspaces::fitting {

Calibration calibrate(const Features& scores, const FitTargets& targets, const FitOptions& options,
                      const Execution& how) {
  scores.checked(how);
  LocalRows all(Table(scores, targets, {}), how);
  const Census census = take_census(all, {});
  if (census.n_classes() != targets.n_classes || scores.cols() != census.heads()) {
    throw Error(Errc::invalid_argument, "the scores do not match the classes");
  }
  // Of many rows a part is enough. A rare class gets more than its share of it.
  const double enough = 2 * judging_rows(census.n_classes());
  Vector shares;
  for (double count : census.counts) {
    shares.push_back(enough / std::min<double>(census.rows, 2 * count * census.n_classes()));
  }
  const Sample sample(all.sample(shares, 0), census, 0, how);
  std::vector<float> by_head(census.heads() * sample.size());
  scores.each_row(selection_of(sample.rows), [&](Index i, const auto* row) {
    for (Index h = 0; h < census.heads(); ++h) {
      by_head[h * sample.size() + i] = static_cast<float>(row[h]);
    }
  });
  Judge judge(sample.labels, {}, how);
  judge.add(by_head);
  const NoiseBelief belief = read_belief(options, census.weighting, false);
  const Blend calibrated = calibrated_blend(judge, belief, {}, nullptr);
  return {calibrated, noisy_blends(judge, belief, calibrated, {}, nullptr)};
}

}  // namespace halfspaces::fitting
