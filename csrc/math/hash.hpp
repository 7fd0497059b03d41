// Hashes, which stand in for random numbers.
#pragma once

#include "math/arrays.hpp"

namespace halfspaces::fitting {

// A well-stirred hash of both numbers. Every random choice of the fit is one of these, so that it
// depends on what is being chosen, and not on how many choices came before.
inline std::uint64_t mix(std::uint64_t value, std::uint64_t salt) {
  value += (salt + 1) * 0x9e3779b97f4a7c15;
  value = (value ^ (value >> 32)) * 0xd6e8feb86659fd93;
  value = (value ^ (value >> 32)) * 0xd6e8feb86659fd93;
  return value ^ (value >> 32);
}

// In [0, 1).
inline double fraction(std::uint64_t key) { return static_cast<double>(key >> 11) * 0x1p-53; }

// The positions of the keys, sorted by their leading bits.
Indices order_of(const Keys& keys);

// For each key, the position at which it first occurs.
Indices first_occurrences(const Keys& keys);

}  // namespace halfspaces::fitting
