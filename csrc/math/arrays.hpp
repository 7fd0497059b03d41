// Short names for the arrays that the fit passes around.
#pragma once

#include <cstdint>
#include <vector>

#include "halfspaces/block.hpp"

namespace halfspaces::fitting {

using Vector = std::vector<double>;
using Indices = std::vector<Index>;
using Keys = std::vector<std::uint64_t>;

template <class T>
Index size_of(const T& values) {
  return static_cast<Index>(values.size());
}

inline Selection selection_of(const Indices& rows) { return {rows.data(), size_of(rows)}; }

}  // namespace halfspaces::fitting
