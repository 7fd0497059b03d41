// The memory behind Lanes<T>: its two layouts, a backup, and conversion to and from LearnerState.
#pragma once

#include <algorithm>
#include <cmath>
#include <limits>

#include "core/buffer.hpp"
#include "halfspaces/learner.hpp"
#include "kernels/descent.hpp"

namespace halfspaces {

enum class Layout { dense, sparse };

template <class T>
class LaneStore {
 public:
  explicit LaneStore(const LearnerOptions& options)
      : batched_(options.batch_size > 1 || options.heads > 1) {
    s_.features = options.n_features;
    s_.lanes = static_cast<Index>(options.sigma.size());
    s_.heads = options.heads;
    s_.columns = s_.lanes * s_.heads;
    s_.padded_columns = round_up(s_.columns, kColumnPadding);
    s_.free_bias = !options.bias_step.empty();

    const Index width = s_.padded_columns;
    fixed_ = Buffer((3 + kScratchRows) * width * kSize + s_.features * 8);
    T *sharpness = fixed_.at<T>(), *gain = sharpness + width, *bias_gain = gain + width;
    for (Index k = 0; k < s_.lanes; ++k) {
      sharpness[k] = static_cast<T>(1 / options.sigma[k]);
      gain[k] = static_cast<T>(options.step[k] / options.sigma[k]);
      if (s_.free_bias) bias_gain[k] = static_cast<T>(options.bias_step[k] / options.sigma[k]);
    }
    s_.sharpness = sharpness, s_.gain = gain, s_.bias_gain = bias_gain;
    s_.scratch = bias_gain + width;
    s_.wide_row = fixed_.at<double>((3 + kScratchRows) * width * kSize);

    state_ = allocate(Layout::dense, s_);
    std::fill_n(s_.scale, width, T(1));
  }

  const Lanes<T>& lanes() const { return s_; }
  bool batched() const { return batched_; }

  Index offset(Index column, Index feature) const { return offset(s_, column, feature); }

  // Changes no value. The sparse layout has no room for `pending`, so no batch may be unfinished.
  void arrange(Layout layout) {
    if (layout == layout_) return;
    Lanes<T> next = s_;
    Buffer memory = allocate(layout, next);
    // The arrays before `direction` are the same in both layouts.
    std::copy(state_.at<char>(), reinterpret_cast<char*>(s_.direction), memory.at<char>());
    for_weights([&](Index c, Index j) {
      next.direction[offset(next, c, j)] = s_.direction[offset(c, j)];
      next.lag[offset(next, c, j)] = s_.lag[offset(c, j)];
    });
    state_ = std::move(memory), s_ = next, layout_ = layout;
  }

  void back_up() { backup_.copy_from(state_); }

  void roll_back() {
    state_.copy_from(backup_);
    std::fill_n(s_.scratch, kScratchRows * s_.padded_columns, T(0));
  }

  void save(LearnerState& state, bool within_batch) const {
    state.direction = flatten(s_.direction);
    state.lag = flatten(s_.lag);
    if (batched_) {
      state.pending = within_batch ? flatten(s_.pending) : std::vector<double>(weight_count());
    }
    state.total.assign(s_.total, s_.total + weight_count());
    state.scale.assign(s_.scale, s_.scale + s_.lanes);
    state.scale_sum.assign(s_.scale_sum, s_.scale_sum + s_.lanes);
    state.bias.assign(s_.bias, s_.bias + s_.columns);
    state.bias_sum.assign(s_.bias_sum, s_.bias_sum + s_.columns);
    state.bias_total.assign(s_.bias_total, s_.bias_total + s_.columns);
    state.pending_bias.assign(s_.pending_bias, s_.pending_bias + s_.columns);
  }

  // The state has passed check_state().
  void load(const LearnerState& state) {
    arrange(Layout::dense);
    spread(state.direction, s_.direction);
    spread(state.lag, s_.lag);
    if (batched_) spread(state.pending, s_.pending);
    std::copy(state.total.begin(), state.total.end(), s_.total);
    std::copy(state.scale.begin(), state.scale.end(), s_.scale);
    std::copy(state.scale_sum.begin(), state.scale_sum.end(), s_.scale_sum);
    std::copy(state.bias.begin(), state.bias.end(), s_.bias);
    std::copy(state.bias_sum.begin(), state.bias_sum.end(), s_.bias_sum);
    std::copy(state.bias_total.begin(), state.bias_total.end(), s_.bias_total);
    std::copy(state.pending_bias.begin(), state.pending_bias.end(), s_.pending_bias);
  }

  // Row-major (columns, features), from and to the current layout.
  std::vector<double> flatten(const T* from) const {
    std::vector<double> values(weight_count());
    for_weights([&](Index c, Index j) { values[c * s_.features + j] = from[offset(c, j)]; });
    return values;
  }

  void spread(const std::vector<double>& values, T* to) const {
    for_weights([&](Index c, Index j) {
      to[offset(c, j)] = static_cast<T>(values[c * s_.features + j]) + T(0);  // No -0.
    });
  }

  // Calls function(column, feature) in an order that suits both layouts' cache lines.
  template <class Function>
  void for_weights(Function function) const {
    for (Index block = 0; block < s_.features; block += 128) {
      const Index end = std::min(block + 128, s_.features);
      for (Index c = 0; c < s_.columns; ++c) {
        for (Index j = block; j < end; ++j) function(c, j);
      }
    }
  }

 private:
  static constexpr Index kSize = sizeof(T);

  static Index round_up(Index n, Index unit) { return (n + unit - 1) / unit * unit; }
  static Index offset(const Lanes<T>& s, Index column, Index feature) {
    return column * s.column_stride + feature * s.feature_stride;
  }
  Index weight_count() const { return s_.columns * s_.features; }

  // Everything that an update changes sits in one block, so that a backup is one copy.
  Buffer allocate(Layout layout, Lanes<T>& s) const {
    Index weights, lag_offset, live_words = 0;
    if (layout == Layout::dense) {
      s.feature_stride = 1;
      s.column_stride = round_up(s.features, 64 / kSize);
      // Columns a multiple of a page apart would compete for the same cache sets.
      if (s.column_stride * kSize % 1024 == 0) s.column_stride += 64 / kSize;
      lag_offset = s.columns * s.column_stride;
      weights = (batched_ ? 3 : 2) * lag_offset;
    } else {
      lag_offset = s.columns == 1 ? 1 : round_up(s.columns, kSparseBytes / kSize);
      s.column_stride = 1;
      s.feature_stride = 2 * lag_offset;
      s.live_shift = s.columns > 1 ? 0 : kSize == 4 ? 3 : 2;  // A group fills a cache line.
      weights = round_up(s.features, 8) * s.feature_stride;
      s.live_stride = (s.features >> s.live_shift) / 64 + 2;
      live_words = s.lanes * s.live_stride;
    }
    const Index width = s.padded_columns;
    const Index doubles = round_up(s.columns + weight_count(), 8) * 8;
    const Index bytes = doubles + (5 * width + weights) * kSize;
    Buffer memory(bytes + 8 * live_words);
    s.live = memory.at<std::uint64_t>(bytes);
    s.bias_total = memory.at<double>();
    s.total = s.bias_total + s.columns;
    s.scale = memory.at<T>(doubles);
    s.scale_sum = s.scale + width;
    s.bias = s.scale_sum + width;
    s.bias_sum = s.bias + width;
    s.pending_bias = s.bias_sum + width;
    s.direction = s.pending_bias + width;
    s.lag = s.direction + lag_offset;
    s.pending = batched_ && layout == Layout::dense ? s.lag + lag_offset : nullptr;
    return memory;
  }

  Lanes<T> s_{};
  bool batched_;
  Layout layout_ = Layout::dense;
  Buffer fixed_, state_, backup_;
};

}  // namespace halfspaces
