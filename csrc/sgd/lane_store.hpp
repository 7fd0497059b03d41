// The memory behind Lanes<T>: its layouts, and conversion to and from LearnerState.
#pragma once

#include <algorithm>
#include <cmath>
#include <limits>

#include "core/buffer.hpp"
#include "halfspaces/learner.hpp"
#include "kernels/descent.hpp"
#include "sgd/learner_checks.hpp"

namespace halfspaces {

// The rows that the layout is meant for.
enum class Storage { dense, sparse };

template <class T>
class LaneStore {
 public:
  // `online` is the layout for one step per dense row.
  LaneStore(const LearnerOptions& options, Layout online)
      : batched_(options.batch_size > 1 || options.heads > 1), online_(online) {
    s_.features = options.n_features;
    s_.lanes = static_cast<Index>(options.sigma.size());
    s_.heads = options.heads;
    s_.columns = s_.lanes * s_.heads;
    s_.padded_columns = round_up(s_.columns, kColumnPadding);
    s_.free_bias = !options.bias_step.empty();

    const Index width = s_.padded_columns;
    const Index narrow_bytes = (4 + kScratchRows) * width * kSize;
    fixed_ = Buffer(narrow_bytes + (width + s_.features) * 8);
    T* step = fixed_.at<T>();
    T* sharpness = step + width;
    T* gain = sharpness + width;
    T* bias_gain = gain + width;
    for (Index k = 0; k < s_.lanes; ++k) {
      step[k] = static_cast<T>(options.step[k]);
      sharpness[k] = static_cast<T>(1 / options.sigma[k]);
      gain[k] = static_cast<T>(options.step[k] / options.sigma[k]);
      if (s_.free_bias) bias_gain[k] = static_cast<T>(options.bias_step[k] / options.sigma[k]);
    }
    s_.step = step;
    s_.sharpness = sharpness;
    s_.gain = gain;
    s_.bias_gain = bias_gain;
    s_.scratch = bias_gain + width;
    s_.wide_lanes = fixed_.at<double>(narrow_bytes);
    s_.wide_row = s_.wide_lanes + width;

    state_ = allocate(Storage::dense, s_);
    std::fill_n(s_.scale, width, T(1));
  }

  const Lanes<T>& lanes() const { return s_; }
  bool batched() const { return batched_; }
  Storage storage() const { return storage_; }
  bool has_epochs() const { return storage_ == Storage::sparse && s_.epochs.counts->current > 0; }

  // Changes no value. The sparse layout has no room for `pending`, so no batch may be unfinished.
  // The dense one has none for epochs, so those must have been settled.
  void arrange(Storage storage) {
    if (storage == storage_) return;
    Lanes<T> next = s_;
    Buffer memory = allocate(storage, next);
    // The arrays before `direction` are the same in both layouts. Zeros are left unwritten, so that
    // a new learner does not touch pages for them.
    std::copy_n(s_.bias_total, s_.columns, next.bias_total);
    std::copy(s_.scale, s_.direction, next.scale);
    for_weights([&](Index c, Index j) {
      const Index from = offset(s_, c, j);
      const Index flat = c * s_.features + j;
      if (s_.direction[from] == 0 && s_.lag[from] == 0 && s_.total[flat] == 0) return;
      next.direction[offset(next, c, j)] = s_.direction[from];
      next.lag[offset(next, c, j)] = s_.lag[from];
      next.total[flat] = s_.total[flat];
    });
    state_ = std::move(memory);
    s_ = next;
    storage_ = storage;
  }

  // The other store has the same options.
  void copy_from(const LaneStore& other) {
    if (storage_ != other.storage_) reset(other.storage_);
    state_.copy_from(other.state_);
  }

  // The directions, row-major (columns, features).
  std::vector<double> directions() const {
    return flatten([&](Index c, Index j) { return direction(c, j); });
  }

  // The sums of all iterates, likewise.
  std::vector<double> sums() const {
    std::vector<double> scale_sums;
    for (Index c = 0; c < s_.columns; ++c) scale_sums.push_back(s_.scale_sum[c / s_.heads]);
    return flatten([&](Index c, Index j) {
      return s_.total[c * s_.features + j] + (scale_sums[c] * direction(c, j) - lag(c, j));
    });
  }

  void spread(const std::vector<double>& values, T* to) const {
    for_weights([&](Index c, Index j) {
      to[offset(s_, c, j)] = static_cast<T>(values[c * s_.features + j]) + T(0);  // No -0.
    });
  }

  void save(LearnerState& state, bool within_batch) const {
    save_scalars(state);
    state.direction = as_stored(s_.direction);
    state.lag = as_stored(s_.lag);
    state.total.assign(s_.total, s_.total + weight_count());
    state.scale_sum.assign(s_.scale_sum, s_.scale_sum + s_.lanes);
    if (within_batch) state.pending = as_stored(s_.pending);
    state.pending_bias.assign(s_.pending_bias, s_.pending_bias + s_.columns);
    if (!has_epochs()) return;
    for (Index j = 0; j < s_.features; ++j) state.epochs.push_back(double(epoch_of(stamp(j))));
    for (Index row = 0; row < 2 * (s_.epochs.counts->current + 1); ++row) {
      const T* factors = epoch_factors(row / 2) + row % 2 * lag_offset();
      state.epoch_factors.insert(state.epoch_factors.end(), factors, factors + s_.columns);
    }
  }

  // The lags and an unfinished batch are sums of the last rows, perhaps of only one.
  void save_without_rows(LearnerState& state) const {
    save_scalars(state);
    state.direction = directions();
    state.lag.assign(weight_count(), 0);
    state.total = sums();
    state.scale_sum.assign(s_.lanes, 0);
    state.pending_bias.assign(s_.columns, 0);
  }

  // The state has passed check_state().
  void load(const LearnerState& state) {
    reset(state.epochs.empty() ? Storage::dense : Storage::sparse);
    spread(state.direction, s_.direction);
    spread(state.lag, s_.lag);
    if (s_.pending) spread(state.pending, s_.pending);
    std::copy(state.total.begin(), state.total.end(), s_.total);
    std::fill_n(s_.scale, s_.padded_columns, T(1));
    std::copy(state.scale.begin(), state.scale.end(), s_.scale);
    std::copy(state.scale_sum.begin(), state.scale_sum.end(), s_.scale_sum);
    std::copy(state.bias.begin(), state.bias.end(), s_.bias);
    std::copy(state.bias_sum.begin(), state.bias_sum.end(), s_.bias_sum);
    std::copy(state.bias_total.begin(), state.bias_total.end(), s_.bias_total);
    std::copy(state.pending_bias.begin(), state.pending_bias.end(), s_.pending_bias);
    if (!state.epochs.empty()) load_epochs(state);
  }

 private:
  static constexpr Index kSize = sizeof(T);

  static Index round_up(Index n, Index unit) { return (n + unit - 1) / unit * unit; }
  static Index offset(const Lanes<T>& s, Index column, Index feature) {
    return column_offset(s.layout, column) + feature_offset(s.layout, feature);
  }
  Index weight_count() const { return s_.columns * s_.features; }
  Index lag_offset() const { return s_.lag - s_.direction; }
  T& stamp(Index feature) const {
    return s_.epochs.stamps[s_.columns == 1 ? 4 * feature : feature];
  }
  T* epoch_factors(Index epoch) const { return s_.epochs.table + epoch * s_.layout.block_stride; }

  // These two are as they would be once the feature has caught up with the current epoch.
  T direction(Index c, Index j) const {
    const T stored = s_.direction[offset(s_, c, j)];
    return storage_ == Storage::dense ? stored
                                      : stored * epoch_factors(epoch_of(stamp(j)))[c] + T(0);
  }

  double lag(Index c, Index j) const {
    const Index at = offset(s_, c, j);
    if (storage_ == Storage::dense) return s_.lag[at];
    return s_.lag[at] +
           double{s_.direction[at]} * epoch_factors(epoch_of(stamp(j)))[lag_offset() + c];
  }

  // Calls function(column, feature) in an order that suits every layout's cache lines.
  template <class Function>
  void for_weights(Function function) const {
    for (Index block = 0; block < s_.features; block += 128) {
      const Index end = std::min(block + 128, s_.features);
      for (Index c = 0; c < s_.columns; ++c) {
        for (Index j = block; j < end; ++j) function(c, j);
      }
    }
  }

  template <class ValueOf>
  std::vector<double> flatten(ValueOf value_of) const {
    std::vector<double> values(weight_count());
    for_weights([&](Index c, Index j) { values[c * s_.features + j] = value_of(c, j); });
    return values;
  }

  std::vector<double> as_stored(const T* from) const {
    return flatten([&](Index c, Index j) { return from[offset(s_, c, j)]; });
  }

  void save_scalars(LearnerState& state) const {
    state.scale.assign(s_.scale, s_.scale + s_.lanes);
    state.bias.assign(s_.bias, s_.bias + s_.columns);
    state.bias_sum.assign(s_.bias_sum, s_.bias_sum + s_.columns);
    state.bias_total.assign(s_.bias_total, s_.bias_total + s_.columns);
    state.pending.assign(batched_ ? weight_count() : 0, 0);
  }

  void load_epochs(const LearnerState& state) {
    for (Index j = 0; j < s_.features; ++j) stamp(j) = stamp_of<T>(Index(state.epochs[j]));
    EpochCounts& counts = *s_.epochs.counts;
    counts.current = static_cast<Index>(state.epoch_factors.size()) / (2 * s_.columns) - 1;
    for (Index epoch = 0; epoch <= counts.current; ++epoch) {
      const double* given = &state.epoch_factors[2 * epoch * s_.columns];
      std::copy_n(given, s_.columns, epoch_factors(epoch));
      std::copy_n(given + s_.columns, s_.columns, epoch_factors(epoch) + lag_offset());
      counts.oldest +=
          epoch == counts.oldest && std::count(given, given + s_.columns, 0.0) == s_.columns;
    }
  }

  // Every value becomes zero.
  void reset(Storage storage) {
    Lanes<T> next = s_;
    state_ = allocate(storage, next);
    s_ = next;
    storage_ = storage;
  }

  // Sets the layout, and returns the distance from a weight to its lag.
  Index choose_layout(Storage storage, Lanes<T>& s) const {
    if (storage == Storage::sparse) {
      const Index width = s.columns == 1 ? 1 : round_up(s.columns, kSparseBytes / kSize);
      s.layout = {0, 0, 1, s.columns == 1 ? 4 : 2 * width};
      return width;
    }
    s.layout = online_;
    if (batched_) {
      s.layout = {0, 0, round_up(s.features, 64 / kSize), 1};
      // Columns a multiple of a page apart would compete for the same cache sets.
      if (s.layout.group_stride * kSize % 1024 == 0) s.layout.group_stride += 64 / kSize;
    }
    return (((s.columns - 1) >> s.layout.group_shift) + 1) * s.layout.group_stride;
  }

  // Everything that an update changes sits in one block, so that a backup is one copy.
  Buffer allocate(Storage storage, Lanes<T>& s) const {
    const bool is_sparse = storage == Storage::sparse;
    const Index to_lag = choose_layout(storage, s);
    const Index width = s.padded_columns;
    const Index weights =
        is_sparse ? s.features * s.layout.block_stride : (batched_ ? 3 : 2) * to_lag;
    const Index capacity = is_sparse ? epoch_capacity(s.features) : 0;
    const Index table = capacity * s.layout.block_stride;
    const Index stamps = is_sparse && s.columns > 1 ? s.features : 0;
    const Index doubles_end = round_up(s.columns + weight_count(), 8) * 8;
    const Index values_end =
        doubles_end + round_up((5 * width + weights + table + stamps) * kSize, 8);
    const Index live_bytes = is_sparse ? round_up(s.features, 64) / 8 : 0;
    Buffer memory(values_end + live_bytes + Index{sizeof(EpochCounts)});
    s.bias_total = memory.at<double>();
    s.total = s.bias_total + s.columns;
    s.scale = memory.at<T>(doubles_end);
    s.scale_sum = s.scale + width;
    s.bias = s.scale_sum + width;
    s.bias_sum = s.bias + width;
    s.pending_bias = s.bias_sum + width;
    s.direction = s.pending_bias + width;
    s.lag = s.direction + to_lag;
    s.pending = batched_ && !is_sparse ? s.lag + to_lag : nullptr;
    s.epochs = {};
    if (!is_sparse) return memory;
    s.epochs.table = s.direction + weights;
    s.epochs.capacity = capacity;
    s.epochs.stamps = s.columns == 1 ? s.direction + 2 : s.epochs.table + table;
    s.epochs.live = memory.at<std::uint64_t>(values_end);
    s.epochs.counts = memory.at<EpochCounts>(values_end + live_bytes);
    std::fill_n(s.epochs.table, to_lag, T(1));
    return memory;
  }

  Lanes<T> s_{};
  bool batched_;
  Layout online_;
  Storage storage_ = Storage::dense;
  Buffer fixed_, state_;
};

}  // namespace halfspaces
