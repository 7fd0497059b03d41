// Products between a batch of rows and a panel of weights, dense and sparse. Each output rounds the
// same way whatever tile it falls in, and whatever panel of the same layout.
#pragma once

#include "kernels/panel_by_column.hpp"

namespace halfspaces {
namespace {

using Floats = Vec<float>;
constexpr int kFloats = kWidth<float>;

// At most `count` of the rows, from the `first` on.
HALFSPACES_INLINE Selection part_of(Selection rows, Index first, Index count) {
  return {rows.rows + first, rows.count - first < count ? rows.count - first : count};
}

// A batch, and the one after it, whose rows are fetched meanwhile.
struct Batches {
  HALFSPACES_INLINE Batches(const Block& block, Selection rows, Index first, Index size,
                            Index columns)
      : now(part_of(rows, first, size)),
        next(part_of(rows, first + now.count, size)),
        ahead(block, next.count > 0 ? next : now, columns) {}

  const Selection now, next;
  ChosenLookahead ahead;
};

// Three ways to find a(i, k), the left factor of a product.
struct RowsOf {
  const float* const* rows;
  HALFSPACES_INLINE float operator()(Index i, Index k) const { return rows[i][k]; }
};
struct ColumnsOf {
  const float* const* rows;
  HALFSPACES_INLINE float operator()(Index i, Index k) const { return rows[k][i]; }
};
struct RowMajor {
  const float* values;
  Index stride;
  HALFSPACES_INLINE float operator()(Index i, Index k) const { return values[i * stride + k]; }
};

// out[i][c] (+)= sum over k in [first, last) of a(i, k) * right[k][c].
struct Product {
  const float* right;
  float* out;
  Index stride, first, last;
  bool add;
  ChosenLookahead* ahead = nullptr;
};

template <int R, int N, class A>
HALFSPACES_INLINE void multiply_tile(A a, const Product p, Index i, Index c) {
  Floats total[R][N];
  float* out = p.out + i * p.stride + c;
#pragma GCC unroll 8
  for (int r = 0; r < R; ++r) {
    for (int n = 0; n < N; ++n) {
      total[r][n] = p.add ? load<Floats>(out + r * p.stride + n * kFloats) : Floats{};
    }
  }
  const float* right = p.right + p.first * p.stride + c;
#pragma GCC unroll 2
  for (Index k = p.first; k < p.last; ++k, right += p.stride) {
    Floats b[N];
    for (int n = 0; n < N; ++n) b[n] = load<Floats>(right + n * kFloats);
#pragma GCC unroll 8
    for (int r = 0; r < R; ++r) {
      const Floats x = splat<Floats>(a(i + r, k));
      for (int n = 0; n < N; ++n) total[r][n] = fma(x, b[n], total[r][n]);
    }
  }
#pragma GCC unroll 8
  for (int r = 0; r < R; ++r) {
    for (int n = 0; n < N; ++n) store(out + r * p.stride + n * kFloats, total[r][n]);
  }
}

template <int R, int N, class A>
__attribute__((noinline)) void multiply_strip(A a, const Product p, Index i, Index end, Index c) {
  for (; i + R <= end; i += R) {
    if (p.ahead) p.ahead->turns(p.last - p.first);
    multiply_tile<R, N>(a, p, i, c);
  }
  if constexpr (R == 8 && N > 1) {
    if (i + 4 <= end) return multiply_strip<4, N>(a, p, i, end, c);
  }
  for (; i < end; ++i) multiply_tile<1, N>(a, p, i, c);
}

// Tiles hold 8 vectors or more, which hides the latency of the multiply-add. The blocks keep a
// strip of `right` and of `out` in the first-level cache.
template <class A>
void multiply(A a, Index rows, Product p) {
  constexpr Index kDepth = 192;
  constexpr Index kHeight = 64;
  constexpr int kRows = kFloats == 16 ? 8 : 4;  // AVX-512 has twice the registers.
  for (const Index last = p.last; p.first < last; p.first = p.last, p.add = true) {
    p.last = p.first + kDepth < last ? p.first + kDepth : last;
    for (Index i = 0; i < rows; i += kHeight) {
      const Index end = i + kHeight < rows ? i + kHeight : rows;
      for (Index c = 0; c < p.stride;) {
        const Index vectors = (p.stride - c) / kFloats;
        if (vectors == 1) {
          multiply_strip<8, 1>(a, p, i, end, c);
          c += kFloats;
        } else if (vectors == 2 || vectors == 4) {
          multiply_strip<kRows, 2>(a, p, i, end, c);
          c += 2 * kFloats;
        } else {
          multiply_strip<kRows, 3>(a, p, i, end, c);
          c += 3 * kFloats;
        }
      }
    }
  }
}

// to[j][i] = from[i][j]; both sizes are rounded up to a multiple of 4.
inline void transpose(const float* from, Index from_stride, Index rows, Index columns, float* to,
                      Index to_stride) {
  using Q = Pack<float, 4>;
  for (Index i = 0; i < rows; i += 4) {
    for (Index j = 0; j < columns; j += 4) {
      const float* in = from + i * from_stride + j;
      const Q a = load<Q>(in);
      const Q b = load<Q>(in + from_stride);
      const Q c = load<Q>(in + 2 * from_stride);
      const Q d = load<Q>(in + 3 * from_stride);
      const Q ab0 = __builtin_shufflevector(a, b, 0, 4, 1, 5);
      const Q ab1 = __builtin_shufflevector(a, b, 2, 6, 3, 7);
      const Q cd0 = __builtin_shufflevector(c, d, 0, 4, 1, 5);
      const Q cd1 = __builtin_shufflevector(c, d, 2, 6, 3, 7);
      float* out = to + j * to_stride + i;
      store(out, __builtin_shufflevector(ab0, cd0, 0, 1, 4, 5));
      store(out + to_stride, __builtin_shufflevector(ab0, cd0, 2, 3, 6, 7));
      store(out + 2 * to_stride, __builtin_shufflevector(ab1, cd1, 0, 1, 4, 5));
      store(out + 3 * to_stride, __builtin_shufflevector(ab1, cd1, 2, 3, 6, 7));
    }
  }
}

// Calls function(Count<N>, first column) across a panel, N <= 4 vectors at a time.
template <class Function>
HALFSPACES_INLINE void across(Index stride, Function function) {
  in_fours(stride / kFloats, [&](auto vectors, Index first) __attribute__((always_inline)) {
    function(vectors, first * kFloats);
  });
}

// Shuffled rows are read at random, and a row's offset gives the address of its entries. So the
// offset is sent for some rows before the entries.
HALFSPACES_INLINE void fetch_sparse(const Block& block, Selection coming) {
  constexpr Index kOffsetAhead = 12;
  constexpr Index kEntriesAhead = 4;
  if (coming.count <= kOffsetAhead) return;
  prefetch(block.offsets + coming.rows[kOffsetAhead]);
  const Index* span = block.offsets + coming.rows[kEntriesAhead];
  for (Index e = span[0]; e < span[1] + 15 && e < span[0] + 256; e += 16) {
    prefetch(block.values, e * 4);
    prefetch(block.columns, e * 4);
  }
}

inline void sparse_scores(const Block& block, const Batches& batches, const Panel& panel,
                          float* out) {
  const Selection batch = batches.now;
  const Index stride = panel.stride;
  for (Index r = 0; r < batch.count; ++r) {
    const Index start = block.offsets[batch.rows[r]];
    const Index end = block.offsets[batch.rows[r] + 1];
    fetch_sparse(block, {batch.rows + r, batch.count + batches.next.count - r});
    // The next row's weights are sent for meanwhile, entry by entry.
    const Index next =
        batch.count + batches.next.count > r + 1 ? block.offsets[batch.rows[r + 1]] : start;
    const Index shift = next + end - start <= block.offsets[block.rows] ? next - start : 0;
    across(stride, [&](auto vectors, Index c) __attribute__((always_inline)) {
      constexpr int N = vectors.value;
      Floats even[N] = {};
      Floats odd[N] = {};  // One sum would wait for each addition.
      const auto add = [&](Index e, Floats(&total)[N]) __attribute__((always_inline)) {
        const float* weights = panel.weights + block.columns[e] * stride + c;
        for (int at = 0; at < N * kFloats; at += 16) {
          prefetch(panel.weights + block.columns[e + shift] * stride + c + at);
        }
        const Floats x = splat<Floats>(block.values[e]);
        for (int n = 0; n < N; ++n) {
          total[n] = fma(x, load<Floats>(weights + n * kFloats), total[n]);
        }
      };
      Index e = start;
      for (; e + 2 <= end; e += 2) {
        add(e, even);
        add(e + 1, odd);
      }
      if (e < end) add(e, even);
      for (int n = 0; n < N; ++n) store(out + r * stride + c + n * kFloats, even[n] + odd[n]);
    });
  }
}

// work.by_row[r][c] = <row r of the batch, column c>.
inline void score_rows(const Block& block, Batches& batches, const Panel& panel,
                       const Workspace& work) {
  const Selection batch = batches.now;
  if (block.offsets) {
    sparse_scores(block, batches, panel, work.by_row);
  } else {
    for (Index r = 0; r < batch.count; ++r) {
      work.pointers[r] = block.values + batch.rows[r] * block.cols;
    }
    if (panel.by_column) {
      scores_by_column(batch.count, panel, work, batches.ahead);
    } else {
      multiply(
          RowsOf{work.pointers}, batch.count,
          {panel.weights, work.by_row, panel.stride, 0, panel.features, false, &batches.ahead});
    }
  }
}

// Copies `count` rows of work.by_row to work.by_column, with zeros for the rows that pad the batch.
inline void lay_by_column(Index count, const Panel& panel, const Workspace& work) {
  for (Index at = count * panel.stride; at < work.rows * panel.stride; ++at) {
    work.by_row[at] = 0;
  }
  transpose(work.by_row, panel.stride, work.rows, panel.columns, work.by_column, work.rows);
}

// Copies work.by_column back to work.by_row.
inline void lay_by_row(const Panel& panel, const Workspace& work) {
  transpose(work.by_column, work.rows, panel.columns, work.rows, work.by_row, panel.stride);
}

// out[j][c] += sum over r of row r's entry j times work.by_row[r][c], for the batch last scored.
// For sparse rows, growth[c] gains the change in the squared norm of column c of `out`.
inline void add_batch(const Block& block, Batches& batches, const Panel& panel,
                      const Workspace& work, float* out, float* growth) {
  const Selection batch = batches.now;
  const Index stride = panel.stride;
  if (panel.by_column) return add_by_column(batch.count, panel, work, out, batches.ahead);
  if (!block.offsets) {
    return multiply(ColumnsOf{work.pointers}, panel.features,
                    {work.by_row, out, stride, 0, batch.count, true, &batches.ahead});
  }
  for (Index r = 0; r < batch.count; ++r) {
    const Index start = block.offsets[batch.rows[r]];
    const Index end = block.offsets[batch.rows[r] + 1];
    across(stride, [&](auto vectors, Index c) __attribute__((always_inline)) {
      constexpr int N = vectors.value;
      Floats factor[N];
      Floats change[N] = {};
      for (int n = 0; n < N; ++n) {
        factor[n] = load<Floats>(work.by_row + r * stride + c + n * kFloats);
      }
      for (Index e = start; e < end; ++e) {
        float* at = out + block.columns[e] * stride + c;
        const Floats x = splat<Floats>(block.values[e]);
        for (int n = 0; n < N; ++n) {
          const Floats before = load<Floats>(at + n * kFloats);
          const Floats after = fma(x, factor[n], before);
          store(at + n * kFloats, after);
          change[n] += x * (before + after);  // An fma would be a longer wait.
        }
      }
      for (int n = 0; n < N; ++n) {
        float* at = growth + c + n * kFloats;
        store(at, fma(change[n], factor[n], load<Floats>(at)));
      }
    });
  }
}

// out[c] = <column c of a, column c of b>.
inline void column_products(const float* a, const float* b, const Panel& panel, float* out) {
  if (panel.by_column) {
    for (Index c = 0, step = panel.column_step; c < panel.columns; ++c) {
      out[c] = dot(a + c * step, b + c * step, step);
    }
    return;
  }
  across(panel.stride, [&](auto vectors, Index c) __attribute__((always_inline)) {
    constexpr int N = vectors.value;
    Floats total[2][N] = {};
    const auto add = [&](Index j, Floats(&part)[N]) __attribute__((always_inline)) {
      for (int n = 0; n < N; ++n) {
        const Index at = j * panel.stride + c + n * kFloats;
        part[n] = fma(load<Floats>(a + at), load<Floats>(b + at), part[n]);
      }
    };
    Index j = 0;
    for (; j + 2 <= panel.features; j += 2) {
      add(j, total[0]);
      add(j + 1, total[1]);
    }
    if (j < panel.features) add(j, total[0]);
    for (int n = 0; n < N; ++n) store(out + c + n * kFloats, total[0][n] + total[1][n]);
  });
}

}  // namespace
}  // namespace halfspaces
