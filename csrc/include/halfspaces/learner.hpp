// Projected SGD on the unit sphere.
//
// Each lane k minimises E loss(y (<w, x> + b) / sigma_k) over unit w by
//   w <- normalise(w + c (x - <w, x> w)),   c = -step_k * weight * y * loss'(t) / sigma_k,
// where t is the argument of the loss. All lanes share one pass over the rows.
#pragma once

#include <memory>
#include <type_traits>
#include <vector>

#include "halfspaces/error.hpp"
#include "halfspaces/execution.hpp"
#include "halfspaces/loss.hpp"
#include "halfspaces/matrix.hpp"

namespace halfspaces {

struct LearnerOptions {
  Index n_features = 0;
  std::vector<double> sigma;      // One per lane.
  std::vector<double> step;       // One per lane.
  std::vector<double> bias_step;  // One per lane; empty keeps the bias fixed.
  std::vector<double> w0;         // (lanes, heads, n_features), normalised here; empty means e1.
  std::vector<double> b0;         // (lanes, heads); empty means 0.
  Loss loss = Loss::sigmoid;
  Index batch_size = 1;  // Rows whose gradients are summed into one step.
  // With heads > 1 a lane holds one weight vector per class, of joint norm 1. Labels are then
  // class numbers, and with p = softmax(scores / sigma) the sigmoid loss is 1 - p[label] and the
  // logistic loss -log p[label].
  Index heads = 1;
  Index keep_every = 0;  // Keep the iterate after every so many rows; 0 keeps none.
  Dtype dtype = Dtype::f32;
};

// A pointer to one value per row that remembers its type, so that a learner can refuse values that
// are not of its dtype. A pointer to void or to raw bytes is taken on trust.
class RowValues {
 public:
  constexpr RowValues(const void* data = nullptr) : data_(data) {}
  template <class T, class = std::enable_if_t<std::is_arithmetic_v<T> && !std::is_same_v<T, char> &&
                                              !std::is_same_v<T, unsigned char>>>
  constexpr RowValues(const T* data)
      : data_(data), as_f32_(std::is_same_v<T, float>), as_f64_(std::is_same_v<T, double>) {}

  constexpr operator const void*() const { return data_; }
  template <class T>
  explicit operator const T*() const {
    return static_cast<const T*>(data_);
  }
  constexpr bool readable_as(Dtype dtype) const {
    return data_ == nullptr || (dtype == Dtype::f32 ? as_f32_ : dtype == Dtype::f64 && as_f64_);
  }

 private:
  const void* data_;
  bool as_f32_ = true, as_f64_ = true;
};

struct Targets {
  RowValues labels = {};   // -1 or +1; or class numbers.
  RowValues weights = {};  // Null means 1.
};

// Rows made on demand, in the learner's dtype.
class RowSource {
 public:
  struct Block {
    const void* rows;  // Row-major (count, n_features); valid until the next call.
    Targets targets;
    Index count;
  };
  virtual ~RowSource() = default;
  // Returns between 1 and `limit` rows, starting at row `first` of the current update.
  virtual Block read(Index first, Index limit) = 0;
};

struct Halfspaces {
  std::vector<double> weights;  // (count, heads, n_features)
  std::vector<double> bias;     // (count, heads)
};

// Everything that changes as a learner runs. Values of a float32 learner convert without loss.
struct LearnerState {
  Index n_seen = 0;
  // The iterate is scale * direction. The sum of iterates is total + scale_sum * direction - lag.
  std::vector<double> direction, lag, total;  // (lanes, heads, n_features)
  std::vector<double> scale, scale_sum;       // (lanes)
  // The sum of biases is bias_total + bias_sum.
  std::vector<double> bias, bias_sum, bias_total;  // (lanes, heads)
  // Sums of c x and c over the unfinished batch. The first is empty where a step is one row of
  // one head.
  std::vector<double> pending, pending_bias;
  Halfspaces kept;  // count = snapshots * lanes
  // The last dense rows, if they still wait for their step. They count in n_seen, but in none of
  // the fields above.
  std::vector<double> waiting_rows;  // (count, n_features)
  std::vector<double> waiting_labels, waiting_weights;
  // Sparse rows may leave features out of date. Then feature j still has to add its direction times
  // epoch_factors[epochs[j], 1] to its lag, and to multiply the direction by [epochs[j], 0].
  std::vector<double> epochs;         // (n_features), or empty
  std::vector<double> epoch_factors;  // (count, 2, lanes, heads)
};

// An update that throws, cancellation included, leaves the learner as it was. Results do not
// depend on how the rows are cut into calls. A call that overlaps another throws Errc::busy.
class Learner {
 public:
  explicit Learner(const LearnerOptions& options);
  Learner(Learner&&) noexcept;
  Learner& operator=(Learner&&) noexcept;
  ~Learner();

  void update(const Matrix& rows, const Targets& targets, const Poll& poll = {});
  void update(const CsrMatrix& rows, const Targets& targets, const Poll& poll = {});
  void update(RowSource& source, Index n_rows, const Poll& poll = {});

  // Forgets the iterates averaged so far.
  void restart_average();

  const LearnerOptions& options() const;  // Without w0 and b0.
  Index n_seen() const;
  Halfspaces current() const;
  // The mean of the iterates after each step, scaled with its bias to unit weights.
  Halfspaces averaged() const;
  Halfspaces kept() const;

  // A learner that is restored from state() goes on exactly as this one would. The second form is
  // for sharing: it is the same to rounding, but holds neither the last rows nor sums of them, and
  // so leaves out an unfinished batch.
  LearnerState state() const;
  LearnerState state_without_rows() const;
  void restore(const LearnerState& state);

  class Engine;

 private:
  std::unique_ptr<Engine> engine_;
};

}  // namespace halfspaces
