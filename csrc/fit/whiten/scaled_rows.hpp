// Some random rows of the sample, scaled on demand.
#pragma once

#include "fit/whiten/columns.hpp"

namespace halfspaces::fitting {

class ScaledRows {
 public:
  // It takes at most `count` rows. The columns and the whitener must outlive it.
  ScaledRows(const DenseColumns& columns, const Sample& sample, double count, const Whitener& by,
             const Execution& how);

  Index size() const { return size_of(rows_); }
  Dense read(Index first, Index count) const;
  Dense all() const { return read(0, size()); }

 private:
  const DenseColumns& columns_;
  const Indices rows_;
  const ColumnMap map_;
  const Execution& how_;
};

}  // namespace halfspaces::fitting
