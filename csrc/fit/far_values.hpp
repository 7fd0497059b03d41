// Values that lie far from all others in their column, such as 999999 for "unknown".
//
// A linear model multiplies them like any other value. It can either give the column a tiny weight,
// and lose its ordinary values, or use those and be certain about every row that holds a far one.
// Which costs less depends on the table, so both are tried on held-out rows.
#pragma once

#include "fit/blend/pool.hpp"

namespace halfspaces::fitting {

struct Scaling {
  Whitener whitener;
  std::vector<CostlyCode> costly_codes;
  FarEntries judged = FarEntries::as_they_are;
};

Scaling choose_scaling(const Prepared& prepared);

}  // namespace halfspaces::fitting
