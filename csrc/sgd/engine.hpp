// Drives the descent kernels: cuts an update into slices, settles and keeps iterates at fixed row
// counts, and undoes an update that fails.
#pragma once

#include <atomic>

#include "core/dispatch.hpp"
#include "core/rows.hpp"
#include "sgd/lane_store.hpp"
#include "sgd/learner_checks.hpp"

namespace halfspaces {

class Learner::Engine {
 public:
  virtual ~Engine() = default;
  virtual void update(const Matrix&, const Targets&, const Poll&) = 0;
  virtual void update(const CsrMatrix&, const Targets&, const Poll&) = 0;
  virtual void update(RowSource&, Index n_rows, const Poll&) = 0;
  virtual void restart_average() = 0;
  virtual Halfspaces current() const = 0;
  virtual Halfspaces averaged() const = 0;
  virtual LearnerState state() const = 0;
  virtual void restore(const LearnerState&) = 0;

  LearnerOptions options;
  Index n_seen = 0;
  Halfspaces kept;
  std::atomic<bool> busy{false};
};

// Scales each run of `length` weights to norm 1, and its `heads` biases alike. Returns false,
// leaving the rest undone, at a run that is zero.
inline bool normalise(Halfspaces& models, Index length, Index heads) {
  for (std::size_t k = 0; k * length < models.weights.size(); ++k) {
    double* w = models.weights.data() + k * length;
    double size = 0, norm2 = 0;
    for (Index j = 0; j < length; ++j) size = std::max(size, std::fabs(w[j]));
    if (size == 0) return false;
    for (Index j = 0; j < length; ++j) norm2 += (w[j] / size) * (w[j] / size);
    const double norm = std::sqrt(norm2);
    for (Index j = 0; j < length; ++j) w[j] = w[j] / size / norm;
    for (Index h = 0; h < heads; ++h) models.bias[k * heads + h] /= size * norm;
  }
  return true;
}

template <class T>
class TypedEngine final : public Learner::Engine {
 public:
  explicit TypedEngine(const LearnerOptions& given) : store_(given) {
    options = given;
    Halfspaces start{std::move(options.w0), std::move(options.b0)};
    options.w0 = options.b0 = {};
    if (start.weights.empty()) {
      for (Index k = 0; k < s().lanes; ++k) s().direction[store_.offset(k * s().heads, 0)] = 1;
    } else {
      normalise(start, lane_length(), 0);
      store_.spread(start.weights, s().direction);
    }
    std::copy(start.bias.begin(), start.bias.end(), s().bias);
  }

  void update(const Matrix& matrix, const Targets& targets, const Poll& poll) override {
    check_shape(options, matrix.rows, matrix.cols, targets);
    update_dense(matrix.rows, poll, [&](Index first, Index limit) {
      const RowSpan<T> span = read_rows(matrix, first, limit, converted_);
      return DenseRows<T>{span.values, span.stride, limit, advance(targets.labels, first),
                          advance(targets.weights, first)};
    });
  }

  void update(RowSource& source, Index n_rows, const Poll& poll) override {
    if (n_rows < 1) throw Error(Errc::invalid_argument, "the number of rows must be at least 1");
    update_dense(n_rows, poll, [&](Index first, Index limit) {
      const RowSource::Block block = source.read(first, limit);
      if (block.count < 1 || block.count > limit || !block.rows || !block.targets.labels) {
        throw Error(Errc::invalid_argument, "the row source returned an invalid block");
      }
      check_types(options, block.targets);
      return DenseRows<T>{advance(block.rows, 0), s().features, block.count,
                          advance(block.targets.labels, 0), advance(block.targets.weights, 0)};
    });
  }

  void update(const CsrMatrix& matrix, const Targets& targets, const Poll& poll) override {
    check_shape(options, matrix.rows, matrix.cols, targets);
    if (options.batch_size != 1) {
      throw Error(Errc::invalid_argument, "sparse rows need batch_size=1");
    }
    if (matrix.dtype != options.dtype) {
      throw Error(Errc::invalid_argument, "sparse values must have the learner's dtype");
    }
    check_csr(matrix, poll);
    check_targets(advance(targets.labels, 0), advance(targets.weights, 0), matrix.rows, s().heads,
                  0);
    store_.arrange(Layout::sparse);
    if (matrix.index_dtype == Dtype::i32) {
      update_sparse(matrix, targets, poll, kernels_.sparse32);
    } else {
      update_sparse(matrix, targets, poll, kernels_.sparse64);
    }
  }

  void restart_average() override {
    settle();
    std::fill_n(s().total, s().columns * s().features, 0.0);
    std::fill_n(s().bias_total, s().columns, 0.0);
  }

  Halfspaces current() const override {
    Halfspaces models{store_.flatten(s().direction), {s().bias, s().bias + s().columns}};
    normalise(models, lane_length(), 0);
    return models;
  }

  Halfspaces averaged() const override {
    Halfspaces sums{{s().total, s().total + s().columns * s().features}, {}};
    std::vector<double> scale_sums;
    for (Index c = 0; c < s().columns; ++c) {
      scale_sums.push_back(s().scale_sum[c / s().heads]);
      sums.bias.push_back(s().bias_total[c] + s().bias_sum[c]);
    }
    store_.for_weights([&](Index c, Index j) {
      const Index at = store_.offset(c, j);
      sums.weights[c * s().features + j] += scale_sums[c] * s().direction[at] - s().lag[at];
    });
    return normalise(sums, lane_length(), s().heads) ? sums : current();
  }

  LearnerState state() const override {
    LearnerState state;
    state.n_seen = n_seen;
    state.kept = kept;
    store_.save(state, n_seen % options.batch_size > 0);
    return state;
  }

  void restore(const LearnerState& state) override {
    check_state(options, state);
    Halfspaces iterates = state.kept;
    store_.load(state);
    kept = std::move(iterates);
    n_seen = state.n_seen;
  }

 private:
  // Rounding makes the scale drift from 1 / |direction|; settling this often bounds the drift.
  static constexpr Index kSettleRows = 4096;

  const Lanes<T>& s() const { return store_.lanes(); }
  Index lane_length() const { return s().heads * s().features; }

  // Small enough for a converted slice to stay in cache, and for prompt cancellation; in whole
  // tiles where they fit.
  Index slice_rows() const {
    const Index rows = std::min(rows_holding(1 << 16, s().features),
                                rows_holding(1 << 22, s().features * s().columns));
    return rows >= kTileRows ? rows / kTileRows * kTileRows : rows >= 8 ? 8 : 4;
  }

  static const T* advance(const void* values, Index rows) {
    return values ? static_cast<const T*>(values) + rows : nullptr;
  }

  void settle() {
    for (Index k = 0; k < s().lanes; ++k) kernels_.settle(s(), k);
  }

  // Calls descend(done, count) on runs of `n_rows` rows that end where the row count is a multiple
  // of `period` or of keep_every. Those points do not depend on how the stream is cut.
  template <class Descend>
  void in_runs(Index n_rows, Index period, Descend descend) {
    const Index keep = options.keep_every;
    for (Index done = 0; done < n_rows;) {
      const Index to_settle = period - n_seen % period;
      const Index to_keep = keep > 0 ? keep - n_seen % keep : to_settle;
      const Index count = std::min({n_rows - done, to_settle, to_keep});
      descend(done, count);
      done += count, n_seen += count;
      if (count == to_settle) settle();
      if (keep > 0 && count == to_keep) {
        const Halfspaces now = current();
        kept.weights.insert(kept.weights.end(), now.weights.begin(), now.weights.end());
        kept.bias.insert(kept.bias.end(), now.bias.begin(), now.bias.end());
      }
    }
  }

  template <class Body>
  void all_or_nothing(Body body) {
    const Index seen = n_seen;
    const std::size_t weights = kept.weights.size(), biases = kept.bias.size();
    store_.back_up();
    try {
      body();
    } catch (...) {
      store_.roll_back();
      n_seen = seen;
      kept.weights.resize(weights);
      kept.bias.resize(biases);
      throw;
    }
  }

  template <class Read>
  void update_dense(Index n_rows, const Poll& poll, Read read) {
    store_.arrange(Layout::dense);
    // A backup costs more than a step. One row, checked beforehand, cannot fail and needs none.
    const bool checked_first = n_rows == 1 && options.keep_every == 0;
    const auto descend = [&] {
      for (Index first = 0; first < n_rows;) {
        if (first > 0 && poll) poll();
        const Index to_tile_end = slice_rows_ - n_seen % std::min(slice_rows_, kTileRows);
        const DenseRows<T> rows = read(first, std::min(to_tile_end, n_rows - first));
        check_targets(rows.labels, rows.weights, rows.count, s().heads, first);
        if (checked_first) check_finite_row(rows.values, s().features, 0);
        in_runs(rows.count, kSettleRows, [&](Index done, Index count) {
          const DenseRows<T> run{rows.values + done * rows.stride, rows.stride, count,
                                 rows.labels + done, advance(rows.weights, done)};
          const Index good =
              store_.batched() ? kernels_.batched(s(), options.loss, run,
                                                  {options.batch_size, n_seen % options.batch_size})
                               : kernels_.online(s(), options.loss, run);
          if (good < count) {
            check_finite_row(run.values + good * run.stride, s().features, first + done + good);
            throw Error(Errc::not_finite, "X changed while it was being read");
          }
        });
        first += rows.count;
      }
    };
    checked_first ? descend() : all_or_nothing(descend);
  }

  template <class I>
  void update_sparse(const CsrMatrix& matrix, const Targets& targets, const Poll& poll,
                     void (*kernel)(const Lanes<T>&, Loss, const SparseRows<T, I>&)) {
    const I* indptr = static_cast<const I*>(matrix.indptr);
    // A row with a very large step costs as much as a dense one, so slices allow for that.
    const Index slice = rows_holding(1 << 26, s().features * s().columns);
    const auto descend = [&](const Poll& check) {
      // Settling costs O(features), so it comes rarely enough to add O(1) to a step.
      in_runs(matrix.rows, std::max(4 * kSettleRows, s().features / 8),
              [&](Index done, Index count) {
                for (Index i = done, end = done + count; i < end; i += slice) {
                  if (i > 0 && check) check();
                  kernel(s(), options.loss,
                         {advance(matrix.values, 0), static_cast<const I*>(matrix.indices),
                          indptr + i, std::min(slice, end - i), advance(targets.labels, i),
                          advance(targets.weights, i), matrix.capacity});
                }
              });
    };
    // A backup costs O(features) too. A short update, already checked, cannot fail and needs none.
    const Index entries = Index{indptr[matrix.rows]} - indptr[0] + matrix.rows;
    if (options.keep_every == 0 && matrix.rows <= 4 * slice && entries < s().features) {
      descend({});
    } else {
      all_or_nothing([&] { descend(poll); });
    }
  }

  const DescentKernels<T>& kernels_ = in_precision<T>(HALFSPACES_KERNELS(descent_kernels));
  LaneStore<T> store_;
  const Index slice_rows_ = slice_rows();
  std::vector<T> converted_;
};

}  // namespace halfspaces
