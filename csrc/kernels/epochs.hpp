// The epochs of the sparse layout; see Epochs in descent.hpp.
#pragma once

#include "kernels/sphere.hpp"

namespace halfspaces {
namespace {

// A factor this small leaves weights far below their rounding, and becomes zero.
template <class T>
constexpr T kNegligible = sizeof(T) == 4 ? 0x1p-50 : 0x1p-90;

template <class T>
constexpr int kSparseWidth =
    kWidth<T> < int{kSparseBytes / sizeof(T)} ? kWidth<T> : kSparseBytes / sizeof(T);

// The entries of the features. With a single column, one is {weight, lag, stamp, 0}.
template <class T, bool IsSingle>
struct Entries {
  using V = Pack<T, IsSingle ? 4 : kSparseWidth<T>>;

  HALFSPACES_INLINE explicit Entries(const Lanes<T>& s)
      : first_(s.direction),
        stamps_(s.epochs.stamps),
        table_(s.epochs.table),
        width_(s.lag - s.direction),
        now_(stamp_of<T>(s.epochs.counts->current)) {}

  // Of an entry's weights, with their padding.
  HALFSPACES_INLINE Index width() const { return IsSingle ? 1 : width_; }
  HALFSPACES_INLINE Index stride() const { return IsSingle ? 4 : 2 * width_; }
  HALFSPACES_INLINE T* operator[](Index feature) const { return first_ + feature * stride(); }
  HALFSPACES_INLINE T& stamp(Index feature) const {
    return IsSingle ? first_[4 * feature + 2] : stamps_[feature];
  }

  // The feature may be any number.
  HALFSPACES_INLINE void fetch(std::uint64_t feature) const {
    prefetch(first_, Index(feature * stride() * sizeof(T)));
    if (!IsSingle) prefetch(stamps_, Index(feature * sizeof(T)));
  }

  // Brings a feature to the current epoch. Returns its first weights.
  HALFSPACES_INLINE V catch_up(Index feature) const {
    T* entry = (*this)[feature];
    const T* factors = table_ + stride() * epoch_of(stamp(feature));
    if constexpr (IsSingle) {
      const V old = in_register(load<V>(entry));
      const V kept = __builtin_shufflevector(V{0, 0, now_, 0}, old, 0, 5, 2, 3);
      const V found = fma(splat<V>(old[0]), load<V>(factors), kept);
      store(entry, found);
      return found;
    } else {
      T* lags = entry + width_;
      for (Index c = 0; c < width_; c += kLanes<V>) {
        const V weights = load<V>(entry + c);
        store(lags + c, fma(weights, load<V>(factors + width_ + c), load<V>(lags + c)));
        store(entry + c, weights * load<V>(factors + c));
      }
      stamp(feature) = now_;
      return load<V>(entry);
    }
  }

 private:
  T* const first_;
  T* const stamps_;
  const T* const table_;
  const Index width_;
  const T now_;
};

template <class T>
void start_epoch(const Lanes<T>& s, Index epoch) {
  T* factors = s.epochs.table + epoch * s.layout.block_stride;
  const Index width = s.lag - s.direction;
  for (Index c = 0; c < width; ++c) {
    factors[c] = 1;
    factors[width + c] = 0;
  }
  s.epochs.counts->current = epoch;
}

template <class T>
struct ColumnScales {
  T *scales, *sums;
};

// Each column's copy of its lane's scale and of the sum of those, in the first rows of the scratch.
template <class T>
ColumnScales<T> scales_of_columns(const Lanes<T>& s) {
  const ColumnScales<T> by{s.scratch, s.scratch + s.padded_columns};
  for (Index k = 0, c = 0; k < s.lanes; ++k) {
    for (Index h = 0; h < s.heads; ++h, ++c) {
      by.scales[c] = s.scale[k];
      by.sums[c] = s.scale_sum[k];
    }
  }
  for (Index c = s.columns; c < s.padded_columns; ++c) by.scales[c] = by.sums[c] = 0;
  return by;
}

// Calls is_live(feature) on each feature that may have a weight or a lag, and notes the answers.
template <class T, class IsLive>
HALFSPACES_INLINE void sift_features(const Lanes<T>& s, IsLive is_live) {
  std::uint64_t* words = s.epochs.live;
  const bool is_tracked = s.epochs.counts->tracks_live;
  Index n_live = 0;
  for (Index first = 0; first < s.features; first += 64, ++words) {
    std::uint64_t kept = 0;
    if (is_tracked) {
      for (std::uint64_t left = *words; left; left &= left - 1) {
        const int bit = __builtin_ctzll(left);
        kept |= std::uint64_t{is_live(first + bit)} << bit;
      }
    } else {
      const int count = s.features - first < 64 ? int(s.features - first) : 64;
      for (int bit = 0; bit < count; ++bit) kept |= std::uint64_t{is_live(first + bit)} << bit;
    }
    *words = kept;
    if (kept) n_live += __builtin_popcountll(kept);
  }
  // With more, marking them costs more than it saves.
  s.epochs.counts->tracks_live = 16 * n_live < s.features;
}

template <class T, bool IsSingle>
void settle_entries(const Lanes<T>& s) {
  const Entries<T, IsSingle> entries(s);
  const Index columns = IsSingle ? 1 : s.columns;
  const Index features = s.features;
  double* const total = s.total;
  const ColumnScales<T> by = scales_of_columns(s);
  double only_norm2 = 0;
  double* norm2 = IsSingle ? &only_norm2 : s.wide_lanes;
  for (Index c = 0; c < columns; ++c) norm2[c] = 0;
  sift_features(s, [&](Index j) __attribute__((always_inline)) {
    const auto first = entries.catch_up(j);
    T* weights = entries[j];
    T* lags = weights + entries.width();
    bool is_live = false;
    for (Index c = 0; c < columns; ++c) {
      const T stored = IsSingle ? first[0] : weights[c];
      total[c * features + j] += double{by.sums[c]} * stored - (IsSingle ? first[1] : lags[c]);
      const Quad<T> weight = splat<Quad<T>>(by.scales[c] * stored);
      const Quad<T> kept = only_where(abs(weight) > kNegligible<T>, weight);
      weights[c] = kept[0];
      lags[c] = 0;
      norm2[c] += double{kept[0]} * kept[0];
      is_live |= kept[0] != 0;
    }
    entries.stamp(j) = 0;
    return is_live;
  });
  for (Index k = 0; k < s.lanes; ++k) {
    double lane_norm2 = 0;
    for (Index h = 0; h < s.heads; ++h) lane_norm2 += norm2[k * s.heads + h];
    finish_settling(s, k, lane_norm2);
  }
  start_epoch(s, 0);
  s.epochs.counts->oldest = 0;
}

// As settle(), for all lanes of the sparse layout. It leaves every feature in epoch 0.
template <class T>
void settle_sparse(const Lanes<T>& s) {
  s.columns == 1 ? settle_entries<T, true>(s) : settle_entries<T, false>(s);
}

// Moves every lane's scale into its direction, and the sum of its scales into its lag. The
// direction of `lane` is multiplied by `factor` besides. The table must have room. Returns whether
// it is time to settle.
template <bool IsSingle, class T>
bool open_epoch(const Lanes<T>& s, Index lane = 0, T factor = 1) {
  using V = Pack<T, IsSingle ? 1 : kSparseWidth<T>>;
  const Index width = s.lag - s.direction;
  EpochCounts& counts = *s.epochs.counts;
  const ColumnScales<T> by = scales_of_columns(s);
  for (Index h = 0; h < s.heads; ++h) by.scales[lane * s.heads + h] *= factor;
  for (Index k = 0; k < s.lanes; ++k) {
    s.scale[k] = 1;
    s.scale_sum[k] = 0;
  }
  V largest{};
  for (Index epoch = counts.oldest; epoch <= counts.current; ++epoch) {
    T* of_weights = s.epochs.table + epoch * s.layout.block_stride;
    T* of_lags = of_weights + width;
    V own_largest{};
    for (Index c = 0; c < width; c += kLanes<V>) {
      const V old = load<V>(of_weights + c);
      const V next = old * load<V>(by.scales + c);
      store(of_lags + c, load<V>(of_lags + c) - old * load<V>(by.sums + c));
      store(of_weights + c, only_where(abs(next) > kNegligible<T>, next));
      own_largest = max(own_largest, abs(next));
    }
    largest = max(largest, own_largest);
    if (epoch == counts.oldest && all(own_largest <= kNegligible<T>)) ++counts.oldest;
  }
  const bool has_grown = !all(largest < kLargestScale);
  start_epoch(s, counts.current + 1);
  // The loop above has by now cost about as much as settling, if it has never dropped an epoch.
  const Index open = counts.current - counts.oldest;
  return has_grown || counts.current + 1 == s.epochs.capacity ||
         open * open > 8 * s.features + 4096;
}

}  // namespace
}  // namespace halfspaces
