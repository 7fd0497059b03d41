// The dense rows that a learner has been given, but has not stepped on yet because their block is
// not full.
#pragma once

#include <vector>

#include "core/rows.hpp"
#include "halfspaces/learner.hpp"
#include "kernels/descent.hpp"

namespace halfspaces {

template <class T>
class WaitingRows {
 public:
  explicit WaitingRows(Index features) : features_(features) {}

  Index count() const { return static_cast<Index>(labels_.size()); }

  DenseRows<T> rows() const {
    return {values_.data(), features_, count(), labels_.data(), weights_.data()};
  }

  // Adds all the rows or, if one is not finite, none. The error numbers them from `first_row`.
  void add(const DenseRows<T>& more, Index first_row) {
    const Index before = count();
    try {
      for (Index i = 0; i < more.count; ++i) {
        const T* row = more.values + i * more.stride;
        check_finite_row(row, features_, first_row + i);
        values_.insert(values_.end(), row, row + features_);
        labels_.push_back(more.labels[i]);
        weights_.push_back(more.weights ? more.weights[i] : 1);
      }
    } catch (...) {
      keep_first(before);
      throw;
    }
  }

  void clear() { keep_first(0); }

  void save(LearnerState& state) const {
    state.waiting_rows.assign(values_.begin(), values_.end());
    state.waiting_labels.assign(labels_.begin(), labels_.end());
    state.waiting_weights.assign(weights_.begin(), weights_.end());
  }

  void load(const LearnerState& state) {
    values_.assign(state.waiting_rows.begin(), state.waiting_rows.end());
    labels_.assign(state.waiting_labels.begin(), state.waiting_labels.end());
    weights_.assign(state.waiting_weights.begin(), state.waiting_weights.end());
  }

 private:
  void keep_first(Index count) {
    values_.resize(count * features_);
    labels_.resize(count);
    weights_.resize(count);
  }

  Index features_;
  std::vector<T> values_, labels_, weights_;
};

}  // namespace halfspaces
