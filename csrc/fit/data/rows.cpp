#include "fit/data/rows.hpp"

#include <cmath>
#include <numeric>

#include "fit/train/descent.hpp"
#include "fit/train/training.hpp"
#include "fit/tuning.hpp"
#include "fit/whiten/columns.hpp"

namespace halfspaces::fitting {
namespace {

Index rows_in_a_block(const Table& table, const Whitener& whitener) {
  const CsrMatrix* sparse = table.X.sparse();
  const Index width =
      whitener.is_sparse && sparse ? sparse->capacity / sparse->rows : table.X.cols();
  return std::max<Index>(256, rows_holding(1 << 20, width + 16));
}

// Calls visit(batch, rows) for all rows in use, a block at a time.
template <class Visit>
void each_block(const Table& table, const Reader& reader, const Execution& how, Visit visit) {
  const FoldFinder finder(reader.rule);
  const Index step = rows_in_a_block(table, reader.whitener);
  Batch batch;
  for (Index first = 0; first < table.size(); first += step) {
    if (how.poll) how.poll();
    const Indices rows = table.rows(first, step);
    reader.read(table, rows, finder, batch, how);
    visit(batch, rows);
  }
}

// Dense storage is counted only if a few of its rows suggest that it is mostly zeros.
double stored_entries(const Table& table, const Execution& how) {
  const Index n = table.size(), d = table.X.cols(), step = 1 << 12;
  if (!table.X.sparse()) {
    Indices glimpse;
    for (Index i = 0; i < std::min<Index>(n, 32); ++i) glimpse.push_back(table.row(mix(i, 0) % n));
    const double most = 2.0 * size_of(glimpse) * d / kTuning.sparse_ratio;
    if (table.X.entries(selection_of(glimpse)) > most) return double(n) * d;
  }
  double entries = 0;
  for (Index first = 0; first < n; first += step) {
    if (how.poll) how.poll();
    entries += table.X.entries(selection_of(table.rows(first, step)));
  }
  return entries;
}

Vector tally(const Table& table, const Weighting& weighting, const Execution& how) {
  Vector sums(1 + 3 * table.targets.n_classes);
  sums[0] = stored_entries(table, how);
  for (Index i = 0; i < table.size(); ++i) {
    const double weight = table.targets.weights ? weighting.relative(table, table.row(i)) : 1;
    double* own = &sums[1 + 3 * table.targets.classes[table.row(i)]];
    own[0] += 1, own[1] += weight, own[2] += weight * weight;
  }
  return sums;
}

// Dense rows are added up in float32, for so many rows of a set at a time.
constexpr Index kRowsInSingles = 128;

void add_class_sums(const Batch& batch, Index folds, Vector& sums) {
  const Block& block = batch.rows.block;
  const LabelStore& labels = batch.labels;
  const Index n_sets = (folds + 1) * labels.n_classes;
  const Index d = block.cols;
  sums.resize(n_sets * (d + 1));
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

}  // namespace

void Batch::damp_long_rows() {
  for (Index i = 0; i < labels.size(); ++i) labels.damped[i] *= rows.damping[i];
}

void Reader::read(const Table& table, const Indices& rows, const FoldFinder& finder, Batch& out,
                  const Execution& how) const {
  out.labels = LabelStore(table, rows, weighting);
  whitener.gather(table.X, selection_of(rows), false, out.rows, how);
  finder.assign(table, rows, whitener.is_sparse, out.labels.folds, how);
  out.damp_long_rows();
}

Vector sum_gradients(const Batch& batch, const Losses& losses, LongRows long_rows, Weights& models,
                     const Execution& how) {
  const LabelStore& labels = batch.labels;
  const std::vector<float> weights = reweighted(
      labels, long_rows == LongRows::damped ? labels.damped : labels.weights, losses.class_factors);
  Vector sums(models.count);
  // The pass works on a copy of the models, so it may write over them.
  halfspaces::sum_gradients(batch.rows.block, labels.view(weights), losses.of(models),
                            {sums.data(), models.values.data(), models.bias()}, how);
  return sums;
}

void add_sums(const Request& request, const Batch& batch, Vector& sums, const Execution& how) {
  if (request.kind == Request::class_sums) return add_class_sums(batch, request.folds, sums);
  const Weights& models = request.models;
  Weights slopes = models;
  const Vector losses = sum_gradients(batch, request.losses, request.long_rows, slopes, how);
  sums.resize(models.count + size_of(slopes.values));
  for (Index m = 0; m < models.count; ++m) sums[m] += losses[m];
  for (Index at = 0; at < size_of(slopes.values); ++at)
    sums[models.count + at] += slopes.values[at];
}

Vector answer(const Request& request, const Table& table, const Execution& how) {
  if (request.kind == Request::tally) return tally(table, request.reader->weighting, how);
  if (request.kind == Request::column_sizes) return column_sizes(table, how);
  Vector sums;
  each_block(table, *request.reader, how,
             [&](const Batch& batch, const Indices&) { add_sums(request, batch, sums, how); });
  return sums;
}

double LocalRows::largest_weight() const {
  double largest = table_.targets.weights ? 0 : 1;
  for (Index i = 0; table_.targets.weights && i < table_.size(); ++i) {
    largest = std::max(largest, table_.weight(table_.row(i)));
  }
  return largest;
}

double LocalRows::room() const { return kTuning.resident_values; }

Table LocalRows::sample(const Vector& shares, std::uint64_t seed) {
  const bool all = *std::min_element(shares.begin(), shares.end()) >= 1;
  return all ? table_ : table_.sample(shares, seed);
}

void LocalRows::descend(Training& training, const Stage& stage, Weights& models) {
  const Reader& reader = *training.reader;
  const bool has_folds =
      *std::max_element(stage.losses.held_out.begin(), stage.losses.held_out.end()) >= 0;
  const FoldRule none;
  const FoldFinder finder(has_folds ? reader.rule : none, training.sample);
  const Index size = rows_in_a_block(table_, reader.whitener),
              count = (table_.size() + size - 1) / size;
  // A descent of few scores uses one thread, so the others read the next rows meanwhile.
  const bool overlap = how_.threads > 1 && models.width() < 32;
  Descent descent(stage, std::move(models), reader.whitener, training.pending(), how_.threads);
  Batch batches[2];
  Keys tickets[2];
  const auto read = [&](Index number, const Execution& how) {
    const Indices rows = window(table_, number % count, count, mix(number / count, stage.seed));
    reader.read(table_, rows, finder, batches[number % 2], how);
    tickets[number % 2].assign(rows.begin(), rows.end());
  };
  read(0, how_);
  for (Index number = 0, left = stage.visits; left > 0; ++number) {
    const Batch& batch = batches[number % 2];
    const Index visits = std::min(left, batch.labels.size());
    left -= visits;
    parallel_for(left > 0 ? 2 : 1, {overlap ? 2 : 1, how_.poll}, [&](Index task, int) {
      if (task == 1) return read(number + 1, overlap ? Execution{how_.threads - 1, {}} : how_);
      descent.run(batch, tickets[number % 2], visits, overlap ? Poll{} : how_.poll);
    });
    training.count_visits(visits);
  }
  models = descent.finish();
}

std::vector<float> LocalRows::own_scores(const Training& training, const Weights& copies) {
  const Weights plain = training.for_blocks(copies);
  std::vector<float> out(table_.X.rows() * copies.heads);
  const auto add = [&](const Batch& batch, const Indices& rows) {
    for (Index copy = 0; copy < copies.count; ++copy) {
      Indices own;
      for (Index i = 0; i < size_of(rows); ++i) {
        if (std::max(batch.labels.folds[i], 0) == copy) own.push_back(i);
      }
      const std::vector<float> scores = scores_of(batch, own, plain.picked({copy}), how_);
      for (Index i = 0; i < size_of(own); ++i) {
        for (Index h = 0; h < copies.heads; ++h) {
          out[rows[own[i]] * copies.heads + h] = scores[h * size_of(own) + i];
        }
      }
    }
  };
  training.sample.is_whole ? add(training.batch, training.sample.rows)
                           : each_block(table_, *training.reader, how_, add);
  return out;
}

Census take_census(Rows& rows, const Vector& class_weights) {
  Census census;
  auto reader = std::make_shared<Reader>();
  census.weighting.largest = reader->weighting.largest = rows.largest_weight();
  const Vector sums = rows.total({Request::tally, reader, 0, {}, {}});
  Vector& factors = census.weighting.factors = class_weights;
  factors.resize(size_of(sums) / 3, 1);
  const double heaviest = *std::max_element(factors.begin(), factors.end());
  double total = 0, squares = 0, given = 0;
  for (Index k = 0; k < size_of(factors); ++k) {
    const double* own = &sums[1 + 3 * k];
    census.weighting.numbers.push_back(own[0] > 0 ? census.n_classes() : -1);
    if (own[0] == 0) continue;
    factors[k] = std::max(factors[k] / heaviest, 1e-15);
    census.classes.push_back(k), census.counts.push_back(own[0]), census.rows += Index(own[0]);
    census.shares.push_back(factors[k] * own[1]);
    given += own[1], total += factors[k] * own[1], squares += factors[k] * factors[k] * own[2];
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
  const bool is_dense = census.columns <= kTuning.sparse_ratio * std::max(entries, 4.0);
  census.values_per_row = is_dense ? census.columns : entries;
  return census;
}

Table draw_sample(Rows& rows, const Census& census, std::uint64_t seed) {
  const double size =
      std::min(kTuning.sample_rows, std::max({kTuning.small_work / census.values_per_row,
                                              census.rows / 16.0, 2 * kTuning.few_rows}));
  const bool fits = census.rows * (census.values_per_row + 8) <= rows.room();
  Vector shares(census.weighting.numbers.size(), 1);
  for (Index k = 0; !fits && k < census.n_classes(); ++k) {
    shares[census.classes[k]] =
        std::max(size / census.rows, kTuning.rows_per_class / census.counts[k]);
  }
  return rows.sample(shares, seed);
}

}  // namespace halfspaces::fitting
