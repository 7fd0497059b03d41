#include "fit/train/training.hpp"

#include "fit/train/descent.hpp"
#include "fit/tuning.hpp"
#include "fit/whiten/whiten.hpp"

namespace halfspaces::fitting {

Training::Training(Rows& all, const FitOptions& chosen, HoldOut wanted,
                   const Indices& extra_columns, const Execution& execution)
    : rows(all),
      options(chosen),
      how(execution),
      census(take_census(rows, options.class_weights)),
      sample(draw_sample(rows, census, options.seed), census, options.seed, how),
      folds(deal_folds(sample, census, wanted, options.seed)) {
  const Vector sizes =
      census.is_sparse() ? rows.total({Request::column_sizes, {}, 0, {}, {}}) : Vector{};
  const WhitenOptions asked{options.fit_intercept,
                            options.decorrelate,
                            folds.worth,
                            census.n_classes() - 1.0,
                            sample.is_whole && wanted != HoldOut::lasting,
                            options.eigensolver};
  Whitener found = whiten(sample, sizes, census.rows, asked, how);
  found.extend(extra_columns);
  reader = std::make_shared<Reader>(Reader{std::move(found), census.weighting, folds.rule});
  whitener().gather(sample.table.X, selection_of(sample.rows), !pending(), batch.rows, how);
  batch.labels = sample.labels;
  batch.damp_long_rows();

  for (std::int32_t fold = 0; fold < folds.count; ++fold) copies.push_back(fold);
  const bool loses_rows = wanted != HoldOut::every_row && folds.held_share > kTuning.spare_share &&
                          // Between them three copies have seen every row, and with very many rows
                          // their mean is as good.
                          (folds.count == 1 || rows_per_parameter() < kTuning.ample);
  if (folds.count == 0 || loses_rows || wanted == HoldOut::lasting) copies.push_back(-1);
}

const Rotation* Training::pending() const {
  const Whitener& by = whitener();
  return by.rotation && !sample.is_whole && !by.is_sparse ? &by.rotation : nullptr;
}

Weights Training::for_blocks(const Weights& models) const {
  return pending() ? pending()->before(models) : models;
}

Vector Training::total(const Request& request, bool whole) {
  if (whole && !sample.is_whole) return rows.total(request);
  Vector sums;
  add_sums(request, batch, sums, how);
  return sums;
}

Vector Training::class_sums() {
  const bool whole = sample.size() < kTuning.plenty * census.columns * (census.n_classes() - 1);
  Vector sums = total({Request::class_sums, reader, folds.count, {}, {}}, whole);
  if (!pending()) return sums;
  const Index d = features(), sets = size_of(sums) / (d + 1);
  const std::vector<float> singles(sums.begin(), sums.end());
  const Dense rotated = pending()->of_rows({singles.data(), sets, d, d + 1, 1});
  for (Index s = 0; s < sets; ++s) std::copy_n(rotated[s], d, &sums[s * (d + 1)]);
  return sums;
}

Vector Training::gradients(Weights& models, const Losses& losses) {
  Vector sums = total({Request::gradients, reader, 0, for_blocks(models), losses}, true);
  for (double& sum : sums) sum /= census.rows;
  std::copy(sums.begin() + models.count, sums.end(), models.values.begin());
  if (pending()) models = pending()->after(models, 1);
  sums.resize(models.count);
  return sums;
}

void Training::descend(const Stage& stage, Weights& models) {
  if (sample.size() < std::min(stage.visits, census.rows))
    return rows.descend(*this, stage, models);
  Descent descent(stage, std::move(models), whitener(), pending(), how.threads);
  descent.run(batch, sample.tickets, stage.visits, how.poll);
  models = descent.finish();
  count_visits(stage.visits);
}

void Training::count_visits(Index visits) {
  if (how.poll) how.poll();
  if (options.progress) options.progress(std::min((visited_ += visits) / planned_visits, 1.0));
}

}  // namespace halfspaces::fitting
