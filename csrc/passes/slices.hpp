// Runs every panel over some rows, a slice at a time, so that a long pass can be cancelled.
#pragma once

#include <algorithm>

#include "core/parallel.hpp"
#include "core/rows.hpp"
#include "passes/panels.hpp"

namespace halfspaces {

// Calls function(panel number, first row, count). A slice holds whole batches.
template <class Function>
void in_slices(const Block& block, Index n_rows, Index batch, const std::vector<PanelStore>& stores,
               const Execution& how, Function function) {
  const Index entries =
      block.offsets ? 4 * block.offsets[block.rows] / (block.rows + 1) : block.cols;
  const Index work = (entries + 16) * stores[0].panel().stride;
  const Index slice = round_up(rows_holding(1 << 28, work), batch);
  for (Index first = 0; first < n_rows; first += slice) {
    if (first > 0 && how.poll) how.poll();
    parallel_for(static_cast<Index>(stores.size()), how,
                 [&](Index p, int) { function(p, first, std::min(slice, n_rows - first)); });
  }
}

}  // namespace halfspaces
