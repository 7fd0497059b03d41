#include "fit/source/prepared.hpp"

#include <cmath>

namespace halfspaces::fitting {
namespace {

// If nothing can be held out, the candidates are judged on their own rows, as one fold.
std::vector<Indices> judging_positions(const Sample& sample, const Census& census, Index count) {
  // Of many rows a part is enough, but a rare class needs all of its own.
  const double most = count == 1 ? HUGE_VAL : 2 * judging_rows(census.n_classes());
  Vector room;
  for (double rows : census.counts) {
    room.push_back(most * std::max(rows / census.rows, 0.5 / census.n_classes()));
  }
  const LabelStore& labels = sample.labels;
  std::vector<bool> chosen(labels.size());
  for (Index i : sample.shuffled) {
    chosen[i] = count == 0 || (labels.folds[i] >= 0 && room[labels.classes[i]]-- > 0);
  }
  std::vector<bool> is_judged(census.n_classes());
  for (Index i = 0; i < labels.size(); ++i) {
    if (chosen[i]) is_judged[labels.classes[i]] = true;
  }
  // A class that cannot be held out lends one row that the candidates have seen. Without any, its
  // offset in the blend would be arbitrary.
  for (Index i : sample.shuffled) {
    if (!is_judged[labels.classes[i]]) is_judged[labels.classes[i]] = chosen[i] = true;
  }
  std::vector<Indices> folds(std::max<Index>(count, 1));
  for (Index i = 0; i < labels.size(); ++i) {
    if (chosen[i]) folds[std::max(labels.folds[i], 0)].push_back(i);
  }
  return folds;
}

// A table of counts gives chances as they are. So do soft targets, but like labels they may level
// off, and a boundary that allows for that can predict their likeliest classes better.
NoiseBelief belief_of(const FitOptions& options, const Census& census, const Folds& folds,
                      const Sample& sample) {
  if (!sample.labels.soft.empty()) return {};
  return read_belief(options, census.weighting, folds.is_counted);
}

}  // namespace

Prepared::Prepared(Rows& all, const FitOptions& chosen, HoldOut hold_out,
                   const Execution& execution)
    : rows(all),
      options(chosen),
      how(execution),
      wanted(hold_out),
      census(take_census(rows, options.class_weights)),
      sample(draw_sample(rows, census, options.seed), census, options.seed, how),
      folds(deal_folds(sample, census, wanted, options.seed)),
      belief(belief_of(options, census, folds, sample)),
      column_sizes(census.is_sparse() ? rows.total({Request::column_sizes, {}, 0, {}, {}})
                                      : Vector{}),
      judging(judging_positions(sample, census, folds.count)) {}

}  // namespace halfspaces::fitting
