// Products between a batch of dense rows and a panel whose columns are contiguous. Vectors then run
// along the features, so none of their lanes is idle however few the models are.
#pragma once

#include "kernels/fit.hpp"
#include "kernels/tiles.hpp"

namespace halfspaces {
namespace {

// Rows that lie anywhere, for a Tile.
struct Scattered {
  const float* const* data;
  HALFSPACES_INLINE const float* operator[](Index i) const { return data[i]; }
  HALFSPACES_INLINE Scattered from(Index i) const { return {data + i}; }
};

// As Lookahead, for the chosen rows of a block. It has no branch, which would fail once a row.
class ChosenLookahead {
 public:
  HALFSPACES_INLINE ChosenLookahead(const Block& block, Selection rows, Index columns)
      : values_(block.values),
        rows_(rows.rows),
        last_(rows.count - 1),
        row_bytes_(block.cols * sizeof(float)) {
    const std::uint64_t bytes = 6 * sizeof(Vec<float>) / columns + 1;
    step_ = ((bytes < 64 ? bytes : 64) << 32) / row_bytes_;
  }

  HALFSPACES_INLINE void turn() {
    const std::uint64_t row = place_ >> 32 < last_ ? place_ >> 32 : last_;
    prefetch(values_, rows_[row] * row_bytes_ + (std::uint32_t(place_) * row_bytes_ >> 32));
    place_ += step_;
  }

 private:
  const float* values_;
  const Index* rows_;
  std::uint64_t last_, row_bytes_;
  std::uint64_t step_, place_ = 0;  // In rows, with 32 bits after the point.
};

// work.by_row[r][c] = <work.pointers[r], column c>.
inline void scores_by_column(Index count, const Panel& panel, const Workspace& work,
                             ChosenLookahead& ahead) {
  dots(Tile<float, Scattered>{{work.pointers}, count, panel.features},
       Strided<const float>{panel.weights, panel.column_step}, panel.columns,
       Strided<float>{work.by_row, panel.stride}, ahead);
}

// Column c of `out` gains work.by_row[r][c] times work.pointers[r], for each r.
inline void add_by_column(Index count, const Panel& panel, const Workspace& work, float* out,
                          ChosenLookahead& ahead) {
  constexpr Index kRows = 32;
  for (Index r = 0; r < count; r += kRows) {
    const Tile<float, Scattered> tile{
        {work.pointers + r}, count - r < kRows ? count - r : kRows, panel.features};
    accumulate<kRows, float>(tile, {work.by_row + r * panel.stride, panel.stride},
                             {out, panel.column_step}, panel.columns, Start::from_columns, ahead);
  }
}

}  // namespace
}  // namespace halfspaces
