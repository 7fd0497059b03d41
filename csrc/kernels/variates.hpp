// Random words, and the uniform, normal and Laplace variates made from them.
#pragma once

#include "kernels/log_trig.hpp"
#include "kernels/sampling.hpp"

namespace halfspaces {
namespace {

template <int Bits, class U>
HALFSPACES_INLINE U rotate_left(U x) {
  return (x << Bits) | (x >> (64 - Bits));
}

void fill_words(Generator& generator, std::int32_t* out, Index count) {
  using U = Vec<std::uint64_t>;
  // Two vectors at a time where there are two, since one step waits for the one before.
  constexpr int W = kLanes<U>;
  constexpr int G = W == Generator::kLanes ? 1 : 2;
  for (int lane = 0; lane < Generator::kLanes; lane += G * W) {
    U state[G][4];
    for (int g = 0; g < G; ++g) {
      for (int k = 0; k < 4; ++k) state[g][k] = load<U>(generator.state[k] + lane + g * W);
    }
    for (Index i = 0; i < count; i += Generator::kWords) {
      for (int g = 0; g < G; ++g) {
        U* s = state[g];
        const U result = rotate_left<23>(s[0] + s[3]) + s[0];
        const U shifted = s[1] << 17;
        store(out + i + 2 * (lane + g * W), (Vec<std::int32_t>)result);
        s[2] ^= s[0];
        s[3] ^= s[1];
        s[1] ^= s[2];
        s[0] ^= s[3];
        s[2] ^= shifted;
        s[3] = rotate_left<45>(s[3]);
      }
    }
    for (int g = 0; g < G; ++g) {
      for (int k = 0; k < 4; ++k) store(generator.state[k] + lane + g * W, state[g][k]);
    }
  }
}

// Variates are made in groups of two generator steps, and in batches that stay in the L1 cache.
constexpr int kGroup = 2 * Generator::kWords;
constexpr int kBatch = 16 * kGroup;

inline Index batch_for(Index left) {
  return min<Index>((left + kGroup - 1) / kGroup * kGroup, kBatch);
}

template <class T>
struct Words {
  using V = Vec<T>;
  alignas(64) std::int32_t coarse[kBatch], fine[sizeof(T) == 4 ? 1 : kBatch];

  void draw(BitSource& source, Index count) {
    fill_words(source.coarse, coarse, count);
    if constexpr (sizeof(T) == 8) fill_words(source.fine, fine, count);
  }

  static HALFSPACES_INLINE V convert(const std::int32_t* from) {
    V value{};
    for (int i = 0; i < kWidth<T>; ++i) value[i] = static_cast<T>(from[i]);
    return value;
  }

  // Uniform on [-1, 1], and at least 2^-32 in size in float, 2^-64 in double.
  HALFSPACES_INLINE V centred(Index i) const {
    const V whole = fma(convert(coarse + i), splat<V>(0x1p-31), splat<V>(0x1p-32));
    if constexpr (sizeof(T) == 4) {
      return whole;
    } else {
      return whole + fma(convert(fine + i), splat<V>(0x1p-63), splat<V>(0x1p-64));
    }
  }

  // Uniform on (0, 1).
  HALFSPACES_INLINE V open(Index i) const {
    return min(abs(centred(i)), splat<V>(1 - (sizeof(T) == 4 ? 0x1p-24 : 0x1p-53)));
  }
};

template <class V>
HALFSPACES_INLINE V times_sign(V x, V sign) {
  return (V)((MaskOf<V>)x ^ ((MaskOf<V>)sign & (MaskOf<V>)(-V{})));
}

struct Uniform {
  template <class T>
  static void transform(const Words<T>& words, T* out, Index count) {
    for (Index i = 0; i < count; i += kWidth<T>) store(out + i, words.open(i));
  }
};

struct Laplace {
  template <class T>
  static void transform(const Words<T>& words, T* out, Index count) {
    for (Index i = 0; i < count; i += kWidth<T>) {
      store(out + i, times_sign(log(words.open(i)) * T(0.7071067811865476), words.centred(i)));
    }
  }
};

// Box and Muller: the first half of a group gives radii, the second angles. The least uniform
// puts the largest radius at 6.66 in float and 9.42 in double. Short loops overlap better than
// one long one.
struct Gaussian {
  template <class T>
  static void transform(const Words<T>& words, T* out, Index count) {
    using V = Vec<T>;
    constexpr int kHalf = kGroup / 2;
    constexpr double kPi = 3.141592653589793;
    const auto for_pairs = [count](auto body) __attribute__((always_inline)) {
      for (Index group = 0; group < count; group += kGroup) {
        for (int j = 0; j < kHalf; j += kWidth<T>) body(group + j);
      }
    };
    for_pairs([&](Index i) { store(out + i, log(words.open(i))); });
    for_pairs([&](Index i) {
      const V radius = sqrt(load<V>(out + i) * T(-2));
      const V turn = words.centred(i + kHalf);
      const V angle = fma(abs(turn), splat<V>(kPi), splat<V>(-kPi / 2));
      store(out + i, radius * sin(angle));
      store(out + i + kHalf, radius * times_sign(cos(angle), turn));
    });
  }
};

template <class Distribution, class T>
void fill(BitSource& source, T* out, Index count) {
  Words<T> words;
  for (Index done = 0; done < count; done += kBatch) {
    const Index wanted = min<Index>(count - done, kBatch);
    const Index made = batch_for(wanted);
    words.draw(source, made);
    if (made == wanted) {
      Distribution::transform(words, out + done, made);
    } else {
      alignas(64) T spare[kBatch];
      Distribution::transform(words, spare, made);
      __builtin_memcpy(out + done, spare, wanted * sizeof(T));
    }
  }
}

}  // namespace
}  // namespace halfspaces
