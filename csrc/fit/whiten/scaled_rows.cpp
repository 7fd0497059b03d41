#include "fit/whiten/scaled_rows.hpp"

#include "core/dispatch.hpp"

namespace halfspaces::fitting {

ScaledRows::ScaledRows(const DenseColumns& columns, const Sample& sample, double count,
                       const Whitener& by, const Execution& how)
    : columns_(columns),
      rows_(sample.rows_at(sample.some(count))),
      map_{by.centre.data(), by.factor.data(), by.limit.data()},
      how_(how) {}

Dense ScaledRows::read(Index first, Index count) const {
  Dense Z(std::min(count, size() - first), columns_.size());
  in_parts({&rows_[first], Z.rows}, Z.cols, how_, [&](Index start, Selection part) {
    columns_.each_list(
        part, [&](Index i, auto list) { kernels_for(list).standardise(list, map_, Z[start + i]); });
  });
  return Z;
}

}  // namespace halfspaces::fitting
