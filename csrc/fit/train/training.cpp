#include "fit/train/training.hpp"

#include "fit/whiten/whiten.hpp"

namespace halfspaces::fitting {
namespace {

// If a fold takes no more than this share of any class, the copy that ignored it is good enough to
// be the final model.
constexpr double kSpareShare = 0.101;
// With this many rows for each parameter, so is the mean of three folds' copies, which between them
// have seen every row.
constexpr double kAmpleRows = 1000;

// From so many columns, and so many rows for each direction, it is faster to rotate the steps of
// the models than the rows.
constexpr Index kFewestUnrotatedColumns = 80;
constexpr Index kRowsToRepay = 15;

}  // namespace

Whitener whiten(const Prepared& prepared, FarValues treatment) {
  WhitenOptions options;
  options.centred = prepared.options.fit_intercept;
  options.decorrelate = prepared.options.decorrelate;
  options.rows = prepared.folds.effective_size;
  options.scores = prepared.census.n_classes() - 1.0;
  options.may_use_span = prepared.sample.is_whole && prepared.wanted != HoldOut::lasting;
  options.far_values = treatment;
  options.eigensolver = prepared.options.eigensolver;
  return whiten(prepared.sample, prepared.column_sizes, prepared.census.rows, options,
                prepared.how);
}

Training::Training(const Prepared& prepared, Whitener found, Reach wanted_reach)
    : rows(prepared.rows),
      options(prepared.options),
      how(prepared.how),
      census(prepared.census),
      sample(prepared.sample),
      folds(prepared.folds),
      belief(prepared.belief),
      judging(prepared.judging),
      reader(std::make_shared<Reader>(Reader{std::move(found), census.weighting, folds.rule})),
      reach(sample.is_whole ? Reach::sample : wanted_reach) {
  whitener().gather(sample.table.X, selection_of(sample.rows), !pending(), batch.rows, how);
  batch.labels = sample.labels;
  batch.damp_long_rows();

  for (std::int32_t fold = 0; fold < folds.count; ++fold) copies.push_back(fold);
  if (wanted_reach == Reach::sample && folds.count > 0) return;
  const HoldOut wanted = prepared.wanted;
  const bool mean_will_do = folds.count > 1 && rows_per_parameter() >= kAmpleRows;
  const bool loses_rows =
      wanted != HoldOut::every_row && folds.held_share > kSpareShare && !mean_will_do;
  if (folds.count == 0 || loses_rows || wanted == HoldOut::lasting) copies.push_back(-1);
}

const Rotation* Training::pending() const {
  const Whitener& by = whitener();
  if (!by.rotation || by.is_sparse || by.rotation.span) return nullptr;
  const bool is_costly = by.filled() >= kFewestUnrotatedColumns &&
                         sample.size() >= kRowsToRepay * by.rotation.basis.rows;
  return !sample.is_whole || is_costly ? &by.rotation : nullptr;
}

Weights Training::for_blocks(const Weights& models) const {
  return pending() ? pending()->before(models) : models;
}

Vector Training::class_sums() {
  const Request request{Request::class_sums, reader, folds.count, {}, {}};
  // With so many sampled rows for each parameter, the other rows would hardly move the means.
  constexpr double kRowsForMeans = 50;
  const bool is_enough = sample.size() >= kRowsForMeans * census.columns * (census.n_classes() - 1);
  Vector sums;
  if (reach == Reach::sample || is_enough) {
    add_sums(request, batch, sums, how);
  } else {
    sums = rows.total(request);
  }
  if (!pending()) return sums;
  const Index d = features();
  const Index sets = size_of(sums) / (d + 1);
  const std::vector<float> singles(sums.begin(), sums.end());
  const Dense rotated = pending()->of_rows({singles.data(), sets, d, d + 1, 1});
  for (Index s = 0; s < sets; ++s) std::copy_n(rotated[s], d, &sums[s * (d + 1)]);
  return sums;
}

Vector Training::gradients(Weights& models, const Losses& losses, LongRows long_rows,
                           Reach wanted) {
  const bool in_sample = reach == Reach::sample || wanted == Reach::sample;
  if (how.poll) how.poll();
  if (pending()) models = pending()->before(models);
  Vector sums;
  if (in_sample) {
    sums = sum_gradients(batch, losses, long_rows, models, how);
  } else {
    sums = rows.total({Request::gradients, reader, 0, models, losses, long_rows});
    std::copy(sums.begin() + models.count, sums.end(), models.values.begin());
    sums.resize(models.count);
  }
  const double share = 1.0 / (in_sample ? sample.size() : census.rows);
  for (double& sum : sums) sum *= share;
  for (float& slope : models.values) slope *= static_cast<float>(share);
  if (pending()) models = pending()->after(models, 1);
  return sums;
}

}  // namespace halfspaces::fitting
