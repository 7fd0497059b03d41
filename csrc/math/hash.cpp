#include "math/hash.hpp"

#include <numeric>

namespace halfspaces::fitting {

Indices order_of(const Keys& keys) {
  int bits = 1;
  while ((std::size_t{2} << bits) < keys.size()) ++bits;
  std::vector<std::uint32_t> next((std::size_t{1} << bits) + 1);
  Indices order(keys.size());
  for (std::uint64_t key : keys) ++next[(key >> (64 - bits)) + 1];
  std::partial_sum(next.begin(), next.end(), next.begin());
  for (Index i = 0; i < size_of(keys); ++i) order[next[keys[i] >> (64 - bits)]++] = i;
  return order;
}

Indices first_occurrences(const Keys& keys) {
  std::size_t size = 2;
  while (size < 2 * keys.size()) size *= 2;
  std::vector<std::int32_t> table(size, -1);
  Indices firsts(keys.size());
  for (Index i = 0; i < size_of(keys); ++i) {
    std::size_t at = keys[i] & (size - 1);
    while (table[at] >= 0 && keys[table[at]] != keys[i]) at = (at + 1) & (size - 1);
    if (table[at] < 0) table[at] = static_cast<std::int32_t>(i);
    firsts[i] = table[at];
  }
  return firsts;
}

}  // namespace halfspaces::fitting
