// Which rows are held out from which models.
#pragma once

#include "fit/data/sample.hpp"

namespace halfspaces::fitting {

constexpr int kFolds = 3;

// The fold of a row beyond the sample.
struct FoldRule {
  std::uint64_t seed = 0;
  // With `by_hash`, every row is in the fold that its hash names. Otherwise a row is held out if
  // the hash of its values or of its group is among `held`.
  bool by_hash = false;
  bool by_chance = false;  // Equal rows are separate observations, and need not share a fold.
  Keys held;
  bool by_groups = false;
};

struct Folds {
  Index count = 0;  // 0 if no rows can be held out, so that models are judged on their own rows.
  FoldRule rule;
  double held_share = 0;       // The most that a fold takes of any class.
  double effective_size = 0;   // How many independent rows of equal weight they equal.
  bool splits_groups = false;  // The caller's groups left nothing to judge by, and were ignored.
  bool is_counted = false;     // Whether the rows are a table of counts.
};

enum class HoldOut {
  enough,     // Enough rows to judge the candidates by.
  plenty,     // Enough to estimate the noise by, too.
  every_row,  // Every row, in turn.
  lasting,    // Every row, by a rule that a stream can apply to later rows.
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
