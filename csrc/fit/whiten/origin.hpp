// Where the origin lies in a fit that has neither an intercept nor a constant column.
//
// Such a fit cannot centre its columns. But if they lie far from zero, float32 cannot hold both
// their means and their differences. Then some combination a'x of the columns is nearly 1 in every
// row, and can serve as an intercept. So the origin moves most of the way to the mean, the fit runs
// about that point, and the intercept that this implies is spread over the weights as a multiple
// of a.
#pragma once

#include "fit/whiten/scaled_rows.hpp"

namespace halfspaces::fitting {

// Turns a whitener that centres these columns of the sample into one for a fit without an
// intercept. Returns the mean of the rows as it then scales them.
Vector place_origin(Whitener& by, const DenseColumns& columns, const Sample& sample,
                    const Execution& how);

// For rows that get no other rotation. If that mean is most of their length, it would slow every
// descent, so its direction is scaled down.
void shorten_mean(Whitener& by, const Vector& mean);

}  // namespace halfspaces::fitting
