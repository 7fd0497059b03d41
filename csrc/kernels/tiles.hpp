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
  HALFSPACES_INLINE Strided from(Index i) const { return {data + i * stride, stride}; }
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

template <class T, class Rows = Strided<const T>>
struct Tile {
  Rows rows;
  Index count;
  Index features;
};

// Fetches the rows after a tile, a few bytes at each turn of the inner loops below. Memory is then
// read all through the arithmetic, and not in bursts that it would have to wait for.
struct Lookahead {
  // Each value of the tile takes part in about `products` multiplications.
  template <class T>
  HALFSPACES_INLINE Lookahead(const Tile<T>& tile, Index products)
      : from(tile.rows[0]),
        bytes(tile.count * tile.rows.stride * Index{sizeof(T)}),
        bytes_per_turn(11 * int{sizeof(Vec<T>)} / products) {  // A turn has 8 to 12 of them.
    if (bytes < 2048) bytes = 2048;
  }
  HALFSPACES_INLINE void turn() {
    prefetch(from, bytes);
    bytes += bytes_per_turn;
  }

  const void* from;
  Index bytes, bytes_per_turn;
};

struct NoLookahead {
  HALFSPACES_INLINE void turn() {}
};

// Calls visit(read, j) for each vector of features, where read(row) is that vector of a row.
template <class T, class Ahead, class Visit>
HALFSPACES_INLINE void for_vectors(Index features, Ahead& ahead, Visit visit) {
  Index j = 0;
  for (; j + kWidth<T> <= features; j += kWidth<T>) {
    visit([j](const T* row) { return in_register(load<Vec<T>>(row + j)); }, j);
    ahead.turn();
  }
  if (j == features) return;
  visit([=](const T* row) { return load_first(row + j, static_cast<int>(features - j)); }, j);
}

template <int G, int R, class T, class Rows, class Ahead>
HALFSPACES_INLINE void dots_block(Rows rows, Index features, Strided<const T> columns,
                                  Strided<T> out, Ahead& ahead) {
  Vec<T> part[R][G] = {};
  for_vectors<T>(features, ahead, [&](auto read, Index j) __attribute__((always_inline)) {
    if constexpr (__is_same(Ahead, NoLookahead)) {
      // The R rows are R * features values ahead by the end; fetch them as one stream.
      for (int line = 0; line < R * int{sizeof(Vec<T>)}; line += 64) {
        prefetch(rows[0], 2048 + (rows.stride + j) * R * Index{sizeof(T)} + line);
      }
    }
    Vec<T> x[R];
    for (int r = 0; r < R; ++r) x[r] = read(rows[r]);
    for (int g = 0; g < G; ++g) {
      const Vec<T> w = read(columns[g]);
      for (int r = 0; r < R; ++r) part[r][g] = fma(w, x[r], part[r][g]);
    }
  });
#pragma GCC unroll 4
  for (int r = 0; r < R; ++r) {
    const Quad<T> result = sums(part[r]);
    if constexpr (G == 4) store(out[r], result);
    for (int g = 0; G < 4 && g < G; ++g) out[r][g] = result[g];
  }
}

// out[r][c] = <tile.rows[r], columns[c]> for c < count.
template <class T, class Rows, class Ahead>
void dots(Tile<T, Rows> tile, Strided<const T> columns, Index count, Strided<T> out,
          Ahead& lookahead) {
  Ahead ahead = lookahead;  // A copy stays in registers.
  in_fours(count, [&](auto group, Index c) __attribute__((always_inline)) {
    constexpr int G = group.value;
    constexpr int R = G <= 2 ? 4 : 3;
    const auto block = [&](auto rows, Index r) __attribute__((always_inline)) {
      dots_block<G, rows.value, T>(tile.rows.from(r), tile.features, columns.from(c),
                                   {out[r] + c, out.stride}, ahead);
    };
    Index r = 0;
    // A last row on its own would be slow, so four rows go as two and two.
    for (; r + R <= tile.count && (R == 4 || r + 4 != tile.count); r += R) block(Count<R>{}, r);
    for (; R == 3 && r + 2 <= tile.count; r += 2) block(Count<2>{}, r);
    for (; r < tile.count; ++r) block(Count<1>{}, r);
  });
  lookahead = ahead;
}

// The same where the products are all the work, so that they fetch the rows themselves.
template <class T>
void dots(const Tile<T>& tile, Strided<const T> columns, Index count, Strided<T> out) {
  NoLookahead none;
  dots(tile, columns, count, out, none);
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

enum class Start { from_columns, from_zero };

// columns[c] += sum over r, in order, of factors[r][c] * tile.rows[r], for c < count. The columns
// are padded to whole vectors. At most `MaxRows` rows.
template <int MaxRows, class T, class Rows, class Ahead>
void accumulate(Tile<T, Rows> tile, Strided<const T> factors, Strided<T> columns, Index count,
                Start start, Ahead& lookahead) {
  using V = Vec<T>;
  constexpr int W = kWidth<T>;
  Ahead ahead = lookahead;
  in_fours(count, [&](auto group, Index c) __attribute__((always_inline)) {
    constexpr int G = group.value;
    // With a small sigma most rows have no effect.
    const T* row[MaxRows];
    T factor[MaxRows][4];
    int active = 0;
    for (Index r = 0; r < tile.count; ++r) {
      const Quad<T> four = load<Quad<T>>(factors[r] + c);
      row[active] = tile.rows[r];
      store(factor[active], four);
      active += !all(four == 0);
    }
    const auto add = [&](auto vectors, auto whole, Index j) __attribute__((always_inline)) {
      constexpr int N = vectors.value;
      V total[G * N] = {};
      const auto place = [&](int i) { return columns[c + i / N] + j + i % N * W; };
      if (start == Start::from_columns) {
#pragma GCC unroll 12
        for (int i = 0; i < G * N; ++i) total[i] = load<V>(place(i));
      }
      for (int r = 0; r < active; ++r) {
        V x[N];
        for (int i = 0; i < N; ++i) {
          x[i] = load_features<whole.value != 0>(row[r] + j + i * W, tile.features - j);
          if constexpr (G > 1) x[i] = in_register(x[i]);
        }
#pragma GCC unroll 12
        for (int i = 0; i < G * N; ++i) {
          total[i] = fma(splat<V>(factor[r][i / N]), x[i % N], total[i]);
        }
        ahead.turn();
      }
#pragma GCC unroll 12
      for (int i = 0; i < G * N; ++i) store(place(i), total[i]);
    };
    constexpr int N = G == 1 ? 8 : G == 2 ? 4 : 3;
    Index j = 0;
    // As in dots(), four vectors go as two and two.
    for (; j + N * W <= tile.features && (N != 3 || (tile.features - j) / W != 4); j += N * W) {
      add(Count<N>{}, Count<1>{}, j);
    }
    for (; j + 2 * W <= tile.features; j += 2 * W) add(Count<2>{}, Count<1>{}, j);
    for (; j + W <= tile.features; j += W) add(Count<1>{}, Count<1>{}, j);
    if (j < tile.features) add(Count<1>{}, Count<0>{}, j);
  });
  lookahead = ahead;
}

template <int MaxRows, class T>
void accumulate(const Tile<T>& tile, Strided<const T> factors, Strided<T> columns, Index count) {
  NoLookahead none;
  accumulate<MaxRows>(tile, factors, columns, count, Start::from_columns, none);
}

}  // namespace
}  // namespace halfspaces
