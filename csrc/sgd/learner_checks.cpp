#include "sgd/learner_checks.hpp"

#include <algorithm>
#include <cmath>
#include <limits>
#include <string>

#include "core/rows.hpp"

namespace halfspaces {
namespace {

using std::to_string;

[[noreturn]] void refuse(const std::string& message) {
  throw Error(Errc::invalid_argument, message);
}

void check_size(const std::string& name, const std::vector<double>& values, Index size) {
  if (static_cast<Index>(values.size()) != size) {
    refuse(name + " has " + to_string(values.size()) + " values; expected " + to_string(size));
  }
}

void check_values(const std::string& name, const std::vector<double>& values, Index size,
                  double limit) {
  check_size(name, values, size);
  for (double value : values) {
    if (!(std::fabs(value) <= limit)) {
      refuse(name + " must be finite and at most " + describe(limit) + " in size; got " +
             describe(value));
    }
  }
}

// The limits keep 1 / sigma and step / sigma normal numbers in the learner's precision.
void check_rates(const std::string& name, const std::vector<double>& values, Index size,
                 Dtype dtype) {
  check_size(name, values, size);
  const double limit = dtype == Dtype::f32 ? 1e18 : 1e150;
  for (double value : values) {
    if (!(value > 0 && std::isfinite(value))) {
      refuse(name + " must be positive and finite; got " + describe(value));
    }
    if (value < 1 / limit || value > limit) {
      refuse(name + " must be in [" + describe(1 / limit) + ", " + describe(limit) +
             "] for this dtype; got " + describe(value));
    }
  }
}

double largest(Dtype dtype) {
  return dtype == Dtype::f32 ? std::numeric_limits<float>::max()
                             : std::numeric_limits<double>::max();
}

bool is_listed(Loss loss) {
#define HALFSPACES_IS(name, Type) loss == Loss::name ||
  return HALFSPACES_LOSSES(HALFSPACES_IS) false;
#undef HALFSPACES_IS
}

void check_waiting_rows(const LearnerOptions& o, const LearnerState& state) {
  const Index count = static_cast<Index>(state.waiting_labels.size());
  const bool may_wait = o.batch_size == 1 && o.heads == 1 && state.epochs.empty();
  const Index since_kept = o.keep_every > 0 ? state.n_seen % o.keep_every : state.n_seen;
  if (count > (may_wait ? std::min(kLargestBlock, since_kept) : 0)) {
    refuse("waiting_labels has " + to_string(count) + " values, more than this learner can hold");
  }
  check_values("waiting_rows", state.waiting_rows, count * o.n_features, largest(o.dtype));
  check_values("waiting_weights", state.waiting_weights, count, largest(o.dtype));
  check_targets(state.waiting_labels.data(), state.waiting_weights.data(), count, 1, 0);
}

void check_epochs(const LearnerOptions& o, const LearnerState& state) {
  if (state.epochs.empty()) return check_size("epoch_factors", state.epoch_factors, 0);
  const Index per_epoch = 2 * static_cast<Index>(o.sigma.size()) * o.heads;
  const Index count = static_cast<Index>(state.epoch_factors.size()) / per_epoch;
  if (o.batch_size > 1 || count < 2 || count >= epoch_capacity(o.n_features)) {
    refuse("epoch_factors has " + to_string(count) + " epochs, which this learner cannot have");
  }
  check_values("epoch_factors", state.epoch_factors, count * per_epoch, 0x1p60);
  check_size("epochs", state.epochs, o.n_features);
  for (double epoch : state.epochs) {
    if (!(epoch >= 0 && epoch < count && epoch == std::floor(epoch))) {
      refuse("epochs has " + describe(epoch) + ", which names no row of epoch_factors");
    }
  }
}

void check_unit_weights(const LearnerOptions& o, const LearnerState& state) {
  const Index lanes = static_cast<Index>(o.sigma.size());
  const Index per_epoch = 2 * lanes * o.heads;
  for (Index k = 0; k < lanes; ++k) {
    double norm2 = 0;
    for (Index c = k * o.heads; c < (k + 1) * o.heads; ++c) {
      for (Index j = 0; j < o.n_features; ++j) {
        double weight = state.direction[c * o.n_features + j];
        if (!state.epochs.empty()) {
          weight *= state.epoch_factors[Index(state.epochs[j]) * per_epoch + c];
        }
        norm2 += weight * weight;
      }
    }
    if (!(std::fabs(state.scale[k] * std::sqrt(norm2) - 1) < 0.25)) {
      refuse("the weights of model " + to_string(k) + " are not a unit vector");
    }
  }
}

}  // namespace

void check_options(const LearnerOptions& o) {
  const Index lanes = static_cast<Index>(o.sigma.size());
  if (o.dtype != Dtype::f32 && o.dtype != Dtype::f64) refuse("dtype must be float32 or float64");
  if (o.n_features < 1) refuse("n_features must be at least 1; got " + to_string(o.n_features));
  if (lanes < 1) refuse("sigma is empty; give at least one width");
  if (o.heads < 1) refuse("heads must be at least 1; got " + to_string(o.heads));
  if (o.batch_size < 1) refuse("batch_size must be at least 1; got " + to_string(o.batch_size));
  if (o.keep_every < 0) refuse("keep_every must not be negative; got " + to_string(o.keep_every));
  if (static_cast<double>(lanes) * o.heads * o.n_features > 0x1p40) {
    refuse("n_features is " + to_string(o.n_features) + ": the weights would not fit in memory");
  }
  if (!is_listed(o.loss)) refuse("loss is " + to_string(int(o.loss)) + ", which names no loss");
  if (o.heads > 1 && o.loss != Loss::sigmoid && o.loss != Loss::logistic) {
    refuse("with a weight vector for each class, the loss must be sigmoid or logistic");
  }
  check_rates("sigma", o.sigma, lanes, o.dtype);
  check_rates("step", o.step, lanes, o.dtype);
  if (!o.bias_step.empty()) check_rates("bias_step", o.bias_step, lanes, o.dtype);
  if (!o.b0.empty()) check_values("b0", o.b0, lanes * o.heads, largest(o.dtype) * 0x1p-32);
  if (o.w0.empty()) return;
  const Index length = o.heads * o.n_features;
  check_values("w0", o.w0, lanes * length, largest(Dtype::f64));
  for (auto lane = o.w0.begin(); lane != o.w0.end(); lane += length) {
    if (std::all_of(lane, lane + length, [](double value) { return value == 0; })) {
      refuse("w0 is zero, which has no direction; give a nonzero vector");
    }
  }
}

void check_state(const LearnerOptions& o, const LearnerState& state) {
  const Index lanes = static_cast<Index>(o.sigma.size());
  const Index columns = lanes * o.heads;
  const Index weights = columns * o.n_features;
  const double limit = largest(o.dtype);
  const double wide_limit = largest(Dtype::f64);
  if (state.n_seen < 0 || state.n_seen > (Index{1} << 62)) refuse("n_seen is out of range");
  check_values("direction", state.direction, weights, 0x1p16);
  check_values("lag", state.lag, weights, 0x1p80);
  check_values("total", state.total, weights, 0x1p80);
  check_values("scale", state.scale, lanes, 0x1p16);
  check_values("scale_sum", state.scale_sum, lanes, 0x1p60);
  check_values("bias", state.bias, columns, limit * 0x1p-32);
  check_values("bias_sum", state.bias_sum, columns, limit / 2);
  check_values("bias_total", state.bias_total, columns, wide_limit);
  // An unfinished batch of huge rows may have overflowed; its step copes with that.
  check_size("pending", state.pending, o.batch_size > 1 || o.heads > 1 ? weights : 0);
  check_size("pending_bias", state.pending_bias, columns);
  const Index snapshots = o.keep_every > 0 ? state.n_seen / o.keep_every : 0;
  if (static_cast<double>(snapshots) * weights > 0x1p60) refuse("n_seen is out of range");
  check_values("kept weights", state.kept.weights, snapshots * weights, 2);
  check_values("kept bias", state.kept.bias, snapshots * columns, wide_limit);
  check_waiting_rows(o, state);
  check_epochs(o, state);
  check_unit_weights(o, state);
}

void check_shape(const LearnerOptions& options, Index rows, Index cols, const Targets& targets) {
  if (cols != options.n_features) {
    refuse("X has " + to_string(cols) +
           " columns, but the learner has n_features=" + to_string(options.n_features));
  }
  if (rows < 1) refuse("X has no rows; give at least one");
  if (targets.labels == nullptr) refuse("y is missing; give one label per row");
  check_types(options, targets);
}

void check_types(const LearnerOptions& options, const Targets& targets) {
  const auto check = [&](const RowValues& values, const char* name) {
    if (values.readable_as(options.dtype)) return;
    refuse(std::string(name) + " must point to " +
           (options.dtype == Dtype::f32 ? "float" : "double") +
           ", the learner's dtype; convert the values first");
  };
  check(targets.labels, "y");
  check(targets.weights, "sample_weight");
}

template <class T>
void check_targets(const T* labels, const T* weights, Index count, Index heads, Index first_row) {
  // The first loop has no exit, so that it vectorises.
  const auto check = [&](const T* values, auto allowed, const char* name, const char* advice) {
    int bad = 0;
    for (Index i = 0; i < count; ++i) bad |= !allowed(values[i]);
    if (!bad) return;
    const Index i = std::find_if_not(values, values + count, allowed) - values;
    throw Error(Errc::bad_label, std::string(name) + " has " + describe(values[i]) + " at row " +
                                     to_string(first_row + i) + "; " + advice);
  };
  if (heads == 1) {
    check(labels, [](T y) { return std::fabs(y) == 1; }, "y", "labels must be -1 or +1");
  } else {
    check(
        labels, [&](T y) { return y >= 0 && y < heads && y == static_cast<Index>(y); }, "y",
        "labels must be class numbers below the number of classes");
  }
  if (weights == nullptr) return;
  check(
      weights, [](T w) -> bool { return (w >= 0) & (w <= std::numeric_limits<T>::max()); },
      "sample_weight", "weights must be finite and not negative");
}

template void check_targets(const float*, const float*, Index, Index, Index);
template void check_targets(const double*, const double*, Index, Index, Index);

}  // namespace halfspaces
