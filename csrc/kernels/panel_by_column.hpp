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

// As Lookahead, for the chosen rows of a dense block: two cache lines every few turns.
class ChosenLookahead {
 public:
  HALFSPACES_INLINE ChosenLookahead(const Block& block, Selection rows, Index columns)
      : values_(block.values),
        row_(rows.rows),
        last_(rows.rows + rows.count - 1),
        row_bytes_(block.cols * sizeof(float)) {
    // A row takes part in two products, and a turn has up to 12 multiplications of vectors.
    const Index turns = 2 * block.cols * columns / (12 * kWidth<float>);
    const Index fetches = (row_bytes_ + kOverhang + 127) / 128;
    period_ = turns > fetches ? turns / fetches : 1;
    if (block.rows * row_bytes_ <= kCachedBytes) wait_ = kNever;
  }

  HALFSPACES_INLINE void turn() {
    if (--wait_ == 0) {
      fetch();
      wait_ = period_;
    }
  }
  HALFSPACES_INLINE void turns(Index count) {
    for (wait_ -= count; wait_ <= 0; wait_ += period_) fetch();
  }

 private:
  // A row that starts inside a cache line reaches this much further into others.
  static constexpr Index kOverhang = 60;
  // A block this small stays in cache, where fetching costs more than it saves.
  static constexpr Index kCachedBytes = 1 << 20, kNever = Index{1} << 62;

  // Without a branch, which would be mispredicted once a row.
  HALFSPACES_INLINE void fetch() {
    const Index at = *row_ * row_bytes_ + byte_;
    prefetch(values_, at);
    prefetch(values_, at + 64);
    const bool has_more = byte_ + 128 < row_bytes_ + kOverhang;
    byte_ = (byte_ + 128) & -Index{has_more};
    row_ += !has_more & (row_ < last_);
  }

  const float* values_;
  const Index *row_, *last_;
  Index row_bytes_, period_, wait_ = 1, byte_ = 0;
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
