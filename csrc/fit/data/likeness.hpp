// What the audit needs to tell whether two rows are the same, or alike.
#pragma once

#include "fit/data/table.hpp"

namespace halfspaces::fitting {

// For each row, the sum of its features' bits as float32, times an odd number for each column.
// Integers sum exactly, so it is the same on every machine, and for dense and sparse rows. Review
// sheets store it, so it must never change.
void fingerprints(const Features& X, std::uint64_t* out, const Execution& how);

// Writes the chosen rows, row-major, as (x - centre) * factor, clipped to +-limit and then scaled
// to length 1.
void unit_rows(const Features& X, Selection chosen, const double* centre, const double* factor,
               float limit, float* out);

}  // namespace halfspaces::fitting
