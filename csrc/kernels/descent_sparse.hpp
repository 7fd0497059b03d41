// One step per sparse row, in time proportional to its entries.
#pragma once

#include "kernels/epochs.hpp"
#include "kernels/lane_steps.hpp"

namespace halfspaces {
namespace {

template <class T, class I>
struct SparseRow {
  const T* values;
  const I* indices;
  Index count;
  const I* later;  // As many indices that lie further on, and may be anything.
  RowFacts<T> facts;
};

// Weights are read at random, so each is fetched this many entries before it is needed.
constexpr Index kEntriesAhead = 100;

// A new epoch opens once a scale is this small, or the sum of the scales this large. Either would
// cost the average its precision.
constexpr float kSmallestSparseScale = 0x1p-4f;
constexpr float kLargestScaleSum = 1024;

constexpr Limits kSparseLimits{0x1p8f, 2};

// Whether the indices rise, and name features.
template <class I>
HALFSPACES_INLINE bool are_valid(const I* indices, Index count, Index features) {
  using V = Pack<I, kSparseWidth<I>>;
  if (count == 0) return true;
  bool rise = indices[0] >= 0 && indices[count - 1] < features;
  if (count <= kLanes<V>) {
    for (Index e = 1; e < count; ++e) rise &= indices[e - 1] < indices[e];
    return rise;
  }
  const Index last = count - 1 - kLanes<V>;
  auto rising = load<V>(indices + last) < load<V>(indices + last + 1);
  for (Index e = 0; e < last; e += kLanes<V>) {
    rising &= load<V>(indices + e) < load<V>(indices + e + 1);
  }
  return rise && all(rising);
}

// Returns false if row i is not valid.
template <class T, class I>
HALFSPACES_INLINE bool read_row(const SparseRows<T, I>& rows, Index i, Index features,
                                SparseRow<T, I>& row) {
  const Index start = rows.indptr[i];
  const Index end = rows.indptr[i + 1];
  if (start < 0 || end < start || end > rows.capacity) return false;
  for (Index e = start; e < end; e += 64 / sizeof(T)) prefetch(rows.values + e, 2048);
  for (Index e = start; e < end; e += 64 / sizeof(I)) prefetch(rows.indices + e, 2048);
  row.values = rows.values + start;
  row.indices = rows.indices + start;
  row.count = end - start;
  row.later = row.indices + (end + kEntriesAhead <= rows.capacity ? kEntriesAhead : 0);
  row.facts = {dot(row.values, row.values, row.count), rows.labels[i],
               rows.weights ? rows.weights[i] : 1};
  for (Index e = 0; !(row.facts.norm2 <= kLargest<T>) && e < row.count; ++e) {
    if (!(magnitude(row.values[e]) <= kLargest<T>)) return false;
  }
  return are_valid(row.indices, row.count, features);
}

// Calls visit(e, the value of entry e in every lane of a V, e % 4).
template <class V, class T, class I, class Visit>
HALFSPACES_INLINE void for_entries(const SparseRow<T, I>& row, Visit visit) {
  Index e = 0;
  for (; e + 4 <= row.count; e += 4) {
    // Loads are scarcer here than shuffles.
    const Quad<T> values = in_register(load<Quad<T>>(row.values + e));
#pragma GCC unroll 4
    for (int i = 0; i < 4; ++i) {
      visit(e + i, splat<V>(kLanes<V> == 4 ? values[i] : row.values[e + i]), i);
    }
  }
  for (; e < row.count; ++e) visit(e, splat<V>(row.values[e]), 0);
}

// The sum over the row's entries of weights_of(feature) times the value.
template <class V, class T, class I, class WeightsOf>
HALFSPACES_INLINE V sparse_dot(const SparseRow<T, I>& row, WeightsOf weights_of) {
  V parts[4] = {};
  for_entries<V>(row, [&](Index e, V value, int part) __attribute__((always_inline)) {
    parts[part] = fma(weights_of(row.indices[e]), value, parts[part]);
  });
  return (parts[0] + parts[1]) + (parts[2] + parts[3]);
}

// The row's products with the vector of columns that starts at `column`. That for column 0 brings
// the row's features up to date, and has to come first.
template <class T, bool IsSingle, class I>
HALFSPACES_INLINE auto products_of(const Entries<T, IsSingle>& entries, Index column,
                                   const SparseRow<T, I>& row) {
  using V = typename Entries<T, IsSingle>::V;
  if (column > 0) return sparse_dot<V>(row, [&](Index j) { return load<V>(entries[j] + column); });
  return sparse_dot<V>(row, [&](Index j) { return entries.catch_up(j); });
}

// Steps the vector of columns that starts at `column`. Column 0 also fetches for later rows.
template <class V, class T, bool IsSingle, class I>
HALFSPACES_INLINE void add_row(const Entries<T, IsSingle>& entries, Index column, V along,
                               V lag_along, const SparseRow<T, I>& row) {
  if constexpr (IsSingle) along = V{along[0], lag_along[0]};
  for_entries<V>(row, [&](Index e, V value, int) __attribute__((always_inline)) {
    if (column == 0) entries.fetch(std::uint64_t(row.later[e]));
    T* weights = entries[row.indices[e]] + column;
    store(weights, fma(along, value, load<V>(weights)));
    if constexpr (!IsSingle) {
      T* lags = weights + entries.width();
      store(lags, fma(lag_along, value, load<V>(lags)));
    }
  });
}

template <class T, class I>
HALFSPACES_INLINE void mark_live(const Lanes<T>& s, const SparseRow<T, I>& row) {
  if (!s.epochs.counts->tracks_live) return;
  for (Index e = 0; e < row.count; ++e) {
    const auto feature = std::uint64_t(row.indices[e]);
    s.epochs.live[feature / 64] |= std::uint64_t{1} << feature % 64;
  }
}

// A step of any size, through a new epoch. That magnifies rounding errors if the step lengthens the
// old weights or the row nearly lies along them; then it changes nothing, and returns false.
template <bool IsSingle, class T, class I>
bool step_by_epoch(const Lanes<T>& s, Loss loss, Index lane, const SparseRow<T, I>& row) {
  T* score = s.scratch + (kScratchRows - 2) * s.padded_columns;
  T* residual = score + s.padded_columns;
  const Index first = lane * s.heads;
  const Index end = first + s.heads;
  const Entries<T, IsSingle> before(s);
  for (Index c = first; c < end; ++c) s.wide_lanes[c] = 0;
  for (Index e = 0; e < row.count; ++e) {
    before.catch_up(row.indices[e]);
    const T* weights = before[row.indices[e]];
    for (Index c = first; c < end; ++c) s.wide_lanes[c] += double{weights[c]} * row.values[e];
  }
  for (Index c = first; c < end; ++c) {
    score[c] = T(saturate(s.scale[lane] * s.wide_lanes[c] + s.bias[c], kScoreLimit<T>));
  }
  residuals(s, loss, score, row.facts.label, residual);
  const double size = double{s.gain[lane]} * row.facts.weight;
  // Unlike the row's own squared norm, this cannot underflow while the step still matters.
  double stretched_norm2 = 0;
  for (Index e = 0; e < row.count; ++e) {
    stretched_norm2 += (size * row.values[e]) * (size * row.values[e]);
  }
  double radial = 0;
  double squared_length = 0;
  for (Index c = first; c < end; ++c) {
    radial += size * residual[c] * s.scale[lane] * s.wide_lanes[c];
    squared_length += double{residual[c]} * residual[c] * stretched_norm2;
  }
  const double norm = __builtin_sqrt(1 + squared_length - radial * radial);
  const bool is_sound = 2 * radial * radial <= squared_length && magnitude(1 - radial) <= norm;
  if (!(is_sound && norm <= kLargest<double> && size / norm <= kLargest<T>)) return false;

  const bool must_settle = open_epoch<IsSingle>(s, lane, T((1 - radial) / norm));
  const Entries<T, IsSingle> after(s);
  for (Index e = 0; e < row.count; ++e) {
    after.catch_up(row.indices[e]);
    T* weights = after[row.indices[e]];
    for (Index c = first; c < end; ++c) weights[c] += T(size / norm * residual[c] * row.values[e]);
  }
  s.scale_sum[lane] = 1;
  step_bias(s, lane, row.facts.weight, residual + first);
  if (must_settle) settle_sparse(s);
  return true;
}

// For the lanes whose step was too large for step_on_sphere(). A lane that has to turn all its
// weights takes as long as it would for a dense row.
template <bool IsSingle, class T, class I>
void step_left_out(const Lanes<T>& s, Loss loss, const T* left_out, const SparseRow<T, I>& row) {
  for (Index k = 0; k < s.lanes; ++k) {
    if (left_out[k] == 0) continue;
    mark_live(s, row);
    if (step_by_epoch<IsSingle>(s, loss, k, row)) continue;
    settle_sparse(s);
    mark_live(s, row);
    for (Index j = 0; j < s.features; ++j) s.wide_row[j] = 0;
    for (Index e = 0; e < row.count; ++e) s.wide_row[row.indices[e]] = row.values[e];
    step_on_wide_row<T>(s, loss, k, {shrink_wide_row(s), row.facts.label, row.facts.weight});
  }
}

template <bool IsSingle, class T>
HALFSPACES_INLINE void keep_scales_in_range(const Lanes<T>& s) {
  bool in_range = true;
  for (Index k = 0; k < (IsSingle ? 1 : s.lanes); ++k) {
    in_range &= (s.scale[k] > kSmallestSparseScale) & (s.scale[k] < kLargestScale) &
                (s.scale_sum[k] < kLargestScaleSum);
  }
  if (!in_range && open_epoch<IsSingle>(s)) settle_sparse(s);
}

// These two return false if they have left out the step of some lanes, and mark those.
template <bool IsSingle, class T, class I, class Meanwhile>
HALFSPACES_INLINE bool step_single_heads(const Lanes<T>& s, Loss loss, const SparseRow<T, I>& row,
                                         T* left_out, Meanwhile meanwhile) {
  using V = typename Entries<T, IsSingle>::V;
  const Entries<T, IsSingle> entries(s);
  bool is_done = true;
  for (Index k = 0; k < (IsSingle ? 1 : s.lanes); k += kLanes<V>) {
    const V products = products_of(entries, k, row);
    LaneSteps<V> steps(s, loss, k);
    steps.start(IsSingle ? splat<V>(products[0]) : products);
    store(left_out + k, V{});
    is_done &= steps.step(row.facts, {V{}, 0}, kSparseLimits, left_out + k);
    steps.save(s, k);
    if (k == 0) meanwhile();
    add_row(entries, k, steps.along, steps.lag_along, row);
  }
  return is_done;
}

// A lane with several heads steps along the row (residual[0] x, residual[1] x, ...).
template <class T, class I>
bool step_many_heads(const Lanes<T>& s, Loss loss, const SparseRow<T, I>& row, T* left_out) {
  using Q = Quad<T>;
  using V = typename Entries<T, false>::V;
  const Entries<T, false> entries(s);
  const Strided<T> scratch{s.scratch, s.padded_columns};
  T* product = scratch[0];
  T* score = scratch[1];
  T* residual = scratch[2];
  T* along = scratch[3];
  T* lag_along = scratch[4];
  for (Index c = 0; c < s.columns; c += kLanes<V>) {
    store(product + c, products_of(entries, c, row));
    store(along + c, V{});
    store(lag_along + c, V{});
  }
  for (Index k = 0, c = 0; k < s.lanes; ++k) {
    for (Index h = 0; h < s.heads; ++h, ++c) {
      score[c] = T(saturate(s.scale[k] * product[c] + s.bias[c], kScoreLimit<T>));
    }
  }
  residuals(s, loss, score, row.facts.label, residual);

  bool is_done = true;
  for (Index k = 0, first = 0; k < s.lanes; ++k, first += s.heads) {
    T m = 0;
    T residual2 = 0;
    for (Index c = first; c < first + s.heads; ++c) {
      m += residual[c] * product[c];
      residual2 += residual[c] * residual[c];
    }
    const Q size = splat<Q>(s.gain[k] * row.facts.weight);
    const Step<Q> step = step_on_sphere<Q>({size, splat<Q>(1)}, size * (s.scale[k] * m),
                                           splat<Q>(residual2 * row.facts.norm2),
                                           splat<Q>(s.scale[k]), kSparseLimits);
    left_out[k] = !step.safe[0];
    if (!step.safe[0]) {
      is_done = false;
      continue;
    }
    for (Index c = first; c < first + s.heads; ++c) {
      along[c] = step.along[0] * residual[c];
      lag_along[c] = along[c] * s.scale_sum[k];
    }
    s.scale[k] = step.scale[0];
    s.scale_sum[k] += s.scale[k];
    step_bias(s, k, row.facts.weight, residual + first);
  }
  for (Index c = 0; c < s.columns; c += kLanes<V>) {
    add_row(entries, c, load<V>(along + c), load<V>(lag_along + c), row);
  }
  return is_done;
}

template <bool IsSingle, class T, class I>
Index step_sparse_rows(const Lanes<T>& s, Loss loss, const SparseRows<T, I>& rows) {
  T* left_out = s.scratch + 5 * s.padded_columns;
  SparseRow<T, I> next;
  bool is_valid = read_row(rows, 0, s.features, next);
  for (Index i = 0; i < rows.count; ++i) {
    if (!is_valid) return i;
    const SparseRow<T, I> row = next;
    // This waits for nothing, so it runs while the step is being worked out.
    const auto prepare_next = [&]() __attribute__((always_inline)) {
      if (i + 1 < rows.count) is_valid = read_row(rows, i + 1, s.features, next);
    };
    keep_scales_in_range<IsSingle>(s);
    mark_live(s, row);
    bool is_done;
    if (IsSingle || s.heads == 1) {
      is_done = step_single_heads<IsSingle>(s, loss, row, left_out, prepare_next);
    } else {
      prepare_next();
      is_done = step_many_heads(s, loss, row, left_out);
    }
    if (!is_done) step_left_out<IsSingle>(s, loss, left_out, row);
  }
  return rows.count;
}

template <class T, class I>
Index descend_sparse(const Lanes<T>& s, Loss loss, const SparseRows<T, I>& rows) {
  return s.columns == 1 ? step_sparse_rows<true>(s, loss, rows)
                        : step_sparse_rows<false>(s, loss, rows);
}

}  // namespace
}  // namespace halfspaces
