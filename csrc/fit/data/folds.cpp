#include "fit/data/folds.hpp"

#include <cmath>
#include <map>
#include <numeric>

#include "fit/data/repeats.hpp"

namespace halfspaces::fitting {
namespace {

// With fewer rows than this, one fold is too few to judge by.
constexpr double kRowsForOneFold = 4000;
// Values times classes up to which three folds are worth their time.
constexpr double kSmallWork = 1 << 22;
// A single fold holds about this many rows over the number of classes. A rare class gets more than
// its share of those, up to the second number.
constexpr double kHeldOutScores = 16000;
constexpr double kHeldOutRowsPerClass = 192;

constexpr std::size_t kHashPlaces = 1 << 22;
// A class is lopsided if a fold leaves, or all folds hold out, under this share of what they
// should. A copy that has hardly seen the class, or a handful of its rows, would then decide the
// blend.
constexpr double kLeastBalance = 0.15;
// That matters only for a class of so many rows, and if such classes are this share of all rows.
constexpr double kLeastDealtRows = 4;
constexpr double kLopsidedShare = 0.05;
// Fewer groups than this can fall into very uneven folds, so that several deals are tried.
constexpr Index kFewGroups = 64;
constexpr Index kDeals = 64;

std::int32_t fold_of(std::uint64_t key) { return std::int32_t(fraction(key) * kFolds); }

// Of several seeds, the one whose thirds of the units split each class most evenly.
std::uint64_t evenest_seed(const Sample& sample, const Indices& units, std::uint64_t seed) {
  const LabelStore& labels = sample.labels;
  std::map<std::pair<Index, Index>, double> cells;  // The rows of each unit and class.
  Vector totals(labels.n_classes);
  for (Index i = 0; i < labels.size(); ++i) {
    ++cells[{units[i], labels.classes[i]}];
    ++totals[labels.classes[i]];
  }
  std::pair<double, std::uint64_t> best{HUGE_VAL, seed};
  for (Index deal = 0; deal < kDeals; ++deal) {
    const std::uint64_t tried = mix(seed, deal);
    Vector shares(labels.n_classes * kFolds);
    for (const auto& [cell, rows] : cells) {
      const auto [unit, k] = cell;
      const std::uint64_t group = sample.table.targets.groups[sample.rows[unit]];
      shares[k * kFolds + fold_of(mix(group, tried))] += rows / totals[k];
    }
    best = std::min(best,
                    {std::inner_product(shares.begin(), shares.end(), shares.begin(), 0.0), tried});
  }
  return best.second;
}

// The share of each class's sampled units that a single fold takes; empty for three folds.
Vector single_fold(const Census& census, const Folds& folds, const Vector& sampled) {
  const double others = census.rows - *std::max_element(census.counts.begin(), census.counts.end());
  const double work = census.rows * census.values_per_row * census.heads();
  const double scarce = kRowsForOneFold / (work < kSmallWork ? 1 : kFolds);
  // Rows that coincide by chance form a few cells, and a rare cell needs all of its rows judged.
  if (std::min(folds.effective_size, 2 * others) < scarce ||
      (folds.rule.by_chance && work < kSmallWork)) {
    return {};
  }
  Vector shares;
  const double enough = judging_rows(census.n_classes());
  for (Index k = 0; k < census.n_classes(); ++k) {
    const double fair = std::min(enough / census.n_classes(), kHeldOutRowsPerClass);
    const double wanted = std::max(enough * census.counts[k] / census.rows, fair);
    shares.push_back(std::min(std::min(wanted, census.counts[k] / kFolds) / sampled[k], 0.5));
  }
  return shares;
}

// Sorts each class's units by their keys, and cuts that list into equal folds, or takes its start
// as the only one. So every fold has its share of the class, and one more row moves at most two.
void deal(const Indices& units, const Keys& keys, const Vector& shares, LabelStore& labels) {
  const Index n = size_of(units);
  Indices leaders;
  Indices sizes(labels.n_classes);
  Indices ranks(labels.n_classes);
  Keys own;
  for (Index i = 0; i < n; ++i) sizes[labels.classes[i]] += units[i] == i;
  // A single fold takes only small keys, so the others need no sorting.
  Vector reach(labels.n_classes, 1);
  for (Index k = 0; k < size_of(shares); ++k) reach[k] = shares[k] + 3 / std::sqrt(sizes[k] + 1.0);
  for (Index i = 0; i < n; ++i) {
    if (units[i] == i && fraction(keys[i]) < reach[labels.classes[i]]) {
      leaders.push_back(i);
      own.push_back(keys[i]);
    }
  }
  Indices order = order_of(own);
  for (Index at = 1; at < size_of(order); ++at) {  // They are nearly sorted already.
    for (Index to = at; to > 0 && own[order[to]] < own[order[to - 1]]; --to) {
      std::swap(order[to], order[to - 1]);
    }
  }
  for (Index place : order) {
    const Index k = labels.classes[leaders[place]];
    const double quantile = (ranks[k]++ + fraction(mix(k, 0))) / sizes[k];
    labels.folds[leaders[place]] = shares.empty()         ? Index(quantile * kFolds)
                                   : quantile < shares[k] ? 0
                                                          : -1;
  }
  for (Index i = 0; i < n; ++i) labels.folds[i] = labels.folds[units[i]];
}

// A model cannot learn a class whose rows are all held out from it, so those rows join no fold.
// Returns whether rows of two classes are left to judge by.
bool spare_lone_classes(LabelStore& labels) {
  constexpr std::int32_t kUnseen = -2;
  std::vector<std::int32_t> first_folds(labels.n_classes, kUnseen);
  std::vector<bool> is_split(labels.n_classes);
  for (Index i = 0; i < labels.size(); ++i) {
    std::int32_t& first = first_folds[labels.classes[i]];
    if (first == kUnseen) first = labels.folds[i];
    if (first != labels.folds[i]) is_split[labels.classes[i]] = true;
  }
  for (Index i = 0; i < labels.size(); ++i) {
    if (!is_split[labels.classes[i]]) labels.folds[i] = -1;
  }
  return std::count(is_split.begin(), is_split.end(), true) >= 2;
}

// Marks the lopsided classes, or returns nothing if together they do not matter. `shares` is as for
// deal().
std::vector<bool> lopsided_classes(const LabelStore& labels, const Vector& sampled,
                                   const Vector& shares) {
  Vector cells(labels.n_classes * kFolds);
  for (Index i = 0; i < labels.size(); ++i) {
    if (labels.folds[i] >= 0) ++cells[labels.classes[i] * kFolds + labels.folds[i]];
  }
  std::vector<bool> is_lopsided(labels.n_classes);
  double rows = 0;
  for (Index k = 0; k < labels.n_classes; ++k) {
    const double* own = &cells[k * kFolds];
    const double held = *std::max_element(own, own + kFolds) / sampled[k];
    const double fair = shares.empty() ? 1.0 / kFolds : shares[k];
    const double balance = std::min((1 - held) / (1 - fair), held / fair);
    is_lopsided[k] = sampled[k] >= kLeastDealtRows && balance < kLeastBalance;
    rows += is_lopsided[k] * sampled[k];
  }
  return rows > kLopsidedShare * labels.size() ? is_lopsided : std::vector<bool>{};
}

struct Deal {
  Folds folds;  // Their count is 0 if nothing is left to judge by.
  std::vector<bool> lopsided;
};

// Deals the rows by `groups`, which may be null.
Deal deal_units(Sample& sample, const Census& census, HoldOut wanted, Folds folds, Indices units,
                const std::uint64_t* groups) {
  LabelStore& labels = sample.labels;
  const Index n = sample.size();
  Keys keys = sample.distinct_keys;
  bool has_few_groups = false;
  if (groups) {
    for (Index i = 0; i < n; ++i) keys[i] = mix(groups[sample.rows[i]], folds.rule.seed);
    units = join_groups(keys, units);
    folds.effective_size =
        std::min(folds.effective_size, census.effective_rows / design_effect(units, labels));
    Index n_units = 0;
    for (Index i = 0; i < n; ++i) n_units += units[i] == i;
    has_few_groups = n_units < kFewGroups;
  }
  if (has_few_groups) {
    folds.rule.seed = evenest_seed(sample, units, folds.rule.seed);
    for (Index i = 0; i < n; ++i) keys[i] = mix(groups[sample.rows[i]], folds.rule.seed);
  }

  Vector sampled(labels.n_classes);
  for (std::int32_t k : labels.classes) ++sampled[k];
  const bool one_may_do = wanted == HoldOut::enough && !has_few_groups;
  const Vector shares = one_may_do ? single_fold(census, folds, sampled) : Vector{};
  folds.count = shares.empty() ? kFolds : 1;
  folds.rule.by_groups = groups != nullptr;
  folds.rule.by_hash = has_few_groups || (shares.empty() && !sample.is_whole);
  if (folds.rule.by_hash) {
    for (Index i = 0; i < n; ++i) labels.folds[i] = fold_of(keys[units[i]]);
  } else {
    deal(units, keys, shares, labels);
  }
  const std::vector<bool> lopsided = lopsided_classes(labels, sampled, shares);
  if (!spare_lone_classes(labels)) {
    std::fill(labels.folds.begin(), labels.folds.end(), -1);
    folds.count = 0;
    folds.rule = {};
    return {folds, lopsided};
  }

  Vector held(labels.n_classes);
  for (Index i = 0; i < n; ++i) {
    if (labels.folds[i] < 0) continue;
    ++held[labels.classes[i]];
    if (sample.is_whole || folds.rule.by_hash) continue;
    if (!folds.rule.by_chance) folds.rule.held.push_back(sample.keys[i]);
    if (groups) folds.rule.held.push_back(keys[i]);
  }
  for (Index k = 0; k < labels.n_classes; ++k) {
    folds.held_share = std::max(folds.held_share, held[k] / census.counts[k] / folds.count);
  }
  if (groups) folds.held_share = 1;
  return {folds, lopsided};
}

}  // namespace

double judging_rows(Index n_classes) {
  const double many = kHeldOutScores;
  return std::clamp(many / n_classes, std::min(many / 8, 32 * many / n_classes), many);
}

Folds deal_folds(Sample& sample, const Census& census, HoldOut wanted, std::uint64_t seed) {
  Folds undealt;
  Repeats repeats = read_repeats(sample, census);
  Indices& copies = repeats.units;
  undealt.effective_size = repeats.effective_size;
  undealt.is_counted = repeats.is_counted;
  undealt.rule.seed = seed;
  undealt.rule.by_chance = repeats.by_chance;
  if (undealt.is_counted) return undealt;
  if (const std::uint64_t* groups = sample.table.targets.groups) {
    const Deal by_groups = deal_units(sample, census, wanted, undealt, copies, groups);
    if (by_groups.folds.count > 0 && by_groups.lopsided.empty()) return by_groups.folds;
    // The groups leave nothing to judge by. Unseen rows of seen groups are the next best thing.
    undealt.splits_groups = true;
  }
  const Deal by_copies = deal_units(sample, census, wanted, undealt, copies, nullptr);
  if (by_copies.lopsided.empty()) return by_copies.folds;
  // A large class is mostly one row, such as a blank one. New rows will repeat it too, so its
  // copies may be in different folds.
  for (Index i = 0; i < sample.size(); ++i) {
    if (by_copies.lopsided[sample.labels.classes[i]]) copies[i] = sample.size() + i;
  }
  return deal_units(sample, census, wanted, undealt,
                    first_occurrences({copies.begin(), copies.end()}), nullptr)
      .folds;
}

FoldFinder::FoldFinder(const FoldRule& rule)
    : rule_(rule), is_held_(rule.held.empty() ? 0 : kHashPlaces) {
  for (std::uint64_t key : rule.held) is_held_[key % kHashPlaces] = true;
}

FoldFinder::FoldFinder(const FoldRule& rule, const Sample& sample) : FoldFinder(rule) {
  if (is_held_.empty() || sample.table.targets.groups || sample.distinct_keys != sample.keys) {
    return;
  }
  is_held_row_.resize(sample.table.X.rows());
  for (Index i = 0; i < sample.size(); ++i) {
    is_held_row_[sample.rows[i]] = sample.labels.folds[i] == 0;
  }
}

void FoldFinder::assign(const Table& table, const Indices& rows, bool as_sparse,
                        std::vector<std::int32_t>& folds, const Execution& how) const {
  if (!rule_.by_hash && is_held_.empty()) return;
  if (!is_held_row_.empty()) {
    for (Index i = 0; i < size_of(rows); ++i) folds[i] = is_held_row_[rows[i]] ? 0 : -1;
    return;
  }
  const Keys hashes = table.X.hashes(selection_of(rows), as_sparse, how);
  const std::uint64_t* groups = rule_.by_groups ? table.targets.groups : nullptr;
  for (Index i = 0; i < size_of(rows); ++i) {
    const std::uint64_t own = mix(hashes[i], rule_.seed);
    const std::uint64_t unit = groups            ? mix(groups[rows[i]], rule_.seed)
                               : rule_.by_chance ? mix(own, rows[i])
                                                 : own;
    folds[i] = rule_.by_hash                                                 ? fold_of(unit)
               : is_held_[own % kHashPlaces] || is_held_[unit % kHashPlaces] ? 0
                                                                             : -1;
  }
}

}  // namespace halfspaces::fitting
