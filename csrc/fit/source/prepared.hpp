// What a fit settles before it trains anything: its sample, and who is held out from whom.
#pragma once

#include "fit/data/noise.hpp"
#include "fit/source/rows.hpp"

namespace halfspaces::fitting {

struct Prepared {
  Prepared(Rows& rows, const FitOptions& options, HoldOut wanted, const Execution& how);

  Rows& rows;
  const FitOptions& options;
  const Execution& how;
  const HoldOut wanted;
  const Census census;
  Sample sample;
  const Folds folds;
  const NoiseBelief belief;
  const Vector column_sizes;  // Of sparse rows, as in columns.hpp; empty for dense ones.
  // For each fold, the positions in the sample of the rows that judge the candidates.
  const std::vector<Indices> judging;
};

}  // namespace halfspaces::fitting
