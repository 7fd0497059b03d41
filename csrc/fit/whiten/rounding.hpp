// Columns that hold only rounding error.
#pragma once

#include "fit/data/sample.hpp"

namespace halfspaces::fitting {

// What is left of a sum that should cancel, such as (a + b) - a - b, is tiny and often exactly 0.
// Scaled up, it would get a huge coefficient. Such a column is used only if the classes' means in
// it differ significantly. `factors` are those of the caller's `columns`, or of all if none.
void ignore_rounding_errors(const Sample& sample, const Indices& columns, const Vector& sizes,
                            Vector& factors);

}  // namespace halfspaces::fitting
