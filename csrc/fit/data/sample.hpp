// What a fit knows of all its rows, and the sample of them that stays at hand.
#pragma once

#include "fit/data/table.hpp"
#include "halfspaces/passes.hpp"

namespace halfspaces::fitting {

// Turns the caller's classes and weights into the fit's: classes without weight are left out, and
// weights have mean 1.
struct Weighting {
  double largest = 1;  // Of the caller's weights. Dividing by it first keeps everything finite.
  Vector factors;      // For each of the caller's classes.
  Indices numbers;     // The same; -1 for one that is left out.

  // The floor keeps a very light row positive in float32.
  double relative(const Table& table, Index row) const {
    return std::max(table.weight(row) / largest, 1e-15);
  }
  float of(const Table& table, Index row) const {
    return static_cast<float>(relative(table, row) * factors[table.targets.classes[row]]);
  }
};

struct Census {
  Index rows = 0, columns = 0;
  double values_per_row = 0;  // Fewer than the columns if rows are fitted as sparse.
  double mean_weight = 1;     // Of the caller's.
  double effective_rows = 0;  // How many rows of equal weight they are worth.
  Vector counts, shares;      // Of each class that has weight: its rows, and its share of that.
  Indices classes;            // The caller's numbers of those classes.
  Weighting weighting;

  Index n_classes() const { return size_of(counts); }
  Index heads() const { return n_classes() == 2 ? 1 : n_classes(); }
  bool is_sparse() const { return values_per_row < columns; }
};

// Labels and weights in the form that the passes take.
struct LabelStore {
  LabelStore() = default;
  LabelStore(const Table& table, const Indices& rows, const Weighting& weighting);

  LabelStore picked(const Indices& rows) const;
  Index size() const { return size_of(classes); }
  Labels view(const std::vector<float>& row_weights) const;

  Index n_classes = 2;
  std::vector<std::int32_t> classes, folds;
  // `damped` is `weights` times the damping of long rows.
  std::vector<float> weights, damped, soft;
};

struct Sample {
  Table table;
  Indices rows;
  LabelStore labels;   // Each class has its share of the weight, which has mean 1.
  Keys keys;           // A hash of each row's values.
  Keys distinct_keys;  // The same, but each further copy of a row has a key of its own.
  Indices firsts;      // The position of each row's first copy.
  Indices shuffled;    // Positions in a random order that follows from those keys.
  bool is_whole;

  Sample(Table chosen, const Census& census, std::uint64_t seed, const Execution& how);

  Index size() const { return size_of(rows); }
  // Positions of at most `count` random rows, in order. One more row changes at most one of them.
  Indices some(double count) const;
  Indices rows_at(const Indices& positions) const;
};

}  // namespace halfspaces::fitting
