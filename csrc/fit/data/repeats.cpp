#include "fit/data/repeats.hpp"

#include <cmath>
#include <set>

namespace halfspaces::fitting {
namespace {

// A flag adds this share of its entropy to a row's. It may stand alone, or be one of the two
// columns that change together when a one-hot category does.
constexpr double kFlagShare = 2.0 / 3;
// Groups that share a row are joined only up to this share of all rows. A row that is found in more
// of them, such as an empty text, is there by coincidence.
constexpr double kLargestJoinedShare = 0.1;
// Rows coincide by chance if their entropy is at most this times -log of the rate of coincidences.
// The entropy is estimated from so many pairs of rows, and may be off by so many standard errors.
constexpr double kEntropyMargin = 1.5;
constexpr Index kComparedPairs = 511;
constexpr double kEntropyErrors = 4;
// A row is very common if it has more than so many copies, and they are this share of all rows.
constexpr double kCommonCopies = 32;
constexpr double kCommonShare = 1.0 / 32;
// A class is oversampled if so many of its distinct rows, and this share of them, have over half as
// many copies as its commonest.
constexpr Index kOversampledRows = 3;
constexpr double kOversampledShare = 0.1;
// Whole weights from this mean up can be counts, and a count may be split over so many rows.
constexpr double kLeastMeanCount = 4;
constexpr double kMostRowsPerCount = 4;
// Each line of a table of shares stands for this many rows, and no count for more.
constexpr double kAssumedCount = 1000;
// However alike a group's labels are, its rows count for at least one in so many.
constexpr double kLargestDesignEffect = 32;

// For each row, the first one with the same unit and label.
Indices cells_of(const Indices& units, const LabelStore& labels) {
  Keys cells(units.size());
  for (Index i = 0; i < size_of(units); ++i) cells[i] = mix(mix(units[i], 0), labels.classes[i]);
  return first_occurrences(cells);
}

// Whether rows are so simple that they would coincide about this often if their columns were
// independent. Such rows agree with the chance exp(-entropy).
bool coincide_by_chance(const Sample& sample, double coincidence) {
  const Index pairs = std::min<Index>(sample.size() / 2, kComparedPairs);
  // The fewer pairs differ at all, the rougher the estimate.
  const double relative_error = std::sqrt(coincidence / (pairs * (1 - coincidence) + 1));
  const double most = -(kEntropyMargin + kEntropyErrors * relative_error) * std::log(coincidence);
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

bool weights_are_counts(const Sample& sample, const Census& census) {
  const auto is_whole = [&](Index row) {
    return std::fabs(std::remainder(sample.table.weight(row), 1)) < 1e-6;
  };
  return census.mean_weight >= kLeastMeanCount &&
         std::all_of(sample.rows.begin(), sample.rows.end(), is_whole);
}

// A table of counts or of shares lists a row once under each of its labels, with weights that
// differ.
bool lists_each_label_once(const Sample& sample, bool are_counts) {
  const double first_weight = sample.table.weight(sample.rows[0]);
  const auto differs = [&](Index row) { return sample.table.weight(row) != first_weight; };
  if (std::none_of(sample.rows.begin(), sample.rows.end(), differs)) return false;
  const Indices cells = cells_of(sample.firsts, sample.labels);
  Index distinct = 0;
  for (Index i = 0; i < sample.size(); ++i) distinct += cells[i] == i;
  return sample.size() <= (are_counts ? kMostRowsPerCount : 1) * distinct;
}

// Whether each class looks oversampled: several of its rows have about as many copies as any. Rows
// that recur by themselves differ far more in that.
std::vector<bool> oversampled_classes(const Indices& firsts, const Indices& n_copies,
                                      const LabelStore& labels) {
  Indices most(labels.n_classes);
  for (Index i = 0; i < size_of(firsts); ++i) {
    most[labels.classes[i]] = std::max(most[labels.classes[i]], n_copies[firsts[i]]);
  }
  Indices n_distinct(labels.n_classes);
  Indices n_alike(labels.n_classes);
  for (Index i = 0; i < size_of(firsts); ++i) {
    if (firsts[i] != i) continue;
    ++n_distinct[labels.classes[i]];
    n_alike[labels.classes[i]] += 2 * n_copies[i] > most[labels.classes[i]];
  }
  std::vector<bool> out;
  for (Index k = 0; k < size_of(n_alike); ++k) {
    const bool are_several = n_alike[k] >= std::min(kOversampledRows, n_distinct[k]);
    out.push_back(are_several && n_alike[k] >= kOversampledShare * n_distinct[k]);
  }
  return out;
}

// Kish's effective sample size, in which a row may count for only a share of itself.
class EffectiveSize {
 public:
  void add(double weight, double share) {
    sum_ += share * weight;
    squares_ += share * weight * weight;
  }
  double value() const { return sum_ * sum_ / squares_; }

 private:
  double sum_ = 0;
  double squares_ = 0;
};

}  // namespace

Repeats read_repeats(const Sample& sample, const Census& census) {
  const Index n = sample.size();
  const LabelStore& labels = sample.labels;
  const Indices& firsts = sample.firsts;
  Indices n_copies(n);
  std::vector<bool> is_mixed(n);  // Whether a row's copies have different labels.
  for (Index i = 0; i < n; ++i) {
    ++n_copies[firsts[i]];
    if (labels.classes[i] != labels.classes[firsts[i]]) is_mixed[firsts[i]] = true;
  }
  double equal_pairs = 0;
  double mixed_weight = 0;
  for (Index i = 0; i < n; ++i) {
    equal_pairs += n_copies[firsts[i]] - 1;
    mixed_weight += is_mixed[firsts[i]] * labels.weights[i];
  }
  Repeats found{firsts, census.effective_rows};
  if (equal_pairs == 0) return found;
  found.by_chance = coincide_by_chance(sample, equal_pairs / n / (n - 1));

  const bool are_counts = weights_are_counts(sample, census);
  found.is_counted = (found.by_chance || are_counts) && mixed_weight > n / 2.0 &&
                     lists_each_label_once(sample, are_counts);
  if (found.is_counted) {
    const double count = are_counts ? std::min(census.mean_weight, kAssumedCount) : kAssumedCount;
    found.effective_size = census.rows * count;
    return found;
  }

  const std::vector<bool> is_oversampled = oversampled_classes(firsts, n_copies, labels);
  EffectiveSize as_given;
  EffectiveSize without_copies;
  for (Index i = 0; i < n; ++i) {
    // A very common row, such as an empty one, will recur, so its copies are separate. They are not
    // if they share their label and that class is oversampled.
    const Index size = n_copies[firsts[i]];
    const bool is_common = size > std::max(kCommonCopies, n * kCommonShare);
    const bool is_natural = is_mixed[firsts[i]] || !is_oversampled[labels.classes[i]];
    const bool is_separate = found.by_chance || (is_common && is_natural);
    if (is_separate) found.units[i] = i;
    as_given.add(labels.weights[i], 1);
    without_copies.add(labels.weights[i], is_separate ? 1 : 1.0 / size);
  }
  found.effective_size *= without_copies.value() / as_given.value();
  return found;
}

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
  return std::clamp(1 + excess / (1 - by_chance) / n, 1.0, kLargestDesignEffect);
}

}  // namespace halfspaces::fitting
