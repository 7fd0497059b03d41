// What the fit asks of its rows, wherever they live: a sample, and sums over all of them.
#pragma once

#include <functional>
#include <memory>

#include "fit/data/folds.hpp"
#include "fit/whiten/whitener.hpp"

namespace halfspaces::fitting {

// Whitened rows with their labels.
struct LabelledBlock {
  ScaledBlock rows;
  LabelStore labels;

  void damp_long_rows();
};

// How rows beyond the sample are read: as the sample's were, but dense ones without the rotation.
struct Reader {
  Whitener whitener;
  Weighting weighting;
  FoldRule rule;

  void read(const Table& table, const Indices& rows, const FoldFinder& finder, LabelledBlock& out,
            const Execution& how) const;
};

Index rows_in_a_block(const Table& table, const Whitener& whitener);

// Calls visit(batch, its rows) for all rows in use, a block at a time.
void each_block(const Table& table, const Reader& reader, const Execution& how,
                const std::function<void(const LabelledBlock&, const Indices&)>& visit);

// The rows' weights, times their classes' factors if there are any.
std::vector<float> reweighted(const LabelStore& labels, std::vector<float> weights,
                              const Vector& class_factors);

// A very long row is damped in a descent, which it would throw far, but not in a logistic
// regression.
enum class LongRows { damped, as_they_are };

// A sum over rows. The answers of the parts of a table add up to that of the whole.
struct Request {
  enum Kind {
    tally,         // The number of stored entries, and then the ClassTotals of each class.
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
void add_sums(const Request& request, const LabelledBlock& batch, Vector& sums,
              const Execution& how);
// Replaces the models by the sums of their gradients over the batch, and returns their losses.
Vector sum_gradients(const LabelledBlock& batch, const Losses& losses, LongRows long_rows,
                     Weights& models, const Execution& how);
Vector answer(const Request& request, const Table& table, const Execution& how);

class Rows {
 public:
  virtual ~Rows() = default;

  virtual Index columns() const = 0;
  virtual double largest_weight() const = 0;
  // The rows themselves if they are in this process, and otherwise null.
  virtual const Table* at_hand() const { return nullptr; }

  // About shares[k] of the rows of each class k. The table's arrays must outlive the fit.
  virtual Table sample(const Vector& shares, std::uint64_t seed) = 0;
  virtual Vector total(const Request& request) = 0;
};

// Rows in this process: arrays, sparse rows and memory maps.
class LocalRows : public Rows {
 public:
  LocalRows(Table table, const Execution& how) : table_(std::move(table)), how_(how) {}

  Index columns() const override { return table_.X.cols(); }
  double largest_weight() const override;
  const Table* at_hand() const override { return &table_; }
  Table sample(const Vector& shares, std::uint64_t seed) override;
  Vector total(const Request& request) override { return answer(request, table_, how_); }

  const Table& table() const { return table_; }

 private:
  Table table_;
  Execution how_;
};

// The sample has at most so many rows, and a few more for rare classes.
constexpr double kMostSampleRows = 20000;

Census take_census(Rows& rows, const Vector& class_weights);
Table draw_sample(Rows& rows, const Census& census, std::uint64_t seed);

}  // namespace halfspaces::fitting
