// Small dense matrix products between rows and weight vectors ("columns"), tiled in registers.
// Each output is rounded the same way whatever tile it falls in.
#pragma once

#include "kernels/simd.hpp"

namespace halfspaces {
namespace {

template <class T>
using Quad = Pack<T, 4>;

template <int N>
struct Count {
  static constexpr int value = N;
};

// Calls function(Count<G>, first) over [0, count) in groups of G <= 4.
template <class Function>
HALFSPACES_INLINE void in_fours(Index count, Function function) {
  Index first = 0;
  for (; first + 4 <= count; first += 4) function(Count<4>{}, first);
  if (count - first == 1) function(Count<1>{}, first);
  if (count - first == 2) function(Count<2>{}, first);
  if (count - first == 3) function(Count<3>{}, first);
}

template <class T>
struct Strided {
  T* data;
  Index stride;
  HALFSPACES_INLINE T* operator[](Index i) const { return data + i * stride; }
};

template <bool Whole, class T>
HALFSPACES_INLINE Vec<T> load_features(const T* from, Index left) {
  if constexpr (Whole) {
    return load<Vec<T>>(from);
  } else {
    return load_first(from, static_cast<int>(left));
  }
}

template <int G, class V>
HALFSPACES_INLINE Quad<ElementOf<V>> sums(const V (&parts)[G]) {
  if constexpr (G == 1) {
    return splat<Quad<ElementOf<V>>>(sum(parts[0]));
  } else {
    return sum4(parts[0], parts[1], parts[G > 2 ? 2 : 0], parts[G > 3 ? 3 : 1]);
  }
}

template <class T>
HALFSPACES_INLINE T dot(const T* a, const T* b, Index features) {
  using V = Vec<T>;
  constexpr int W = kWidth<T>;
  V part[4] = {};
  Index j = 0;
  for (; j + 4 * W <= features; j += 4 * W) {
#pragma GCC unroll 4
    for (int i = 0; i < 4; ++i) {
      part[i] = fma(load<V>(a + j + i * W), load<V>(b + j + i * W), part[i]);
    }
  }
  for (; j + W <= features; j += W) part[0] = fma(load<V>(a + j), load<V>(b + j), part[0]);
  if (j < features) {
    part[1] = fma(load_features<false>(a + j, features - j),
                  load_features<false>(b + j, features - j), part[1]);
  }
  return sum((part[0] + part[1]) + (part[2] + part[3]));
}

template <class T>
struct Tile {
  Strided<const T> rows;
  Index count;
  Index features;
};

template <int G, int R, class T>
HALFSPACES_INLINE void dots_block(Strided<const T> rows, Index features, Strided<const T> columns,
                                  Strided<T> out, Index bytes_ahead) {
  constexpr int W = kWidth<T>;
  Vec<T> part[R][G] = {};
  const auto add = [&](auto whole, Index j) __attribute__((always_inline)) {
    Vec<T> x[R];
    for (int r = 0; r < R; ++r) x[r] = load_features<whole.value != 0>(rows[r] + j, features - j);
    for (int g = 0; g < G; ++g) {
      const Vec<T> w = load_features<whole.value != 0>(columns[g] + j, features - j);
      for (int r = 0; r < R; ++r) part[r][g] = fma(w, x[r], part[r][g]);
    }
  };
  Index j = 0;
  for (; j + W <= features; j += W) {
    // The R rows are R * features values ahead by the end; fetch them as one stream.
    for (int line = 0; line < R * int{sizeof(Vec<T>)}; line += 64) {
      prefetch(rows[0], bytes_ahead + j * R * Index{sizeof(T)} + line);
    }
    add(Count<1>{}, j);
  }
  if (j < features) add(Count<0>{}, j);
  for (int r = 0; r < R; ++r) {
    const Quad<T> result = sums(part[r]);
    for (int g = 0; g < G; ++g) out[r][g] = result[g];
  }
}

// out[r][c] = <tile.rows[r], columns[c]> for c < count.
template <class T>
void dots(const Tile<T>& tile, Strided<const T> columns, Index count, Strided<T> out) {
  in_fours(count, [&](auto group, Index c) {
    constexpr int G = group.value, R = G <= 2 ? 4 : 2;
    const Index ahead = 2048 + R * tile.rows.stride * Index{sizeof(T)};
    const auto block = [&](auto rows, Index r) __attribute__((always_inline)) {
      dots_block<G, rows.value, T>({tile.rows[r], tile.rows.stride}, tile.features,
                                   {columns[c], columns.stride}, {out[r] + c, out.stride}, ahead);
    };
    Index r = 0;
    for (; r + R <= tile.count; r += R) block(Count<R>{}, r);
    for (; r < tile.count; ++r) block(Count<1>{}, r);
  });
}

// column += factor * row; the column is padded to whole vectors.
template <class T>
HALFSPACES_INLINE void add_scaled(T* column, T factor, const T* row, Index features) {
  using V = Vec<T>;
  Index j = 0;
  for (; j + kWidth<T> <= features; j += kWidth<T>) {
    store(column + j, fma(splat<V>(factor), load<V>(row + j), load<V>(column + j)));
  }
  if (j == features) return;
  const V rest = load_features<false>(row + j, features - j);
  store(column + j, fma(splat<V>(factor), rest, load<V>(column + j)));
}

// columns[c] += sum over r, in order, of factors[r][c] * tile.rows[r], for c < count. The columns
// are padded to whole vectors. At most `MaxRows` rows.
template <int MaxRows, class T>
void accumulate(const Tile<T>& tile, Strided<const T> factors, Strided<T> columns, Index count) {
  using V = Vec<T>;
  constexpr int W = kWidth<T>;
  in_fours(count, [&](auto group, Index c) {
    constexpr int G = group.value;
    // With a small sigma most rows have no effect.
    const T* row[MaxRows];
    const T* factor[MaxRows];
    int active = 0;
    for (Index r = 0; r < tile.count; ++r) {
      row[active] = tile.rows[r];
      factor[active] = factors[r] + c;
      active += !all(load<Quad<T>>(factors[r] + c) == 0);
    }
    const auto add = [&](auto vectors, auto whole, Index j) __attribute__((always_inline)) {
      constexpr int N = vectors.value;
      V total[G][N];
      for (int g = 0; g < G; ++g) {
        for (int i = 0; i < N; ++i) total[g][i] = load<V>(columns[c + g] + j + i * W);
      }
      for (int r = 0; r < active; ++r) {
        V x[N];
        for (int i = 0; i < N; ++i) {
          x[i] = load_features<whole.value != 0>(row[r] + j + i * W, tile.features - j);
        }
        for (int g = 0; g < G; ++g) {
          for (int i = 0; i < N; ++i) total[g][i] = fma(splat<V>(factor[r][g]), x[i], total[g][i]);
        }
      }
      for (int g = 0; g < G; ++g) {
        for (int i = 0; i < N; ++i) store(columns[c + g] + j + i * W, total[g][i]);
      }
    };
    constexpr int N = G == 1 ? 8 : G == 2 ? 4 : 2;
    Index j = 0;
    for (; j + N * W <= tile.features; j += N * W) add(Count<N>{}, Count<1>{}, j);
    for (; j + 2 * W <= tile.features; j += 2 * W) add(Count<2>{}, Count<1>{}, j);
    for (; j + W <= tile.features; j += W) add(Count<1>{}, Count<1>{}, j);
    if (j < tile.features) add(Count<1>{}, Count<0>{}, j);
  });
}

}  // namespace
}  // namespace halfspaces
