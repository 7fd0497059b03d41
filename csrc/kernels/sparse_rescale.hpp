// Brings a sparse lane's scale back to 1, in time proportional to its weights that are not zero.
// Large steps need this often, but they also shrink old weights to nothing, which leaves only the
// features of the last few rescalings' rows.
#pragma once

#include "kernels/sphere.hpp"

namespace halfspaces {
namespace {

// An entry of a unit vector that is this far below its rounding becomes zero.
template <class T>
constexpr T kNegligible = sizeof(T) == 4 ? 0x1p-40 : 0x1p-70;

// A bit for each group of a lane's features, set wherever a direction is not zero.
struct LiveGroups {
  template <class T>
  HALFSPACES_INLINE LiveGroups(const Lanes<T>& s, Index lane)
      : known(s.live[lane * s.live_stride]), bits(&known + 1), shift(s.live_shift) {}

  template <class I>
  HALFSPACES_INLINE void mark(const I* features, Index count) const {
    if (!known) return;
    for (Index e = 0; e < count; ++e) {
      const auto group = static_cast<std::uint64_t>(features[e]) >> shift;
      bits[group / 64] |= std::uint64_t{1} << group % 64;
    }
  }

  // Calls visit(its first weight, squares) on each group that may be live. That adds the group's
  // squared weights to the even lanes of a V, and returns whether it is still live. Returns the
  // sum.
  template <class V, class T, class Visit>
  HALFSPACES_INLINE double sift(const Lanes<T>& s, Index lane, Visit visit) const {
    const Index groups = ((s.features - 1) >> shift) + 1, words = (groups + 63) / 64;
    const Strided<T> weights{s.direction + lane * s.heads, s.feature_stride << shift};
    Index live = 0;
    double norm2 = 0;
    for (Index w = 0; w < words; ++w) {
      std::uint64_t kept = 0;
      V squares{};
      const auto keep = [&](int bit) __attribute__((always_inline)) {
        kept |= std::uint64_t{visit(weights[64 * w + bit], squares)} << bit;
      };
      if (known) {
        for (auto later = w + 8 < words ? bits[w + 8] : 0; later; later &= later - 1) {
          prefetch(weights[64 * (w + 8) + __builtin_ctzll(later)]);
        }
        for (auto left = bits[w]; left; left &= left - 1) keep(__builtin_ctzll(left));
      } else {
        const int count = w + 1 < words ? 64 : int(groups - 64 * w);
        for (int bit = 0; bit < count; ++bit) keep(bit);
      }
      bits[w] = kept, live += __builtin_popcountll(kept);
      norm2 += fold_to<2>(squares)[0];
    }
    known = 2 * live < groups;  // Otherwise marking costs more than it saves.
    return norm2;
  }

  std::uint64_t& known;  // Whether the bits are up to date.
  std::uint64_t* bits;
  int shift;
};

// The scale moves into the direction, and its running sum into the lag. These return the squared
// norm of the new direction.
template <class T>
double rescale_heads(const Lanes<T>& s, Index lane) {
  const T scale = s.scale[lane], scale_sum = s.scale_sum[lane];
  const Index to_lag = s.lag - s.direction;
  using V = Pack<double, 2>;
  return LiveGroups(s, lane).sift<V>(s, lane, [&](T* u, V& squares) __attribute__((always_inline)) {
    double part = 0;
    for (Index h = 0; h < s.heads; ++h) {
      u[h + to_lag] -= scale_sum * u[h];
      u[h] = magnitude(scale * u[h]) > kNegligible<T> ? scale * u[h] : 0;
      part += double{u[h]} * u[h];
    }
    squares[0] += part;
    return part > 0;
  });
}

// Here a group is a cache line of weights, each followed by its lag.
template <class T>
double rescale_only_column(const Lanes<T>& s) {
  using V = Vec<T>;
  V factor, sum_factor, floor;
  for (int i = 0; i < kWidth<T>; i += 2) {
    factor[i] = s.scale[0], sum_factor[i] = 0, floor[i] = kNegligible<T>;
    factor[i + 1] = 1, sum_factor[i + 1] = -s.scale_sum[0], floor[i + 1] = 0;
  }
  return LiveGroups(s, 0).sift<V>(s, 0, [&](T* line, V& squares) __attribute__((always_inline)) {
    V part{};
    for (T* at = line; at < line + 64 / sizeof(T); at += kWidth<T>) {
      const V pairs = load<V>(at), next = fma(evens_twice(pairs), sum_factor, pairs * factor);
      const V kept = only_where(abs(next) > floor, next);
      store(at, kept);
      part = fma(kept, kept, part);
    }
    squares += part;
    return !all(evens_twice(part) == 0);
  });
}

// Large steps magnify any error in the direction's length, so it is measured every time.
template <class T>
void rescale(const Lanes<T>& s, Index lane) {
  const double norm2 = s.columns == 1 ? rescale_only_column(s) : rescale_heads(s, lane);
  s.scale[lane] = T(1 / __builtin_sqrt(norm2));
  s.scale_sum[lane] = 0;
}

}  // namespace
}  // namespace halfspaces
