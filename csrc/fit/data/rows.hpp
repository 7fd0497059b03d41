// What the fit asks of its rows, wherever they live: a sample, sums over all, and a descent.
#pragma once

#include <memory>

#include "fit/data/folds.hpp"
#include "fit/whiten/whitener.hpp"

namespace halfspaces::fitting {

// Whitened rows with their labels.
struct Batch {
  Gathering rows;
  LabelStore labels;

  void damp_long_rows();
};

// How rows beyond the sample are read: as the sample's were, but dense ones without the rotation.
struct Reader {
  Whitener whitener;
  Weighting weighting;
  FoldRule rule;

  void read(const Table& table, const Indices& rows, const FoldFinder& finder, Batch& out,
            const Execution& how) const;
};

// A very long row is damped in a descent, which it would throw far, but not in a logistic
// regression.
enum class LongRows { damped, as_they_are };

// A sum over rows. The answers of the parts of a table add up to that of the whole.
struct Request {
  enum Kind {
    tally,         // The stored entries; then each class's rows, weights and squared weights.
    column_sizes,  // See columns.hpp.
    class_sums,    // (folds + 1, classes, features + 1): the rows' weighted sum, and their weight.
    gradients,     // Each model's loss, and then the gradients, laid out as the models are.
  };
  Kind kind = tally;
  std::shared_ptr<const Reader> reader;  // A tally needs only its `weighting.largest`.
  Index folds = 0;                       // Rows in none of them come last.
  Weights models;
  Losses losses;
  LongRows long_rows = LongRows::damped;
};

// Of the last two kinds: adds the batch's part to `sums`, which start empty.
void add_sums(const Request& request, const Batch& batch, Vector& sums, const Execution& how);
// Replaces the models by the sums of their gradients over the batch, and returns their losses.
Vector sum_gradients(const Batch& batch, const Losses& losses, LongRows long_rows, Weights& models,
                     const Execution& how);
Vector answer(const Request& request, const Table& table, const Execution& how);

// The ridge regressions of a fit stop by themselves, but at the latest after so many passes over
// the rows. On a cluster each pass is a round of tasks.
constexpr Index kMostLocalPasses = 300;
constexpr Index kMostRemotePasses = 36;

class Training;

class Rows {
 public:
  virtual ~Rows() = default;

  virtual Index columns() const = 0;
  virtual double largest_weight() const = 0;
  // How many values the sample may hold and still be all the rows.
  virtual double room() const { return 0; }

  virtual Index most_passes() const { return kMostRemotePasses; }

  // About shares[k] of the rows of each class k. The table's arrays must outlive the fit.
  virtual Table sample(const Vector& shares, std::uint64_t seed) = 0;
  virtual Vector total(const Request& request) = 0;
  // Runs a stage over all rows, in whitened coordinates. By default it uses only `total`.
  virtual void descend(Training& training, const Stage& stage, Weights& models);
  // Row-major (rows, heads): each row's scores under the model, of one a fold, that ignored it.
  virtual std::vector<float> own_scores(const Training&, const Weights&) { return {}; }
};

// Rows in this process: arrays, sparse rows and memory maps.
class LocalRows : public Rows {
 public:
  LocalRows(Table table, const Execution& how) : table_(std::move(table)), how_(how) {}

  Index columns() const override { return table_.X.cols(); }
  double largest_weight() const override;
  double room() const override;
  Index most_passes() const override { return kMostLocalPasses; }
  Table sample(const Vector& shares, std::uint64_t seed) override;
  Vector total(const Request& request) override { return answer(request, table_, how_); }
  void descend(Training& training, const Stage& stage, Weights& models) override;
  std::vector<float> own_scores(const Training& training, const Weights& copies) override;

  const Table& table() const { return table_; }

 private:
  Table table_;
  Execution how_;
};

Census take_census(Rows& rows, const Vector& class_weights);
Table draw_sample(Rows& rows, const Census& census, std::uint64_t seed);

}  // namespace halfspaces::fitting
