#include "fit/blend/pool.hpp"

#include <cmath>
#include <numeric>

#include "fit/train/descent.hpp"
#include "fit/whiten/columns.hpp"

namespace halfspaces::fitting {
namespace {

// Where held-out rows cannot tell them apart, a ridge regression counts as so many descents, which
// are noisier.
constexpr double kRegressionWeight = 4;
// In deviations. An entry so far out decides its row's class, as a larger one would, and its scores
// stay within float32.
constexpr double kFurthestEntry = 1e9;

Indices joined(const std::vector<Indices>& parts) {
  Indices all;
  for (const Indices& part : parts) all.insert(all.end(), part.begin(), part.end());
  return all;
}

double centre_of(const Whitener& by, Index place) {
  return place < by.filled() ? by.centre[place] : 0;
}

std::vector<FarEntry> find_far_entries(const Training& training, const Indices& positions) {
  const Whitener& by = training.whitener();
  std::vector<FarEntry> found;
  if (by.far_places.empty()) return found;
  Indices columns;
  for (Index place : by.far_places) columns.push_back(by.column(place));
  const Indices rows = training.sample.rows_at(positions);
  DenseColumns{training.sample.table.X, columns}.each_row(
      selection_of(rows), [&](Index i, const auto* values) {
        for (Index k = 0; k < size_of(columns); ++k) {
          const Index place = by.far_places[k];
          const double z = (values[k] - centre_of(by, place)) * by.factor[place];
          if (std::fabs(z) >= by.limit_of(place)) found.push_back({i, place, double{values[k]}});
        }
      });
  return found;
}

// Weighted so that each class has the share that it has among all rows.
LabelStore judging_labels(const Training& training, const Indices& positions,
                          const std::vector<FarEntry>& far_entries) {
  LabelStore labels = training.batch.labels.picked(positions);
  Vector totals(labels.n_classes);
  for (Index i : positions) {
    totals[training.sample.labels.classes[i]] += training.sample.labels.weights[i];
  }
  for (Index i = 0; i < labels.size(); ++i) {
    const double factor = training.census.shares[labels.classes[i]] / totals[labels.classes[i]];
    labels.weights[i] = float(labels.weights[i] * factor);
    labels.damped[i] = float(labels.damped[i] * factor);
  }
  for (const FarEntry& entry : far_entries) labels.damped[entry.row] = 0;
  return labels;
}

JudgeOptions judge_options(const Training& training, Index judging_rows) {
  JudgeOptions options;
  options.independence = training.folds.effective_size / training.census.effective_rows;
  if (training.folds.count == 0) {
    // Rows that the candidates have seen flatter them, the more so the fewer there are to a
    // parameter.
    options.independence *= training.rows_per_parameter() / (training.rows_per_parameter() + 1);
  }
  options.judged_share = double(judging_rows) / training.census.rows;
  options.free_offsets = training.has_bias();
  options.n_weights = training.features() * (training.census.n_classes() - 1);
  return options;
}

bool is_regression(const CandidateGroup& group) {
  return group.members[0].role == Role::regression;
}

// The share of each copy of a candidate in the final model. As a rule it all goes to the copy that
// saw all rows. But descents differ by chance, and that copy was never judged. So if three folds'
// copies of a descent have seen every row between them, they get half.
Vector final_shares(const Training& training, const CandidateGroup& group) {
  const Index count = size_of(training.copies);
  if (training.copies.back() >= 0 || count == 1) return Vector(count, 1.0 / count);
  // Folds of groups can differ widely in size.
  const bool are_thirds = training.folds.count > 1 && !training.folds.rule.by_groups;
  const double own = !are_thirds || is_regression(group) ? 1 : 0.5;
  Vector shares(count, (1 - own) / (count - 1));
  shares.back() = own;
  return shares;
}

}  // namespace

CandidatePool::CandidatePool(Training& training, FarEntries judged)
    : training_(training),
      judged_(judged),
      positions_(joined(training.judging)),
      far_entries_(find_far_entries(training, positions_)),
      judge_(judging_labels(training, positions_, far_entries_),
             judge_options(training, size_of(positions_)), training.how) {}

void CandidatePool::add(CandidateGroup group) {
  Vector slopes;
  for (const CandidateFacts& member : group.members) slopes.push_back(member.slope);
  judge_.add(held_out_scores(group), slopes, is_regression(group) ? kRegressionWeight : 1);
  groups_.push_back(std::move(group));
}

std::optional<Index> CandidatePool::latest(Role role) const {
  std::optional<Index> found;
  Index number = 0;
  for (const CandidateGroup& group : groups_) {
    for (const CandidateFacts& member : group.members) {
      if (member.role == role) found = number;
      ++number;
    }
  }
  return found;
}

std::vector<float> CandidatePool::held_out_scores(const CandidateGroup& group) const {
  const Index n = size_of(positions_);
  const Index width = group.size() * group.models.heads;
  std::vector<float> scores(width * n);
  Index first = 0;
  for (Index copy = 0; copy < size_of(training_.judging); ++copy) {
    const Indices& rows = training_.judging[copy];
    Indices numbers(group.size());
    std::iota(numbers.begin(), numbers.end(), copy * group.size());
    const bool is_only_copy = group.models.count == group.size();
    const Weights picked = is_only_copy ? Weights{} : group.models.picked(numbers);
    const Weights& own = is_only_copy ? group.models : picked;
    const std::vector<float> part =
        training_.pending()
            ? scores_of(training_.batch, rows, training_.for_blocks(own), training_.how)
            : scores_of(training_.batch, rows, own, training_.how);
    for (Index c = 0; c < width; ++c) {
      std::copy_n(part.data() + c * size_of(rows), size_of(rows), scores.data() + c * n + first);
    }
    add_far_entries(own, first, first + size_of(rows), scores.data());
    first += size_of(rows);
  }
  return scores;
}

void CandidatePool::add_far_entries(const Weights& models, Index first, Index end,
                                    float* scores) const {
  if (far_entries_.empty() || judged_ == FarEntries::missing) return;
  const Whitener& by = training_.whitener();
  const Weights plain = by.rotation.before(models);
  for (const FarEntry& entry : far_entries_) {
    if (entry.row < first || entry.row >= end) continue;
    const double z = (entry.value - centre_of(by, entry.place)) * by.factor[entry.place];
    const float bounded = static_cast<float>(std::clamp(z, -kFurthestEntry, kFurthestEntry));
    for (Index c = 0; c < plain.width(); ++c) {
      scores[c * size_of(positions_) + entry.row] +=
          bounded * plain.values[entry.place * plain.width() + c];
    }
  }
}

std::vector<bool> CandidatePool::rightly_labelled(const Weights& model) const {
  std::vector<float> scores =
      scores_of(training_.batch, positions_, training_.for_blocks(model), training_.how);
  add_far_entries(model, 0, size_of(positions_), scores.data());
  return judge_.rightly_labelled(scores.data());
}

// The mean has seen the judging rows, so it should label them at least as well as the copies that
// had not. If it does not, a descent has ended elsewhere in one copy than in the others, and the
// blend's offsets do not suit the mean. The best single copy then takes its place.
Weights CandidatePool::final_model(const Blend& blend) const {
  Weights best = combined(blend, true);
  // With fewer rows than parameters, any model does well on rows that it has seen.
  if (training_.copies.size() == 1 || training_.rows_per_parameter() < 1) return best;
  const std::vector<bool> by_mean = rightly_labelled(best);
  const Lead judged = judge_.lead(judge_.rightly_labelled(blend), by_mean);
  if (judged.gain < judged.error) return best;
  const Weights copies = blended(blend);
  double best_gain = 0;
  for (Index m = 0; m < copies.count; ++m) {
    Weights copy = copies.picked({m});
    const double gain = judge_.lead(rightly_labelled(copy), by_mean).gain;
    if (gain <= best_gain) continue;
    best = std::move(copy);
    best_gain = gain;
  }
  return best;
}

Weights CandidatePool::combined(const Blend& blend, bool as_one) const {
  const Index copies = size_of(training_.copies);
  Weights sum(training_.features(), as_one ? 1 : copies, judge_.heads());
  Index first = 0;
  for (const CandidateGroup& group : groups_) {
    const Vector shares = as_one ? final_shares(training_, group) : Vector(copies, 1);
    Indices targets, sources;
    Vector factors;
    for (Index m = 0; m < group.models.count; ++m) {
      const Index c = first + m % group.size();
      const Index copy = m / group.size();
      if (c >= size_of(blend.slopes) || shares[copy] * blend.slopes[c] == 0) continue;
      targets.push_back(as_one ? 0 : copy);
      sources.push_back(m);
      factors.push_back(shares[copy] * blend.slopes[c]);
    }
    sum.add(group.models, targets, sources, factors);
    first += group.size();
  }
  for (Index at = 0; at < sum.width(); ++at) sum.bias()[at] += float(blend.offsets[at % sum.heads]);
  return sum;
}

std::vector<Candidate> CandidatePool::describe(const Blend& blend) const {
  std::vector<Candidate> all;
  double total = 0;
  for (const CandidateGroup& group : groups_) {
    for (const CandidateFacts& member : group.members) {
      const Index c = size_of(all);
      const double sigma =
          std::isnan(member.sigma) ? 1 / std::max(judge_.spreads[c], 1e-3) : member.sigma;
      all.push_back({member.loss, sigma, judge_.errors[c], blend.slopes[c] * judge_.spreads[c]});
      total += all.back().share;
    }
  }
  for (Candidate& each : all) each.share = total > 0 ? each.share / total : 1.0 / size_of(all);
  return all;
}

}  // namespace halfspaces::fitting
