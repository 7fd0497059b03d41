// Which rows are held out from which models.
#pragma once

#include "fit/data/sample.hpp"

namespace halfspaces::fitting {

// The fold of a row beyond the sample.
struct FoldRule {
  std::uint64_t seed = 0;
  // With `thirds`, every row is in the fold that its hash names. Otherwise a row is held out if
  // the hash of its values or of its group is among `held`.
  bool thirds = false;
  bool by_chance = false;  // Equal rows are separate observations, and need not share a fold.
  Keys held;
  bool by_groups = false;
};

struct Folds {
  Index count = 0;  // 0 if no rows can be held out, so that models are judged on their own rows.
  FoldRule rule;
  double held_share = 0;       // The most that a fold takes of any class.
  double worth = 0;            // How many independent rows of equal weight all rows are worth.
  bool splits_groups = false;  // The caller's groups left nothing to judge by, and were ignored.
  bool is_counted = false;     // Whether the rows are a table of counts.
};

enum class HoldOut {
  enough,     // to judge the candidates by;
  plenty,     // to estimate the noise by, too;
  every_row,  // in turn;
  lasting,    // the same, for a stream, whose later rows go by `thirds`.
};

// Sets the folds of the sample's labels.
Folds deal_folds(Sample& sample, const Census& census, HoldOut wanted, std::uint64_t seed);

// How many held-out rows are enough to judge by.
double judging_rows(Index n_classes);

class FoldFinder {
 public:
  explicit FoldFinder(const FoldRule& rule);
  // If `sample` is of the same table and shows no related rows, the rows need no hashing.
  FoldFinder(const FoldRule& rule, const Sample& sample);
  void assign(const Table& table, const Indices& rows, bool as_sparse,
              std::vector<std::int32_t>& folds, const Execution& how) const;

 private:
  const FoldRule& rule_;
  std::vector<bool> is_held_;  // By the low bits of a hash. A collision holds out one more row.
  std::vector<bool> is_held_row_;
};

}  // namespace halfspaces::fitting
