#include "fit/data/folds.hpp"

#include <cmath>
#include <map>
#include <numeric>
#include <set>

#include "fit/tuning.hpp"

namespace halfspaces::fitting {
namespace {

constexpr std::size_t kHashPlaces = 1 << 22;
// A flag adds this share of its entropy to a row's. It may stand alone, or be one of the two
// columns that change together when a one-hot category does.
constexpr double kFlagShare = 2.0 / 3;
// Groups that share a row are joined only up to this share of all rows. A row that is found in more
// of them, such as an empty text, is there by coincidence.
constexpr double kLargestJoinedShare = 0.1;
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

std::int32_t third_of(std::uint64_t key) { return std::int32_t(fraction(key) * Tuning::folds); }

// For each row, the first one with the same unit and label.
Indices cells_of(const Indices& units, const LabelStore& labels) {
  Keys cells(units.size());
  for (Index i = 0; i < size_of(units); ++i) cells[i] = mix(mix(units[i], 0), labels.classes[i]);
  return first_occurrences(cells);
}

// Whether rows are so simple that they would coincide about this often if their columns were
// independent. Such rows agree with the chance exp(-entropy).
bool coincide_by_chance(const Sample& sample, double coincidence) {
  const double most = -kTuning.by_chance * std::log(coincidence);
  const Index pairs = std::min<Index>(sample.size() / 2, Index(kTuning.pilot_rows));
  Indices differing;       // A column, for each time that a random pair of rows differs in it.
  std::set<Index> graded;  // The columns that have several values besides 0.
  for (Index p = 0; p < pairs; ++p) {
    std::vector<std::pair<Index, double>> entries[2], apart;
    const Indices both = sample.rows_at({sample.shuffled[2 * p], sample.shuffled[2 * p + 1]});
    sample.table.X.each_entry(
        selection_of(both), [&](Index i, Index j, double x) { entries[i].emplace_back(j, x); },
        [](Index) {});
    std::set_symmetric_difference(entries[0].begin(), entries[0].end(), entries[1].begin(),
                                  entries[1].end(), std::back_inserter(apart));
    for (Index at = 0; at < size_of(apart); ++at) {
      if (at == 0 || apart[at].first != apart[at - 1].first) {
        differing.push_back(apart[at].first);
      } else {
        graded.insert(apart[at].first);
      }
    }
    if (kFlagShare * size_of(differing) > most * pairs) return false;
  }
  std::sort(differing.begin(), differing.end());
  double entropy = 0;
  for (auto run = differing.begin(); run != differing.end();) {
    const auto end = std::upper_bound(run, differing.end(), *run);
    const double share = graded.count(*run) ? 1 : kFlagShare;
    entropy -= share * std::log1p(-(end - run) / (pairs + 1.0));
    run = end;
  }
  return entropy <= most;
}

// Identical rows are mostly one observation that was entered several times, and a model that has
// seen one must not be judged on another. But where rows take few values, as a category does,
// repeats are separate observations, and a model that has seen none of them has no chance.
// Returns each row's unit: the position of the first row that has to share its fold.
Indices read_repeats(const Sample& sample, const Census& census, Folds& folds) {
  const Index n = sample.size();
  const LabelStore& labels = sample.labels;
  Indices units = sample.firsts, sizes(n);
  std::vector<bool> is_mixed(n);
  for (Index i = 0; i < n; ++i) {
    ++sizes[units[i]];
    if (labels.classes[i] != labels.classes[units[i]]) is_mixed[units[i]] = true;
  }
  double pairs = 0, mixed = 0;
  for (Index i = 0; i < n; ++i) {
    pairs += sizes[units[i]] - 1;
    mixed += is_mixed[units[i]] * labels.weights[i];
  }
  if (pairs == 0) return units;
  const bool by_chance = folds.rule.by_chance = coincide_by_chance(sample, pairs / n / (n - 1));

  // A table of counts or of shares lists most of its rows under several labels, once under each,
  // with weights that differ. Counts may be split over a few rows.
  const auto is_whole = [&](Index row) {
    return std::fabs(std::remainder(sample.table.weight(row), 1)) < 1e-6;
  };
  const bool are_counts = census.mean_weight >= kTuning.least_count &&
                          std::all_of(sample.rows.begin(), sample.rows.end(), is_whole);
  const auto differs = [&](Index row) {
    return sample.table.weight(row) != sample.table.weight(sample.rows[0]);
  };
  if ((by_chance || are_counts) && mixed > n / 2.0 &&
      std::any_of(sample.rows.begin(), sample.rows.end(), differs)) {
    const Indices cells = cells_of(sample.firsts, labels);
    Index distinct = 0;
    for (Index i = 0; i < n; ++i) distinct += cells[i] == i;
    folds.is_counted = n <= (are_counts ? kTuning.least_count : 1) * distinct;
  }
  if (folds.is_counted) {
    const double most = kTuning.assumed_count;
    folds.worth = census.rows * (are_counts ? std::min(census.mean_weight, most) : most);
    return units;
  }

  // Kish's effective number of rows, with the copies of a row counted once.
  double all[2] = {}, once[2] = {};
  for (Index i = 0; i < n; ++i) {
    const Index size = sizes[sample.firsts[i]];
    // So are the copies of a very common row, such as an empty one, if their labels differ.
    const bool is_common = size > std::max(kTuning.common_row, n / kTuning.common_row);
    const bool apart = by_chance || (is_common && is_mixed[sample.firsts[i]]);
    const double weight = labels.weights[i], share = apart ? 1 : 1.0 / size;
    if (apart) units[i] = i;
    all[0] += weight, all[1] += weight * weight;
    once[0] += share * weight, once[1] += share * weight * weight;
  }
  folds.worth *= (once[0] * once[0] / once[1]) / (all[0] * all[0] / all[1]);
  return units;
}

// Makes each group a unit, joins those that hold copies of a row, and returns each row's leader.
Indices join_groups(const Keys& groups, const Indices& copies) {
  const Index n = size_of(groups);
  Indices units = first_occurrences(groups);
  Indices sizes(n);
  for (Index unit : units) ++sizes[unit];
  const auto root = [&](Index i) {
    while (units[i] != i) i = units[i] = units[units[i]];
    return i;
  };
  for (Index i = 0; i < n; ++i) {
    const auto [first, second] = std::minmax({root(i), root(copies[i])});
    if (first == second || sizes[first] + sizes[second] > kLargestJoinedShare * n) continue;
    units[second] = first;
    sizes[first] += sizes[second];
  }
  for (Index i = 0; i < n; ++i) units[i] = root(i);
  return units;
}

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
    Vector shares(labels.n_classes * Tuning::folds);
    for (const auto& [cell, rows] : cells) {
      const auto [unit, k] = cell;
      const std::uint64_t group = sample.table.targets.groups[sample.rows[unit]];
      shares[k * Tuning::folds + third_of(mix(group, tried))] += rows / totals[k];
    }
    best = std::min(best,
                    {std::inner_product(shares.begin(), shares.end(), shares.begin(), 0.0), tried});
  }
  return best.second;
}

// How many rows of a unit are worth one independent row, going by how often their labels agree.
double design_effect(const Indices& units, const LabelStore& labels) {
  const Index n = size_of(units);
  const auto pairs_within = [&](const auto& sets, Index count) {
    Vector sizes(count);
    double pairs = 0;
    for (Index i = 0; i < n; ++i) pairs += 2 * sizes[sets[i]]++;
    return pairs;
  };
  const double by_chance = (pairs_within(labels.classes, labels.n_classes) + n) / n / n;
  const double excess =
      pairs_within(cells_of(units, labels), n) - by_chance * pairs_within(units, n);
  return std::clamp(1 + excess / (1 - by_chance) / n, 1.0, kTuning.common_row);
}

// The share of each class's sampled units that a single fold takes; empty for three folds.
Vector single_fold(const Census& census, const Folds& folds, const Vector& sampled) {
  const double others = census.rows - *std::max_element(census.counts.begin(), census.counts.end());
  const double work = census.rows * census.values_per_row * census.heads();
  const double scarce = kTuning.many_rows / (work < kTuning.small_work ? 1 : Tuning::folds);
  // Rows that coincide by chance fall into cells, each of which wants all of its rows.
  if (std::min(folds.worth, 2 * others) < scarce ||
      (folds.rule.by_chance && work < kTuning.small_work))
    return {};
  Vector shares;
  const double enough = judging_rows(census.n_classes());
  for (Index k = 0; k < census.n_classes(); ++k) {
    const double fair =
        std::min(enough / census.n_classes(), Tuning::folds * kTuning.rows_per_class);
    const double wanted = std::max(enough * census.counts[k] / census.rows, fair);
    shares.push_back(
        std::min(std::min(wanted, census.counts[k] / Tuning::folds) / sampled[k], 0.5));
  }
  return shares;
}

// Sorts each class's units by their keys, and cuts that list into equal folds, or takes its start
// as the only one. So every fold has its share of the class, and one more row moves at most two.
void deal(const Indices& units, const Keys& keys, const Vector& shares, LabelStore& labels) {
  const Index n = size_of(units);
  Indices leaders, sizes(labels.n_classes), ranks(labels.n_classes);
  Keys own;
  for (Index i = 0; i < n; ++i) sizes[labels.classes[i]] += units[i] == i;
  // A single fold takes only small keys, so the others need no sorting.
  Vector reach(labels.n_classes, 1);
  for (Index k = 0; k < size_of(shares); ++k) reach[k] = shares[k] + 3 / std::sqrt(sizes[k] + 1.0);
  for (Index i = 0; i < n; ++i) {
    if (units[i] == i && fraction(keys[i]) < reach[labels.classes[i]])
      leaders.push_back(i), own.push_back(keys[i]);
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
    labels.folds[leaders[place]] = shares.empty()         ? Index(quantile * Tuning::folds)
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

// `shares` is as for deal(). Returns none unless together they matter.
std::vector<bool> lopsided_classes(const LabelStore& labels, const Vector& sampled,
                                   const Vector& shares) {
  Vector cells(labels.n_classes * Tuning::folds);
  for (Index i = 0; i < labels.size(); ++i) {
    if (labels.folds[i] >= 0) ++cells[labels.classes[i] * Tuning::folds + labels.folds[i]];
  }
  std::vector<bool> is_lopsided(labels.n_classes);
  double rows = 0;
  for (Index k = 0; k < labels.n_classes; ++k) {
    const double* own = &cells[k * Tuning::folds];
    const double held = *std::max_element(own, own + Tuning::folds) / sampled[k];
    const double fair = shares.empty() ? 1.0 / Tuning::folds : shares[k];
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
  Keys keys = sample.tickets;
  bool has_few_groups = false;
  if (groups) {
    for (Index i = 0; i < n; ++i) keys[i] = mix(groups[sample.rows[i]], folds.rule.seed);
    units = join_groups(keys, units);
    folds.worth = std::min(folds.worth, census.effective_rows / design_effect(units, labels));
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
  folds.count = shares.empty() ? Tuning::folds : 1;
  folds.rule.by_groups = groups != nullptr;
  folds.rule.thirds = has_few_groups || (shares.empty() && !sample.is_whole);
  if (folds.rule.thirds) {
    for (Index i = 0; i < n; ++i) labels.folds[i] = third_of(keys[units[i]]);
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
    if (sample.is_whole || folds.rule.thirds) continue;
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
  const double many = kTuning.held_out_scores;
  return std::clamp(many / n_classes, std::min(many / 8, 32 * many / n_classes), many);
}

Folds deal_folds(Sample& sample, const Census& census, HoldOut wanted, std::uint64_t seed) {
  Folds undealt;
  undealt.worth = census.effective_rows;
  undealt.rule.seed = seed;
  Indices copies = read_repeats(sample, census, undealt);
  if (undealt.is_counted) return undealt;
  if (const std::uint64_t* groups = sample.table.targets.groups) {
    const Deal by_groups = deal_units(sample, census, wanted, undealt, copies, groups);
    if (by_groups.folds.count > 0 && by_groups.lopsided.empty()) return by_groups.folds;
    // Rows of a group that the candidates have seen are better judges than rows that they have
    // seen.
    undealt.splits_groups = true;
  }
  const Deal by_copies = deal_units(sample, census, wanted, undealt, copies, nullptr);
  if (by_copies.lopsided.empty()) return by_copies.folds;
  // A large class that is mostly one row, such as a blank one, will bring that row again.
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
  if (is_held_.empty() || sample.table.targets.groups || sample.tickets != sample.keys) return;
  is_held_row_.resize(sample.table.X.rows());
  for (Index i = 0; i < sample.size(); ++i)
    is_held_row_[sample.rows[i]] = sample.labels.folds[i] == 0;
}

void FoldFinder::assign(const Table& table, const Indices& rows, bool as_sparse,
                        std::vector<std::int32_t>& folds, const Execution& how) const {
  if (!rule_.thirds && is_held_.empty()) return;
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
    folds[i] = rule_.thirds                                                  ? third_of(unit)
               : is_held_[own % kHashPlaces] || is_held_[unit % kHashPlaces] ? 0
                                                                             : -1;
  }
}

}  // namespace halfspaces::fitting
