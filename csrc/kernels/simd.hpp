// Vectors of the width of the instruction set being compiled, on GCC/Clang vector extensions.
// Intrinsics appear in this file alone, each with a portable fallback.
#pragma once

#if defined(__AVX2__) || defined(__FMA__)
#include <immintrin.h>
#elif defined(__x86_64__)
#include <emmintrin.h>  // A small part of the above, which takes seconds to read.
#elif defined(__aarch64__)
#include <arm_neon.h>
#endif

#include "halfspaces/matrix.hpp"

// Setting this, or HALFSPACES_WIDE_AVX2, by hand runs the logic of a wider instruction set on a CPU
// that lacks it.
#ifndef HALFSPACES_VECTOR_BYTES
#if defined(__AVX512F__) || (defined(__AVX2__) && defined(HALFSPACES_WIDE_AVX2))
#define HALFSPACES_VECTOR_BYTES 64
#elif defined(__AVX2__)
#define HALFSPACES_VECTOR_BYTES 32
#else
#define HALFSPACES_VECTOR_BYTES 16
#endif
#endif

#ifdef __OPTIMIZE__
#define HALFSPACES_INLINE inline __attribute__((always_inline))
#else  // Inlining everything would make a build with sanitizers several times slower.
#define HALFSPACES_INLINE inline
#endif

namespace halfspaces {
namespace {

template <class T, int N>
struct VectorOf {
  typedef T type __attribute__((vector_size(N * sizeof(T))));
};
template <class T, int N>
using Pack = typename VectorOf<T, N>::type;

template <class T>
constexpr int kWidth = HALFSPACES_VECTOR_BYTES / sizeof(T);
template <class T>
using Vec = Pack<T, kWidth<T>>;

template <class V>
using ElementOf = decltype(+V{}[0]);
template <class V>
using MaskOf = decltype(V{} < V{});
template <class V>
constexpr int kLanes = sizeof(V) / sizeof(V{}[0]);

template <class T>
constexpr T kLargest = sizeof(T) == 4 ? T(__FLT_MAX__) : T(__DBL_MAX__);

// x - 0 is x for every x, so the compiler emits a plain broadcast.
template <class V, class S>
HALFSPACES_INLINE V splat(S value) {
  return static_cast<ElementOf<V>>(value) - V{};
}

// Loads and stores need only the element's alignment. Going through a typed vector, not memcpy,
// tells the compiler that a store leaves pointers and sizes alone.
template <class V, class T>
HALFSPACES_INLINE V load(const T* from) {
  typedef T Unaligned __attribute__((vector_size(sizeof(V)), aligned(sizeof(T))));
  return *reinterpret_cast<const Unaligned*>(from);
}

template <class V, class T>
HALFSPACES_INLINE void store(T* to, V value) {
  typedef T Unaligned __attribute__((vector_size(sizeof(V)), aligned(sizeof(T))));
  *reinterpret_cast<Unaligned*>(to) = value;
}

// Stops GCC from loading a value again for each instruction that uses it.
template <class V>
HALFSPACES_INLINE V in_register(V value) {
#if defined(__AVX2__) && !defined(__clang__)
  if constexpr (sizeof(V) == 16 || sizeof(V) == 32) asm("" : "+x"(value));
#endif
#if defined(__AVX512F__) && !defined(__clang__)
  if constexpr (sizeof(V) == 64) asm("" : "+v"(value));
#endif
  return value;
}

// For values that come from memory. NumPy does not align its rows to cache lines, so each load of
// 64 bytes would span two lines, which on Zen 5 reads long rows a third slower than two of 32 do.
template <class T>
HALFSPACES_INLINE Vec<T> load_streamed(const T* from) {
#if defined(__AVX512F__) && HALFSPACES_VECTOR_BYTES == 64
  const float* floats = reinterpret_cast<const float*>(from);
  const __m512 low = _mm512_castps256_ps512(in_register(_mm256_loadu_ps(floats)));
  return (Vec<T>)_mm512_insertf32x8(low, in_register(_mm256_loadu_ps(floats + 8)), 1);
#else
  return load<Vec<T>>(from);
#endif
}

// Reads `count` < kWidth elements, and no memory past them; the other lanes are zero.
template <class T>
HALFSPACES_INLINE Vec<T> load_first(const T* from, int count) {
#if defined(__AVX512F__) && HALFSPACES_VECTOR_BYTES == 64
  if constexpr (sizeof(T) == 4) {
    return _mm512_maskz_loadu_ps(static_cast<__mmask16>((1u << count) - 1), from);
  } else {
    return _mm512_maskz_loadu_pd(static_cast<__mmask8>((1u << count) - 1), from);
  }
#elif defined(__AVX2__) && HALFSPACES_VECTOR_BYTES == 32
  if constexpr (sizeof(T) == 4) {
    return _mm256_maskload_ps(from, (__m256i)(Pack<int, 8>{0, 1, 2, 3, 4, 5, 6, 7} < count));
  } else {
    return _mm256_maskload_pd(from, (__m256i)(Pack<int, 8>{0, 0, 1, 1, 2, 2, 3, 3} < count));
  }
#else
  Vec<T> value{};
  for (int i = 0; i < kWidth<T> - 1; ++i) value[i] = i < count ? from[i] : T(0);
  return value;
#endif
}

// Writes the first `count` lanes, and no memory past them.
template <class V>
HALFSPACES_INLINE void store_first(ElementOf<V>* to, V values, int count) {
#if defined(__AVX512F__) && HALFSPACES_VECTOR_BYTES == 64
  const unsigned mask = (1u << count) - 1;
  if constexpr (__is_same(V, Pack<float, 8>)) return _mm256_mask_storeu_ps(to, mask, values);
  if constexpr (__is_same(V, Pack<float, 16>)) return _mm512_mask_storeu_ps(to, mask, values);
  if constexpr (__is_same(V, Pack<double, 8>)) return _mm512_mask_storeu_pd(to, mask, values);
#endif
  for (int i = 0; i < kLanes<V> - 1; ++i) {
    if (i < count) to[i] = values[i];
  }
}

template <class T>
HALFSPACES_INLINE Vec<double> load_as_doubles(const T* values) {
#if defined(__AVX512F__) && HALFSPACES_VECTOR_BYTES == 64
  if constexpr (sizeof(T) == 4) return _mm512_maskz_cvtps_pd(0xff, _mm256_loadu_ps(values));
#endif
#if defined(__AVX2__) && HALFSPACES_VECTOR_BYTES == 32
  if constexpr (sizeof(T) == 4) return _mm256_cvtps_pd(_mm_loadu_ps(values));  // GCC takes two.
#endif
  return __builtin_convertvector(load<Pack<T, kWidth<double>>>(values), Vec<double>);
}

// a * b + c, with one rounding where the instruction set has it.
template <class V>
HALFSPACES_INLINE V fma(V a, V b, V c) {
  [[maybe_unused]] constexpr bool single = sizeof(a[0]) == 4;
#if defined(__AVX512F__)
  if constexpr (sizeof(V) == 64 && single) return _mm512_fmadd_ps(a, b, c);
  if constexpr (sizeof(V) == 64 && !single) return _mm512_fmadd_pd(a, b, c);
#endif
#if defined(__FMA__)
  if constexpr (sizeof(V) == 32 && single) return _mm256_fmadd_ps(a, b, c);
  if constexpr (sizeof(V) == 32 && !single) return _mm256_fmadd_pd(a, b, c);
  if constexpr (sizeof(V) == 16 && single) return _mm_fmadd_ps(a, b, c);
  if constexpr (sizeof(V) == 16 && !single) return _mm_fmadd_pd(a, b, c);
#elif defined(__aarch64__)
  if constexpr (sizeof(V) == 16 && single) return vfmaq_f32(c, a, b);
  if constexpr (sizeof(V) == 16 && !single) return vfmaq_f64(c, a, b);
#endif
  return a * b + c;
}

template <class V>
HALFSPACES_INLINE V sqrt(V x) {
  constexpr bool single = sizeof(x[0]) == 4;
#if defined(__AVX512F__)
  // The masked forms, because GCC 12 warns of an uninitialised value inside the plain ones.
  if constexpr (sizeof(V) == 64 && single) return _mm512_maskz_sqrt_ps(0xffff, x);
  if constexpr (sizeof(V) == 64 && !single) return _mm512_maskz_sqrt_pd(0xff, x);
#endif
#if defined(__AVX2__)
  if constexpr (sizeof(V) == 32 && single) return _mm256_sqrt_ps(x);
  if constexpr (sizeof(V) == 32 && !single) return _mm256_sqrt_pd(x);
#endif
#if defined(__x86_64__)
  if constexpr (sizeof(V) == 16 && single) return _mm_sqrt_ps(x);
  if constexpr (sizeof(V) == 16 && !single) return _mm_sqrt_pd(x);
#endif
  for (int i = 0; i < kLanes<V>; ++i) {
    if constexpr (single) {
      x[i] = __builtin_sqrtf(x[i]);
    } else {
      x[i] = __builtin_sqrt(x[i]);
    }
  }
  return x;
}

// Whether every lane of a comparison's result is true.
template <class M>
HALFSPACES_INLINE bool all(M mask) {
#if defined(__AVX512DQ__)
  if constexpr (sizeof(M) == 64) return _mm512_movepi32_mask((__m512i)mask) == 0xffff;
#endif
#if defined(__AVX2__)
  if constexpr (sizeof(M) == 32) return _mm256_movemask_ps((__m256)mask) == 0xff;
#endif
#if defined(__x86_64__)
  if constexpr (sizeof(M) == 16) return _mm_movemask_ps((__m128)mask) == 0xf;
#endif
  auto both = mask[0];
  for (int i = 1; i < kLanes<M>; ++i) both &= mask[i];
  return both != 0;
}

// Both return b where either is NaN.
template <class V>
HALFSPACES_INLINE V min(V a, V b) {
#if defined(__AVX2__)
  // GCC would compare and blend, which lengthens every step of the descent.
  if constexpr (__is_same(V, Pack<float, 4>)) return _mm_min_ps(a, b);
  if constexpr (__is_same(V, Pack<float, 8>)) return _mm256_min_ps(a, b);
  if constexpr (__is_same(V, Pack<double, 2>)) return _mm_min_pd(a, b);
  if constexpr (__is_same(V, Pack<double, 4>)) return _mm256_min_pd(a, b);
#endif
  return a < b ? a : b;
}
template <class V>
HALFSPACES_INLINE V max(V a, V b) {
#if defined(__AVX2__)
  if constexpr (__is_same(V, Pack<float, 8>)) return _mm256_max_ps(a, b);
  if constexpr (__is_same(V, Pack<double, 4>)) return _mm256_max_pd(a, b);
#endif
  return a > b ? a : b;
}

template <class V>
HALFSPACES_INLINE V abs(V x) {
  return (V)((MaskOf<V>)x & ~(MaskOf<V>)(-V{}));
}

// Zero elsewhere.
template <class V>
HALFSPACES_INLINE V only_where(MaskOf<V> condition, V value) {
  return (V)(condition & (MaskOf<V>)value);
}

// A vector of N lanes, of which lane i is x[Pattern::source(i)].
template <int N, class Pattern, int... Sources, class V>
HALFSPACES_INLINE Pack<ElementOf<V>, N> permuted(V x) {
#if defined(__AVX512F__)
  // GCC would widen it through memory.
  if constexpr (N * sizeof(x[0]) == 64 && sizeof(V) == 16) {
    return permuted<N, Pattern>((Pack<ElementOf<V>, N>)_mm512_castps128_ps512((__m128)x));
  } else if constexpr (N * sizeof(x[0]) == 64 && sizeof(V) == 32) {
    return permuted<N, Pattern>((Pack<ElementOf<V>, N>)_mm512_castps256_ps512((__m256)x));
  } else
#endif
      if constexpr (sizeof...(Sources) == N) {
    return __builtin_shufflevector(x, x, Sources...);
  } else {
    return permuted<N, Pattern, Sources..., Pattern::source(sizeof...(Sources))>(x);
  }
}

// The pattern that takes every Step-th lane Times times over, and starts again after Period lanes.
template <int Step, int Times, int Period>
struct Regular {
  static constexpr int source(int i) { return i / Times * Step % Period; }
};

template <int Distance>
struct Exchanged {
  static constexpr int source(int i) { return i ^ Distance; }
};

// Each run of N lanes holds its sum in all of them.
template <int N, class V>
HALFSPACES_INLINE V sums_of_runs(V x) {
  if constexpr (N == 1) {
    return x;
  } else {
    return sums_of_runs<N / 2>(x + permuted<kLanes<V>, Exchanged<N / 2>>(x));
  }
}

// As permuted(), from the lanes of a followed by those of b.
template <class Pattern, int... Sources, class V>
HALFSPACES_INLINE V merged(V a, V b) {
  if constexpr (sizeof...(Sources) == kLanes<V>) {
    return __builtin_shufflevector(a, b, Sources...);
  } else {
    return merged<Pattern, Sources..., Pattern::source(sizeof...(Sources))>(a, b);
  }
}

// Of two vectors of N lanes, the first or the second Size lanes of every 2 Size, in turns.
template <int N, int Size, bool Second>
struct Interleaved {
  static constexpr int source(int i) { return (i & Size ? N + i - Size : i) + (Second ? Size : 0); }
};

template <int Size = 1, class V, int N>
HALFSPACES_INLINE void transpose(V (&rows)[N]) {
  static_assert(N == kLanes<V>);
  if constexpr (Size < N) {
#pragma GCC unroll 16
    for (int i = 0; i < N; ++i) {
      if (i & Size) continue;
      const V upper = merged<Interleaved<N, Size, false>>(rows[i], rows[i + Size]);
      rows[i + Size] = merged<Interleaved<N, Size, true>>(rows[i], rows[i + Size]);
      rows[i] = upper;
    }
    transpose<2 * Size>(rows);
  }
}

template <class V>
HALFSPACES_INLINE V lane_numbers() {
  V numbers{};
  for (int i = 0; i < kLanes<V>; ++i) numbers[i] = i;
  return numbers;
}

// The last lane of the first half of each run of 2 Size lanes, for all lanes of that run.
template <int Size>
struct EndOfFirstHalf {
  static constexpr int source(int i) { return i / (2 * Size) * 2 * Size + Size - 1; }
};

// Lane i holds the sum of the lanes up to and including i.
template <int Size = 1, class V>
HALFSPACES_INLINE V running_sums(V x) {
  if constexpr (Size == kLanes<V>) {
    return x;
  } else {
    V in_second_half{};
    for (int i = 0; i < kLanes<V>; ++i) in_second_half[i] = (i & Size) != 0;
    return running_sums<2 * Size>(
        fma(permuted<kLanes<V>, EndOfFirstHalf<Size>>(x), in_second_half, x));
  }
}

template <class V>
HALFSPACES_INLINE V last_of(V x) {
  return permuted<kLanes<V>, EndOfFirstHalf<kLanes<V>>>(x);
}

// The N values at `from`, over and over.
template <int N, class T>
HALFSPACES_INLINE Vec<T> load_repeated(const T* from) {
  [[maybe_unused]] constexpr int kBytes = N * sizeof(T);
  // Compilers would load and then shuffle, where one load does both.
#if defined(__AVX512F__) && HALFSPACES_VECTOR_BYTES == 64
  const float* floats = reinterpret_cast<const float*>(from);
  if constexpr (kBytes == 16) {
    return (Vec<T>)_mm512_maskz_broadcast_f32x4(0xffff, _mm_loadu_ps(floats));
  }
  if constexpr (kBytes == 32) {
    return (Vec<T>)_mm512_maskz_broadcast_f32x8(0xffff, _mm256_loadu_ps(floats));
  }
#elif defined(__AVX2__) && HALFSPACES_VECTOR_BYTES == 32
  if constexpr (kBytes == 16) {
    return (Vec<T>)_mm256_broadcast_ps(reinterpret_cast<const __m128*>(from));
  }
#endif
  if constexpr (N == 1) {
    return splat<Vec<T>>(*from);
  } else if constexpr (kBytes == 8) {
    double pair;
    __builtin_memcpy(&pair, from, sizeof pair);
    return (Vec<T>)splat<Vec<double>>(pair);
  } else {
    return permuted<kWidth<T>, Regular<1, 1, N>>(load<Pack<T, N>>(from));
  }
}

// Adds the upper half of the lanes to the lower half until N are left.
template <int N, class V>
HALFSPACES_INLINE Pack<ElementOf<V>, N> fold_to(V x) {
  if constexpr (kLanes<V> == N) {
    return x;
  } else if constexpr (kLanes<V> == 4) {
    return fold_to<N>(__builtin_shufflevector(x, x, 0, 1) + __builtin_shufflevector(x, x, 2, 3));
  } else if constexpr (kLanes<V> == 8) {
    return fold_to<N>(__builtin_shufflevector(x, x, 0, 1, 2, 3) +
                      __builtin_shufflevector(x, x, 4, 5, 6, 7));
  } else {
    return fold_to<N>(__builtin_shufflevector(x, x, 0, 1, 2, 3, 4, 5, 6, 7) +
                      __builtin_shufflevector(x, x, 8, 9, 10, 11, 12, 13, 14, 15));
  }
}

template <class V>
HALFSPACES_INLINE ElementOf<V> sum(V x) {
  if constexpr (kLanes<V> == 2) {
    return x[0] + x[1];
  } else {
    const auto four = fold_to<4>(x);
    return (four[0] + four[2]) + (four[1] + four[3]);
  }
}

// {sum(a), sum(b), sum(c), sum(d)}, rounded exactly as sum() rounds.
template <class V>
HALFSPACES_INLINE Pack<ElementOf<V>, 4> sum4(V a, V b, V c, V d) {
  if constexpr (kLanes<V> == 2) {
    return Pack<ElementOf<V>, 4>{sum(a), sum(b), sum(c), sum(d)};
  } else {
    const auto p = fold_to<4>(a);
    const auto q = fold_to<4>(b);
    const auto r = fold_to<4>(c);
    const auto s = fold_to<4>(d);
    const auto pq =
        __builtin_shufflevector(p, q, 0, 1, 4, 5) + __builtin_shufflevector(p, q, 2, 3, 6, 7);
    const auto rs =
        __builtin_shufflevector(r, s, 0, 1, 4, 5) + __builtin_shufflevector(r, s, 2, 3, 6, 7);
    return __builtin_shufflevector(pq, rs, 0, 2, 4, 6) +
           __builtin_shufflevector(pq, rs, 1, 3, 5, 7);
  }
}

// Prefetching never faults, so the address may lie past the end of the data.
HALFSPACES_INLINE void prefetch(const void* base, Index bytes_ahead = 0) {
  __builtin_prefetch(reinterpret_cast<const void*>(reinterpret_cast<std::uintptr_t>(base) +
                                                   static_cast<std::uintptr_t>(bytes_ahead)));
}

}  // namespace
}  // namespace halfspaces
