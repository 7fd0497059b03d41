#include "fit/train/trainer.hpp"

#include <cmath>

#include "fit/train/cluster.hpp"
#include "fit/train/descent.hpp"

namespace halfspaces::fitting {
namespace {

// Cuts the rows in use into sorted sets. Each takes one run of consecutive rows from every stripe
// of the table, so a file is read in long runs, and may be sorted by label.
Indices window(const Table& table, Index number, Index count, std::uint64_t seed) {
  constexpr Index kStripes = 128;
  const double run = double(table.size()) / (kStripes * count);
  Indices rows;
  for (Index stripe = 0; stripe < kStripes; ++stripe) {
    const Index place = stripe * count + (number + mix(stripe, seed) % count) % count;
    const Index end = std::min<Index>(std::llround((place + 1) * run), table.size());
    for (Index i = std::llround(place * run); i < end; ++i) rows.push_back(table.row(i));
  }
  return rows;
}

// A descent of fewer scores than this runs on one thread, so the others read rows meanwhile.
constexpr Index kFewestScoresForThreads = 32;

}  // namespace

void Trainer::descend(const Stage& stage, Weights& models) {
  if (training_.sample.size() >= std::min(stage.visits, training_.census.rows)) {
    descend_in_sample(stage, models);
  } else if (table_) {
    descend_through_table(stage, models);
  } else {
    descend_on_cluster(training_, stage, models, [this](Index visits) { count_visits(visits); });
  }
}

void Trainer::descend_in_sample(const Stage& stage, Weights& models) {
  const Execution& how = training_.how;
  Descent descent(stage, std::move(models), training_.whitener(), training_.pending(), how.threads);
  descent.run(training_.batch, training_.sample.distinct_keys, stage.visits, how.poll);
  models = descent.finish();
  count_visits(stage.visits);
}

void Trainer::descend_through_table(const Stage& stage, Weights& models) {
  const Execution& how = training_.how;
  const Reader& reader = *training_.reader;
  const std::vector<std::int32_t>& held_out = stage.losses.held_out;
  const bool has_folds = *std::max_element(held_out.begin(), held_out.end()) >= 0;
  const FoldRule none;
  const FoldFinder finder(has_folds ? reader.rule : none, training_.sample);
  const Index size = rows_in_a_block(*table_, reader.whitener);
  const Index n_windows = (table_->size() + size - 1) / size;

  // One batch is read while the other is in use.
  LabelledBlock batches[2];
  Keys keys[2];
  const auto read = [&](Index number, const Execution& reading) {
    const std::uint64_t seed = mix(number / n_windows, stage.seed);
    const Indices rows = window(*table_, number % n_windows, n_windows, seed);
    reader.read(*table_, rows, finder, batches[number % 2], reading);
    keys[number % 2].assign(rows.begin(), rows.end());
  };
  const bool overlaps = how.threads > 1 && models.width() < kFewestScoresForThreads;
  Descent descent(stage, std::move(models), reader.whitener, training_.pending(), how.threads);
  read(0, how);
  for (Index number = 0, left = stage.visits; left > 0; ++number) {
    const LabelledBlock& batch = batches[number % 2];
    const Index visits = std::min(left, batch.labels.size());
    left -= visits;
    // The threads swap roles, so that each descends on the batch that is in its own core's cache.
    const Index descending = overlaps && left > 0 ? number % 2 : 0;
    parallel_for(left > 0 ? 2 : 1, {overlaps ? 2 : 1, how.poll}, [&](Index task, int) {
      if (task == descending) {
        descent.run(batch, keys[number % 2], visits, overlaps ? Poll{} : how.poll);
      } else {
        read(number + 1, overlaps ? Execution{how.threads - 1, {}} : how);
      }
    });
    count_visits(visits);
  }
  models = descent.finish();
}

void Trainer::count_visits(Index visits) {
  if (training_.how.poll) training_.how.poll();
  visits_ += visits;
  const auto& report = training_.options.progress;
  if (report) report(std::min(visits_ / planned_visits_, 1.0));
}

}  // namespace halfspaces::fitting
