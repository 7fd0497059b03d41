// Drives the descent kernels: cuts an update into slices, holds back rows that do not fill a block,
// settles and keeps iterates at fixed row counts, and undoes an update that fails.
#pragma once

#include <atomic>
#include <optional>

#include "core/dispatch.hpp"
#include "core/rows.hpp"
#include "sgd/lane_store.hpp"
#include "sgd/learner_checks.hpp"
#include "sgd/waiting_rows.hpp"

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
  virtual LearnerState state_without_rows() const = 0;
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
    double size = 0;
    double norm2 = 0;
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
  explicit TypedEngine(const LearnerOptions& given)
      : plan_(kernels_.plan(static_cast<Index>(given.sigma.size()), given.n_features)),
        store_(given, plan_.layout),
        waiting_(given.n_features),
        waiting_backup_(given.n_features) {
    options = given;
    Halfspaces start{std::move(options.w0), std::move(options.b0)};
    options.w0 = options.b0 = {};
    if (start.weights.empty()) {
      for (Index k = 0; k < s().lanes; ++k) {
        s().direction[column_offset(s().layout, k * s().heads)] = 1;
      }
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
    check_targets(advance(targets.labels, 0), advance(targets.weights, 0), matrix.rows, s().heads,
                  0);
    if (matrix.index_dtype == Dtype::i32) {
      update_sparse(matrix, targets, poll, kernels_.sparse32);
    } else if (matrix.index_dtype == Dtype::i64) {
      update_sparse(matrix, targets, poll, kernels_.sparse64);
    } else {
      check_csr(matrix, poll);
    }
  }

  void restart_average() override {
    step_waiting_rows();
    settle();
    std::fill_n(s().total, s().columns * s().features, 0.0);
    std::fill_n(s().bias_total, s().columns, 0.0);
  }

  Halfspaces current() const override { return iterate_of(up_to_date()); }

  Halfspaces averaged() const override {
    const LaneStore<T>& store = up_to_date();
    Halfspaces sums{store.sums(), {}};
    for (Index c = 0; c < s().columns; ++c) {
      sums.bias.push_back(store.lanes().bias_total[c] + store.lanes().bias_sum[c]);
    }
    return normalise(sums, lane_length(), s().heads) ? sums : iterate_of(store);
  }

  LearnerState state() const override {
    LearnerState state;
    state.n_seen = n_seen;
    state.kept = kept;
    store_.save(state, n_seen % options.batch_size > 0);
    waiting_.save(state);
    return state;
  }

  LearnerState state_without_rows() const override {
    LearnerState state;
    state.n_seen = n_seen;
    state.kept = kept;
    up_to_date().save_without_rows(state);
    return state;
  }

  void restore(const LearnerState& state) override {
    check_state(options, state);
    Halfspaces iterates = state.kept;
    WaitingRows<T> rows(s().features);
    rows.load(state);
    store_.load(state);
    waiting_ = std::move(rows);
    kept = std::move(iterates);
    n_seen = state.n_seen;
  }

 private:
  // Rounding makes the scale drift from 1 / |direction|; settling this often bounds the drift.
  static constexpr Index kSettleRows = 4096;

  const Lanes<T>& s() const { return store_.lanes(); }
  Index lane_length() const { return s().heads * s().features; }

  Index block_rows() const { return store_.batched() ? 1 : plan_.block_rows; }

  // Small enough for a converted slice to stay in cache, and for prompt cancellation; in whole
  // blocks and tiles where they fit.
  Index slice_rows() const {
    const Index rows = std::min(rows_holding(1 << 16, s().features),
                                rows_holding(1 << 22, s().features * s().columns));
    Index unit = kLargestBlock;
    while (unit > rows && unit > 4) unit /= 2;
    return std::max(rows / unit * unit, unit);
  }

  static const T* advance(const void* values, Index rows) {
    return values ? static_cast<const T*>(values) + rows : nullptr;
  }

  Halfspaces iterate_of(const LaneStore<T>& store) const {
    const T* bias = store.lanes().bias;
    Halfspaces models{store.directions(), {bias, bias + s().columns}};
    normalise(models, lane_length(), 0);
    return models;
  }

  LaneStore<T>& copy_of_store() const {
    if (!spare_) spare_.emplace(options, plan_.layout);
    spare_->copy_from(store_);
    return *spare_;
  }

  // With the steps of the waiting rows. A copy takes those, so that reading changes no later
  // result.
  const LaneStore<T>& up_to_date() const {
    if (waiting_.count() == 0) return store_;
    const LaneStore<T>& copy = copy_of_store();
    kernels_.online(copy.lanes(), options.loss, waiting_.rows());
    return copy;
  }

  void settle() {
    if (store_.storage() == Storage::sparse) return kernels_.settle_sparse(s());
    for (Index k = 0; k < s().lanes; ++k) kernels_.settle(s(), k);
  }

  // The rows from here to the next multiple of `period` or of keep_every. Such points do not depend
  // on how the stream is cut into calls.
  Index rows_to_stop(Index period) const {
    const Index keep = options.keep_every;
    return std::min(period - n_seen % period, keep > 0 ? keep - n_seen % keep : period);
  }

  // For rows that have had their steps, and pass no stop.
  void count_rows(Index count, Index settle_period) {
    n_seen += count;
    if (n_seen % settle_period == 0) settle();
    if (options.keep_every == 0 || n_seen % options.keep_every > 0) return;
    const Halfspaces now = iterate_of(store_);
    kept.weights.insert(kept.weights.end(), now.weights.begin(), now.weights.end());
    kept.bias.insert(kept.bias.end(), now.bias.begin(), now.bias.end());
  }

  template <class Body>
  void all_or_nothing(Body body) {
    const Index seen = n_seen;
    const std::size_t weights = kept.weights.size();
    const std::size_t biases = kept.bias.size();
    LaneStore<T>& backup = copy_of_store();
    waiting_backup_ = waiting_;
    try {
      body();
    } catch (...) {
      std::swap(store_, backup);
      std::swap(waiting_, waiting_backup_);
      spare_.reset();  // Its scratch may hold NaN.
      n_seen = seen;
      kept.weights.resize(weights);
      kept.bias.resize(biases);
      throw;
    }
  }

  // Errors number the rows from `first_row`.
  void step_dense(const DenseRows<T>& rows, Index first_row) {
    const Batch batch{options.batch_size, store_.batched() ? n_seen % options.batch_size : 0};
    const Index done = store_.batched() ? kernels_.batched(s(), options.loss, rows, batch)
                                        : kernels_.online(s(), options.loss, rows);
    if (done == rows.count) return;
    check_finite_row(rows.values + done * rows.stride, s().features, first_row + done);
    throw Error(Errc::not_finite, "X changed while it was being read");
  }

  void step_waiting_rows() {
    if (waiting_.count() == 0) return;
    step_dense(waiting_.rows(), 0);
    waiting_.clear();
  }

  // Blocks end at multiples of their length, which is a power of two, and at kept iterates.
  Index rows_to_block_end() const {
    const Index left = block_rows() - (n_seen & (block_rows() - 1));
    return options.keep_every > 0 ? std::min(left, rows_to_stop(kSettleRows)) : left;
  }

  // The rows must fit in the current block. If one is not finite, nothing changes.
  void add_to_block(const DenseRows<T>& rows, Index first_row) {
    const bool fills_block = rows.count == rows_to_block_end();
    waiting_.add(rows, first_row);
    if (!fills_block) {
      n_seen += rows.count;
      return;
    }
    step_waiting_rows();
    count_rows(rows.count, kSettleRows);
  }

  void take_dense(const DenseRows<T>& rows, Index first_row) {
    for (Index done = 0; done < rows.count;) {
      const Index left = rows.count - done;
      const bool starts_block = n_seen % block_rows() == 0 && waiting_.count() == 0;
      const Index whole = std::min(left / block_rows() * block_rows(), rows_to_stop(kSettleRows));
      if (starts_block && whole > 0) {
        step_dense(some_rows(rows, done, whole), first_row + done);
        count_rows(whole, kSettleRows);
        done += whole;
      } else {
        const Index count = std::min(left, rows_to_block_end());
        add_to_block(some_rows(rows, done, count), first_row + done);
        done += count;
      }
    }
  }

  template <class Read>
  void update_dense(Index n_rows, const Poll& poll, Read read) {
    const auto read_slice = [&](Index first) {
      const Index to_end = slice_rows_ - (n_seen & (std::min(slice_rows_, kLargestBlock) - 1));
      const DenseRows<T> rows = read(first, std::min(to_end, n_rows - first));
      check_targets(rows.labels, rows.weights, rows.count, s().heads, first);
      return rows;
    };
    DenseRows<T> rows = read_slice(0);
    // A backup costs more than a few steps.
    if (rows.count == n_rows && n_rows <= rows_to_block_end() && options.keep_every == 0 &&
        store_.storage() == Storage::dense) {
      return add_to_block(rows, 0);
    }
    all_or_nothing([&] {
      if (store_.has_epochs()) settle();
      store_.arrange(Storage::dense);
      take_dense(rows, 0);
      for (Index first = rows.count; first < n_rows; first += rows.count) {
        if (poll) poll();
        rows = read_slice(first);
        take_dense(rows, first);
      }
    });
  }

  template <class I>
  void update_sparse(const CsrMatrix& matrix, const Targets& targets, const Poll& poll,
                     Index (*kernel)(const Lanes<T>&, Loss, const SparseRows<T, I>&)) {
    const I* indptr = static_cast<const I*>(matrix.indptr);
    // At worst a row costs as much as a dense one, so slices allow for that.
    const Index slice = rows_holding(1 << 26, s().features * s().columns);
    // Settling costs O(features), so it comes rarely enough to add O(1) to a step.
    const Index period = std::max(4 * kSettleRows, s().features / 4);
    const auto descend = [&](const Poll& check) {
      step_waiting_rows();
      store_.arrange(Storage::sparse);
      for (Index first = 0; first < matrix.rows;) {
        if (first > 0 && check) check();
        const Index count = std::min({matrix.rows - first, slice, rows_to_stop(period)});
        const SparseRows<T, I> rows{advance(matrix.values, 0),
                                    static_cast<const I*>(matrix.indices),
                                    indptr + first,
                                    count,
                                    advance(targets.labels, first),
                                    advance(targets.weights, first),
                                    matrix.capacity};
        if (kernel(s(), options.loss, rows) < count) {
          check_csr(matrix, check);
          throw Error(Errc::invalid_argument, "X changed while it was being read");
        }
        count_rows(count, period);
        first += count;
      }
    };
    // A backup costs O(features) too. A short update is checked first, and then cannot fail.
    const double entries = double(indptr[matrix.rows]) - double(indptr[0]) + double(matrix.rows);
    if (options.keep_every == 0 && waiting_.count() == 0 && matrix.rows <= 64 * slice &&
        entries < double(s().features)) {
      check_csr(matrix, poll);
      descend({});
    } else {
      all_or_nothing([&] { descend(poll); });
    }
  }

  const DescentKernels<T>& kernels_ = in_precision<T>(HALFSPACES_KERNELS(descent_kernels));
  const OnlinePlan plan_;
  LaneStore<T> store_;
  mutable std::optional<LaneStore<T>> spare_;  // A backup in updates, and a copy for readings.
  WaitingRows<T> waiting_, waiting_backup_;
  const Index slice_rows_ = slice_rows();
  std::vector<T> converted_;
};

}  // namespace halfspaces
