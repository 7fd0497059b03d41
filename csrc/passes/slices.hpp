// Runs tasks over some rows, a slice at a time, so that a long pass can be cancelled.
#pragma once

#include <algorithm>

#include "core/parallel.hpp"
#include "core/rows.hpp"
#include "passes/panels.hpp"

namespace halfspaces {

// How many rows a panel gets through in a few milliseconds, in whole batches.
inline Index slice_rows(const Block& block, const Panel& panel, Index batch) {
  const Index entries =
      block.offsets ? 4 * block.offsets[block.rows] / (block.rows + 1) : block.cols;
  return round_up(rows_holding(1 << 28, (entries + 16) * panel.stride), batch);
}

// Calls function(task, first row, count) for each task and each slice of the rows.
template <class Function>
void in_slices(Index n_rows, Index slice, Index n_tasks, const Execution& how, Function function) {
  for (Index first = 0; first < n_rows; first += slice) {
    if (first > 0 && how.poll) how.poll();
    parallel_for(n_tasks, how,
                 [&](Index task, int) { function(task, first, std::min(slice, n_rows - first)); });
  }
}

}  // namespace halfspaces
