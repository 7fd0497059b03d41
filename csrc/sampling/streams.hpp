// Gives every block of every stream its own generators, so that blocks can be made in any order.
#pragma once

#include "halfspaces/sampler.hpp"
#include "kernels/sampling.hpp"

namespace halfspaces {

enum class Purpose : std::uint64_t { entries, radii, flips };

// One output of SplitMix64 (Steele, Lea and Flood) from the state x: a bijection.
inline std::uint64_t split_mix(std::uint64_t x) {
  x += 0x9e3779b97f4a7c15;
  x = (x ^ (x >> 30)) * 0xbf58476d1ce4e5b9;
  x = (x ^ (x >> 27)) * 0x94d049bb133111eb;
  return x ^ (x >> 31);
}

// Every step below can be undone, so distinct (seed, branch, block, lane) never share a state.
inline void seed_generator(Generator& generator, const Stream& stream, Index block,
                           std::uint64_t number) {
  const std::uint64_t a = split_mix(stream.seed);
  const std::uint64_t b = split_mix(a + stream.branch);
  const std::uint64_t c = split_mix(b + static_cast<std::uint64_t>(block));
  auto& s = generator.state;
  constexpr int n = Generator::kLanes;
  for (int lane = 0; lane < n; ++lane) s[0][lane] = split_mix(c + number * n + lane);
  for (int lane = 0; lane < n; ++lane) s[1][lane] = split_mix(a + s[0][lane]);
  for (int lane = 0; lane < n; ++lane) s[2][lane] = split_mix(b + s[1][lane]);
  for (int lane = 0; lane < n; ++lane) s[3][lane] = split_mix(c + s[2][lane]);
}

// A source of variates of type T.
template <class T>
BitSource bit_source(const Stream& stream, Index block, Purpose purpose) {
  BitSource source{};
  const auto number = 2 * static_cast<std::uint64_t>(purpose);
  seed_generator(source.coarse, stream, block, number);
  if constexpr (sizeof(T) == 8) seed_generator(source.fine, stream, block, number + 1);
  return source;
}

}  // namespace halfspaces
