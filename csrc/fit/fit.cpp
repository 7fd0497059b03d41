// What is minimised. With p = softmax(scores) the chance of each true class, and T[i][j] the chance
// that class i is labelled j, a row's loss is
//
//   -log sum_i p[i] T[i][label].
//
// With T = I this is the logistic loss. As T tends to uniform it becomes the sigmoid loss
// 1 - p[label], which stops pulling on rows that lie far on the wrong side. Candidates from all
// along that range are trained on whitened rows, each in a copy that ignores a fold of them. The
// same loss, on the rows that they ignored, then fits a blend of their scores. The blend is linear,
// so it is the model, and it is already calibrated.
#include "fit/fit.hpp"

#include <cmath>

#include "fit/far_values.hpp"

namespace halfspaces::fitting {
namespace {

HoldOut hold_out_for(const FitOptions& options) {
  if (options.out_of_fold) return HoldOut::every_row;
  const Vector& stated = options.noise_matrix;
  const auto is_open = [](double entry) { return std::isnan(entry); };
  const bool has_open_entries = std::any_of(stated.begin(), stated.end(), is_open);
  return options.estimate_noise || has_open_entries ? HoldOut::plenty : HoldOut::enough;
}

}  // namespace

Model fit(Rows& rows, const FitOptions& options, const Execution& how) {
  // Count the rows, draw a sample of them, and deal it into folds.
  const Prepared prepared(rows, options, hold_out_for(options), how);
  // Find the coordinates to train in.
  Scaling scaling = choose_scaling(prepared);
  Training training(prepared, std::move(scaling.whitener), Reach::all_rows);
  // Train the candidates, and choose a blend of them by the rows that they did not see.
  CandidatePool pool(training, scaling.judged);
  const Choice chosen = search(training, pool, std::nullopt);
  // Turn that blend into one model in the caller's units.
  Model model = finished(training, pool, chosen);
  model.costly_codes = std::move(scaling.costly_codes);
  if (options.out_of_fold) model.out_of_fold = out_of_fold_scores(training, pool, chosen);
  if (options.progress) options.progress(1);
  return model;
}

}  // namespace halfspaces::fitting
