// Blocks of float32 rows.
#pragma once

#include <cstdint>

#include "halfspaces/error.hpp"
#include "halfspaces/execution.hpp"
#include "halfspaces/matrix.hpp"

namespace halfspaces {

// Finite rows: row-major if `offsets` is null, and otherwise compressed
// sparse rows whose columns are below `cols`, in any order. The passes over a block trust this.
struct Block {
  Index rows = 0;
  Index cols = 0;
  const float* values = nullptr;
  const std::int32_t* columns = nullptr;
  const Index* offsets = nullptr;
};

// Row numbers, in any order and with any repeats.
struct Selection {
  const Index* rows = nullptr;
  Index count = 0;
};

}  // namespace halfspaces
