// Short names for the arrays that the fit passes around.
#pragma once

#include <cmath>
#include <cstdint>
#include <vector>

#include "core/buffer.hpp"
#include "halfspaces/block.hpp"

namespace halfspaces::fitting {

using Vector = std::vector<double>;
using Indices = std::vector<Index>;
using Keys = std::vector<std::uint64_t>;

template <class T>
Index size_of(const T& values) {
  return static_cast<Index>(values.size());
}

// For an array that may be very large.
template <class T>
std::vector<T> zeros(Index size) {
  std::vector<T> values;
  values.reserve(size);
  prefer_huge_pages(values.data(), size * Index{sizeof(T)});
  values.resize(size);
  return values;
}

// The log-loss, summed over classes of these weights, of predicting only their shares of `total`.
inline double loss_of_shares(const Vector& weights, double total) {
  double loss = 0;
  for (double weight : weights) {
    if (weight > 0) loss -= weight * std::log(weight / total);
  }
  return loss;
}

inline Selection selection_of(const Indices& rows) { return {rows.data(), size_of(rows)}; }

}  // namespace halfspaces::fitting
