#include "fit/source/rows.hpp"

#include <cmath>
#include <numeric>

#include "fit/whiten/columns.hpp"
#include "passes/panels.hpp"

namespace halfspaces::fitting {
namespace {

// Rows are held dense up to this many columns for each entry.
constexpr double kSparseRatio = 8;
// Rows at hand of up to this many values are all copied, once.
constexpr double kResidentValues = 1 << 24;
// Of more, the sample has about so many values, or a sixteenth of the rows if that is more.
constexpr double kSampleValues = 1 << 22;
constexpr double kLeastSampleRows = 256;
// A rare class has this many rows in the sample, or all of its own.
constexpr double kSampledRowsPerClass = 64;

// Dense storage is counted only if a few of its rows suggest that it is mostly zeros.
double stored_entries(const Table& table, const Execution& how) {
  const Index n = table.size();
  const Index d = table.X.cols();
  const Index step = 1 << 12;
  if (!table.X.sparse()) {
    Indices glimpse;
    for (Index i = 0; i < std::min<Index>(n, 32); ++i) glimpse.push_back(table.row(mix(i, 0) % n));
    const double most = 2.0 * size_of(glimpse) * d / kSparseRatio;
    if (table.X.entries(selection_of(glimpse)) > most) return double(n) * d;
  }
  double entries = 0;
  for (Index first = 0; first < n; first += step) {
    if (how.poll) how.poll();
    entries += table.X.entries(selection_of(table.rows(first, step)));
  }
  return entries;
}

struct ClassTotals {
  double rows = 0;
  double weight = 0;
  double squared_weight = 0;
};

// A tally travels as plain numbers, so that the parts of a cluster can add theirs up.
Vector tally(const Table& table, const Weighting& weighting, const Execution& how) {
  std::vector<ClassTotals> classes(table.targets.n_classes);
  for (Index i = 0; i < table.size(); ++i) {
    const double weight = table.targets.weights ? weighting.relative(table, table.row(i)) : 1;
    ClassTotals& totals = classes[table.targets.classes[table.row(i)]];
    totals.rows += 1;
    totals.weight += weight;
    totals.squared_weight += weight * weight;
  }
  Vector numbers{stored_entries(table, how)};
  for (const ClassTotals& totals : classes) {
    numbers.insert(numbers.end(), {totals.rows, totals.weight, totals.squared_weight});
  }
  return numbers;
}

std::vector<ClassTotals> classes_in(const Vector& tallied) {
  std::vector<ClassTotals> classes;
  for (Index at = 1; at < size_of(tallied); at += 3) {
    classes.push_back({tallied[at], tallied[at + 1], tallied[at + 2]});
  }
  return classes;
}

// Dense rows are added up in float32, for so many rows of a set at a time.
constexpr Index kRowsInSingles = 128;

void add_class_sums(const LabelledBlock& batch, Index folds, Vector& sums) {
  const Block& block = batch.rows.block;
  const LabelStore& labels = batch.labels;
  const Index n_sets = (folds + 1) * labels.n_classes;
  const Index d = block.cols;
  if (sums.empty()) sums = zeros<double>(n_sets * (d + 1));
  Dense recent(block.offsets ? 0 : n_sets, round_up(d, kFitPadding));
  Indices n_recent(recent.rows);
  const auto move_recent = [&](Index set) {
    for (Index j = 0; j < d; ++j) sums[set * (d + 1) + j] += std::exchange(recent[set][j], 0.0f);
    n_recent[set] = 0;
  };
  const auto add_row = HALFSPACES_KERNELS(row_kernels).f32.add_row;
  for (Index i = 0; i < block.rows; ++i) {
    const Index fold = labels.folds[i] < 0 ? folds : labels.folds[i];
    const Index set = fold * labels.n_classes + labels.classes[i];
    double* sum = &sums[set * (d + 1)];
    const float weight = labels.damped[i];
    sum[d] += weight;
    if (block.offsets) {
      for (Index e = block.offsets[i]; e < block.offsets[i + 1]; ++e) {
        sum[block.columns[e]] += weight * block.values[e];
      }
    } else {
      add_row(recent[set], weight, block.values + i * d, d);
      if (++n_recent[set] == kRowsInSingles) move_recent(set);
    }
  }
  for (Index set = 0; set < recent.rows; ++set) move_recent(set);
}

}  // namespace

Index rows_in_a_block(const Table& table, const Whitener& whitener) {
  const CsrMatrix* sparse = table.X.sparse();
  const Index width =
      whitener.is_sparse && sparse ? sparse->capacity / sparse->rows : table.X.cols();
  return std::max<Index>(256, rows_holding(1 << 20, width + 16));
}

void each_block(const Table& table, const Reader& reader, const Execution& how,
                const std::function<void(const LabelledBlock&, const Indices&)>& visit) {
  const FoldFinder finder(reader.rule);
  const Index step = rows_in_a_block(table, reader.whitener);
  LabelledBlock batch;
  for (Index first = 0; first < table.size(); first += step) {
    if (how.poll) how.poll();
    const Indices rows = table.rows(first, step);
    reader.read(table, rows, finder, batch, how);
    visit(batch, rows);
  }
}

std::vector<float> reweighted(const LabelStore& labels, std::vector<float> weights,
                              const Vector& class_factors) {
  for (Index i = 0; !class_factors.empty() && i < labels.size(); ++i) {
    weights[i] = static_cast<float>(weights[i] * class_factors[labels.classes[i]]);
  }
  return weights;
}

void LabelledBlock::damp_long_rows() {
  for (Index i = 0; i < labels.size(); ++i) labels.damped[i] *= rows.damping[i];
}

void Reader::read(const Table& table, const Indices& rows, const FoldFinder& finder,
                  LabelledBlock& out, const Execution& how) const {
  out.labels = LabelStore(table, rows, weighting);
  whitener.gather(table.X, selection_of(rows), false, out.rows, how);
  finder.assign(table, rows, whitener.is_sparse, out.labels.folds, how);
  out.damp_long_rows();
}

Vector sum_gradients(const LabelledBlock& batch, const Losses& losses, LongRows long_rows,
                     Weights& models, const Execution& how) {
  const LabelStore& labels = batch.labels;
  const std::vector<float> weights = reweighted(
      labels, long_rows == LongRows::damped ? labels.damped : labels.weights, losses.class_factors);
  Vector sums(models.count);
  // The pass works on a copy of the models, so it may write over them.
  halfspaces::sum_gradients(batch.rows.block, labels.view(weights), losses.of(models),
                            {sums.data(), models.values.data(), models.bias()}, how);
  return sums;
}

void add_sums(const Request& request, const LabelledBlock& batch, Vector& sums,
              const Execution& how) {
  if (request.kind == Request::class_sums) return add_class_sums(batch, request.folds, sums);
  const Weights& models = request.models;
  Weights slopes = models;
  const Vector losses = sum_gradients(batch, request.losses, request.long_rows, slopes, how);
  sums.resize(models.count + size_of(slopes.values));
  for (Index m = 0; m < models.count; ++m) sums[m] += losses[m];
  for (Index at = 0; at < size_of(slopes.values); ++at) {
    sums[models.count + at] += slopes.values[at];
  }
}

Vector answer(const Request& request, const Table& table, const Execution& how) {
  if (request.kind == Request::tally) return tally(table, request.reader->weighting, how);
  if (request.kind == Request::column_sizes) return column_sizes(table, how);
  Vector sums;
  each_block(table, *request.reader, how, [&](const LabelledBlock& batch, const Indices&) {
    add_sums(request, batch, sums, how);
  });
  return sums;
}

double LocalRows::largest_weight() const {
  double largest = table_.targets.weights ? 0 : 1;
  for (Index i = 0; table_.targets.weights && i < table_.size(); ++i) {
    largest = std::max(largest, table_.weight(table_.row(i)));
  }
  return largest;
}

Table LocalRows::sample(const Vector& shares, std::uint64_t seed) {
  const bool all = *std::min_element(shares.begin(), shares.end()) >= 1;
  return all ? table_ : table_.sample(shares, seed);
}

Census take_census(Rows& rows, const Vector& class_weights) {
  Census census;
  auto reader = std::make_shared<Reader>();
  census.weighting.largest = reader->weighting.largest = rows.largest_weight();
  const Vector sums = rows.total({Request::tally, reader, 0, {}, {}});
  const std::vector<ClassTotals> classes = classes_in(sums);
  Vector& factors = census.weighting.factors;
  factors = class_weights;
  factors.resize(classes.size(), 1);
  const double heaviest = *std::max_element(factors.begin(), factors.end());
  double total = 0;
  double squares = 0;
  double given = 0;
  for (Index k = 0; k < size_of(factors); ++k) {
    const ClassTotals& own = classes[k];
    census.weighting.numbers.push_back(own.rows > 0 ? census.n_classes() : -1);
    if (own.rows == 0) continue;
    factors[k] = std::max(factors[k] / heaviest, 1e-15);
    census.classes.push_back(k);
    census.counts.push_back(own.rows);
    census.rows += Index(own.rows);
    census.shares.push_back(factors[k] * own.weight);
    given += own.weight;
    total += factors[k] * own.weight;
    squares += factors[k] * factors[k] * own.squared_weight;
  }
  if (census.n_classes() < 2) {
    throw Error(Errc::bad_label, "fewer than two classes have rows of positive weight");
  }
  for (double& share : census.shares) share /= total;
  for (double& factor : factors) factor *= census.rows / total;
  census.mean_weight = given / census.rows * census.weighting.largest;
  census.effective_rows = total * total / squares;
  census.columns = rows.columns();
  const double entries = std::max(sums[0] / census.rows, 1.0);
  const bool is_dense = census.columns <= kSparseRatio * std::max(entries, 4.0);
  census.values_per_row = is_dense ? census.columns : entries;
  return census;
}

Table draw_sample(Rows& rows, const Census& census, std::uint64_t seed) {
  const double wanted =
      std::max({kSampleValues / census.values_per_row, census.rows / 16.0, kLeastSampleRows});
  const double size = std::min(kMostSampleRows, wanted);
  // If the sample would be half of the rows, it and a block of the others would take more memory.
  const bool is_small = census.rows * (census.values_per_row + 8) <= kResidentValues;
  const bool fits = rows.at_hand() && (is_small || census.rows <= 2 * size);
  Vector shares(census.weighting.numbers.size(), 1);
  for (Index k = 0; !fits && k < census.n_classes(); ++k) {
    shares[census.classes[k]] =
        std::max(size / census.rows, kSampledRowsPerClass / census.counts[k]);
  }
  return rows.sample(shares, seed);
}

}  // namespace halfspaces::fitting
