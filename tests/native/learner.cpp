#include <numeric>

#include "inputs.hpp"
#include "sgd/algorithm1.hpp"

namespace halfspaces::tests {
namespace {

using Doubles = std::vector<double>;

double dot(const Doubles& a, const Doubles& b) {
  return std::inner_product(a.begin(), a.end(), b.begin(), 0.0);
}

void divide(Doubles& values, double divisor) {
  for (double& value : values) value /= divisor;
}

// Without a default, so that a new loss does not compile until it has its formula here.
double derivative(Loss loss, double t) {
  const double p = 1 / (1 + std::exp(t));
  switch (loss) {
    case Loss::sigmoid:
      return -p * (1 - p);
    case Loss::ramp:
      return t > 0 && t < 1 ? -1 : 0;
    case Loss::logistic:
      return -p;
    case Loss::hinge:
      return t < 1 ? -1 : 0;
  }
  throw std::logic_error("not a loss");
}

// The derivative of the loss by each head's score / sigma.
Doubles slopes(Loss loss, Doubles scores, double y) {
  if (scores.size() == 1) return {y * derivative(loss, y * scores[0])};
  for (double& score : scores) score = std::exp(score);
  divide(scores, std::accumulate(scores.begin(), scores.end(), 0.0));
  const double factor = loss == Loss::sigmoid ? scores[Index(y)] : 1;
  scores[Index(y)] -= 1;
  divide(scores, 1 / factor);
  return scores;
}

// Algorithm 1 with batches, heads, row weights and a bias, for one lane; appends its last iterate
// to `last`.
template <class T>
void descend(const Task<T>& task, Index lane, Halfspaces& last) {
  const LearnerOptions& o = task.options;
  const Index d = task.d;
  const Index length = o.heads * d;
  Doubles w(o.w0.begin() + lane * length, o.w0.begin() + (lane + 1) * length);
  Doubles b(o.b0.begin() + lane * o.heads, o.b0.begin() + (lane + 1) * o.heads);
  divide(w, std::sqrt(dot(w, w)));
  for (Index start = 0; start + o.batch_size <= task.n; start += o.batch_size) {
    Doubles gradient(length);
    Doubles bias_gradient(o.heads);
    for (Index i = start; i < start + o.batch_size; ++i) {
      Doubles scores = b;
      for (Index j = 0; j < length; ++j) scores[j / d] += w[j] * task.x[i * d + j % d];
      divide(scores, o.sigma[lane]);
      Doubles slope = slopes(o.loss, scores, task.y[i]);
      divide(slope, o.sigma[lane] / (task.weights.empty() ? 1 : task.weights[i]));
      for (Index j = 0; j < length; ++j) gradient[j] += slope[j / d] * task.x[i * d + j % d];
      for (Index h = 0; h < o.heads; ++h) bias_gradient[h] += slope[h];
    }
    const double along = dot(gradient, w);
    for (Index j = 0; j < length; ++j) w[j] -= o.step[lane] * (gradient[j] - along * w[j]);
    divide(w, std::sqrt(dot(w, w)));
    if (o.bias_step.empty()) continue;
    for (Index h = 0; h < o.heads; ++h) b[h] -= o.bias_step[lane] * bias_gradient[h];
  }
  last.weights.insert(last.weights.end(), w.begin(), w.end());
  last.bias.insert(last.bias.end(), b.begin(), b.end());
}

bool finite_and_unit(const Halfspaces& models, Index length) {
  for (auto w = models.weights.begin(); w != models.weights.end(); w += length) {
    if (!(std::fabs(std::inner_product(w, w + length, w, 0.0) - 1) < 1e-5)) return false;
  }
  return std::all_of(models.bias.begin(), models.bias.end(),
                     [](double bias) { return std::isfinite(bias); });
}

Learner copy_of(const Learner& learner) {
  Learner copy(learner.options());
  copy.restore(learner.state());
  return copy;
}

PROPERTY(every_iterate_and_the_average_match_algorithm_1, 200) {
  Task<T> task = Task<T>::any(random);
  LearnerOptions& o = task.options;
  o.heads = o.batch_size = o.keep_every = 1;
  o.bias_step = o.b0 = {};
  const Index lanes = o.sigma.size();
  const Index d = task.d;
  o.w0.resize(lanes * d);
  task.weights.clear();
  std::vector<Example> examples;
  for (Index i = 0; i < task.n; ++i) {
    task.y[i] = random.pick({-1, 1});
    examples.push_back({{task.x.begin() + i * d, task.x.begin() + (i + 1) * d}, task.y[i]});
  }
  Learner stepwise(o);
  o.keep_every = 0;
  Learner at_once(o);
  for (Learner* each : {&stepwise, &at_once}) task.feed(random, *each, 0, task.n);
  const Doubles kept = stepwise.kept().weights;
  const Doubles averaged = at_once.averaged().weights;
  const auto row = [&](const Doubles& all, Index i) {
    return Doubles(all.begin() + i * d, all.begin() + (i + 1) * d);
  };
  for (Index k = 0; k < lanes; ++k) {
    Doubles start = row(o.w0, k);
    Doubles total(d);
    divide(start, std::sqrt(dot(start, start)));
    const auto iterates = algorithm1(
        examples, start, [&](double t) { return derivative(o.loss, t); }, o.sigma[k], o.step[k]);
    for (Index i = 0; i < task.n; ++i) {
      CHECK(close(row(kept, i * lanes + k), iterates[i], kTolerance<T>));
      for (Index j = 0; j < d; ++j) total[j] += iterates[i][j];
    }
    divide(total, std::sqrt(dot(total, total)));
    CHECK(close(row(averaged, k), total, kTolerance<T>));
  }
}

PROPERTY(a_number_that_names_no_loss_is_refused, 4) {
  Task<T> task = Task<T>::any(random);
  task.options.loss = Loss(random.pick({-1, 100}));
  CHECK(throws(Errc::invalid_argument, [&] { Learner{task.options}; }, "names no loss"));
}

PROPERTY(targets_of_another_type_are_refused, 10) {
  const Task<T> task(random, Rows::dense, 5, 3);
  const Matrix rows = row_major(task.x.data(), task.n, task.d);
  const Sparse<T, std::int32_t> sparse(task.x.data(), task.n, task.d);
  const std::vector<std::conditional_t<sizeof(T) == 4, double, float>> other(task.n, 1);
  const std::vector<int> integers(task.n, 1);
  struct Source : RowSource {
    Block block;
    Block read(Index, Index) override { return block; }
  } source;
  Learner learner(task.options);
  for (const Targets& bad :
       {Targets{other.data()}, Targets{integers.data()}, Targets{task.y.data(), other.data()}}) {
    source.block = {task.x.data(), bad, task.n};
    CHECK(throws(Errc::invalid_argument, [&] { learner.update(rows, bad); }, "must point to"));
    CHECK(throws(Errc::invalid_argument, [&] { learner.update(sparse.matrix(), bad); }, "point"));
    CHECK(throws(Errc::invalid_argument, [&] { learner.update(source, task.n); }, "must point"));
  }
  CHECK(learner.n_seen() == 0);
}

PROPERTY(targets_can_be_written_as_when_they_were_void_pointers, 2) {
  Task<T> task(random, Rows::dense, 20, 3);
  task.weights.clear();
  T* y = task.y.data();
  const void* untyped = y;
  Targets assigned;
  CHECK(!assigned.labels && assigned.weights == nullptr);
  assigned.labels = untyped;
  assigned.weights = NULL;
  const auto [labels, weights] = assigned;
  const void* read_back = labels;
  CHECK(read_back == y && labels == y && static_cast<const T*>(labels) == y && !weights);
  CHECK((const T*)labels == y);
  Learner expected(task.options);
  task.feed(random, expected, 0, task.n);
  for (const Targets& targets :
       {assigned, Targets{y}, Targets{y, nullptr}, Targets{y, 0}, Targets{y, {}}, Targets{untyped},
        Targets{static_cast<void*>(y)}, Targets{reinterpret_cast<const char*>(y)}}) {
    Learner learner(task.options);
    learner.update(row_major(task.x.data(), task.n, task.d), targets);
    CHECK(identical(learner, expected));
  }
}

PROPERTY(learner_matches_the_literal_algorithm, 300) {
  const Task<T> task = Task<T>::any(random);
  Learner learner(task.options);
  task.feed(random, learner, 0, task.n);
  Halfspaces expected;
  for (Index k = 0; k < Index(task.options.sigma.size()); ++k) descend(task, k, expected);
  CHECK(learner.n_seen() == task.n);
  CHECK(close(learner.current().weights, expected.weights, kTolerance<T>));
  CHECK(close(learner.current().bias, expected.bias, kTolerance<T>));
}

PROPERTY(cuts_layouts_and_restores_change_no_bit, 300) {
  // Some streams are long enough to pass the points where the engine renormalises.
  Task<T> task = random.chance(0.04) ? Task<T>{random, random.pick({Rows::dense, Rows::sparse}),
                                               random.integer(4000, 9000), random.integer(1, 9)}
                                     : Task<T>::any(random);
  for (double& sigma : task.options.sigma) sigma *= random.pick({1.0, 1.0, 0.02});
  for (double& step : task.options.step) step *= random.pick({1, 1, 100});
  Learner whole(task.options);
  Learner cut(task.options);
  task.feed(random, whole, 0, task.n);
  for (Index first = 0, count; first < task.n; first += count) {
    count = random.chance(0.3) ? 1 : random.integer(1, task.n - first);
    task.feed(random, cut, first, count);
    if (random.chance(0.3)) cut = copy_of(cut);
  }
  CHECK(identical(whole, cut));
}

PROPERTY(weights_keep_their_length_on_labels_that_cannot_be_fitted, 8) {
  Task<T> task{random, random.pick({Rows::dense, Rows::sparse}), 4000, random.integer(2, 6)};
  LearnerOptions options;
  options.n_features = task.d;
  options.dtype = task.options.dtype;
  options.loss = random.pick({Loss::logistic, Loss::hinge});
  options.sigma = {0.5};
  options.step = {0.01};
  for (T& label : task.y) label = T(random.pick({-1, 1}));
  Learner learner(options);
  for (Index first = 0; first < task.n; first += 100) {
    task.feed(random, learner, first, 100);
    const LearnerState state = learner.state_without_rows();
    double squares = 0;
    for (double entry : state.direction) squares += entry * entry;
    CHECK(std::fabs(state.scale[0] * std::sqrt(squares) - 1) < 1e-3);
  }
}

// Steps this large shrink the scale out of its range every few dozen rows, and old weights to zero.
PROPERTY(wide_sparse_rows_with_large_steps_stay_exact, 16) {
  Task<T> task{random, Rows::sparse, 240, random.integer(500, 700)};
  LearnerOptions& o = task.options;
  const Index lanes = random.pick({1, 1, 2});
  const Index length = o.heads * task.d;
  o.loss = Loss::logistic;
  o.keep_every = 0;
  o.sigma.assign(lanes, 16);
  o.step = random.reals(lanes, 28, 36);
  o.bias_step = {};
  o.w0 = random.reals(lanes * length, -1, 1);
  o.b0.resize(lanes * o.heads);
  task.weights.clear();
  std::fill(task.x.begin(), task.x.end(), T(0));
  for (Index i = 0; i < task.n; ++i) task.x[i * task.d + task.d - 1 - i * i % 300 / 3] = 1;
  Learner whole(o);
  Learner cut(o);
  task.feed(random, whole, 0, task.n);
  for (Index first = 0; first < task.n; first += 20) {
    task.feed(random, cut, first, 20);
    if (random.chance(0.5)) cut = copy_of(cut);
  }
  Halfspaces expected;
  for (Index k = 0; k < lanes; ++k) descend(task, k, expected);
  CHECK(close(whole.current().weights, expected.weights, kTolerance<T>));
  CHECK(identical(whole, cut));
}

PROPERTY(extreme_values_leave_finite_unit_weights, 400) {
  Task<T> task = Task<T>::any(random);
  const double share = random.pick({0.002, 0.05, 1.0});
  const double limit = sizeof(T) == 4 ? 1e17 : 1e149;
  for (T& value : task.x) value = random.chance(share) ? extreme_value<T>(random) : value;
  for (T& w : task.weights) w = random.chance(share) ? std::fabs(extreme_value<T>(random)) : w;
  for (Doubles* rates : {&task.options.sigma, &task.options.step, &task.options.bias_step}) {
    for (double& rate : *rates) rate = random.pick({rate, rate, rate, 1e4, limit, 1 / limit});
  }
  Learner learner(task.options);
  task.feed(random, learner, 0, task.n);
  for (const Halfspaces& models : {learner.current(), learner.averaged(), learner.kept()}) {
    CHECK(finite_and_unit(models, task.options.heads * task.d));
  }
  // Whatever state the engine can reach, it can resume from.
  Learner resumed = copy_of(learner);
  for (Learner* each : {&learner, &resumed}) task.feed(random, *each, 0, task.n);
  CHECK(identical(learner, resumed));
}

PROPERTY(a_refused_update_names_the_row_and_changes_nothing, 300) {
  const Task<T> task = Task<T>::any(random);
  Learner learner(task.options);
  Learner untouched(task.options);
  for (Learner* each : {&learner, &untouched}) task.feed(random, *each, 0, task.n);

  Task<T> bad = task;
  const Index row = random.integer(0, task.n - 1);
  Errc code = Errc::bad_label;
  if (random.chance(0.6)) {
    bad.x[row * task.d + random.integer(0, task.d - 1)] = not_finite_value<T>(random);
    code = Errc::not_finite;
  } else if (task.weights.empty()) {
    bad.y[row] = random.pick({T(0.5), T(-2), T(1e30), not_finite_value<T>(random)});
  } else {
    bad.weights[row] = random.pick({T(-1), not_finite_value<T>(random)});
  }
  const auto update = [&] { bad.feed(random, learner, 0, task.n); };
  CHECK(throws(code, update, "row " + std::to_string(row)));
  for (Learner* each : {&learner, &untouched}) task.feed(random, *each, 0, task.n);
  CHECK(identical(learner, untouched));
}

PROPERTY(a_cancelled_update_changes_nothing, 6) {
  const Task<T> task(random, Rows::dense, 600, random.integer(250, 260));
  Learner learner(task.options);
  Learner untouched(task.options);
  const Poll cancel = [] { throw Error(Errc::busy, "cancelled"); };
  const Matrix rows = row_major(task.x.data(), task.n, task.d);
  CHECK(throws(Errc::busy, [&] { learner.update(rows, task.targets(), cancel); }, "cancelled"));
  for (Learner* each : {&learner, &untouched}) task.feed(random, *each, 0, 20);
  CHECK(identical(learner, untouched));
}

PROPERTY(broken_sparse_indices_are_refused, 200) {
  Task<T> task{random, Rows::sparse, random.integer(1, 30), random.width()};
  task.x[0] = 1;
  Sparse<T, std::int32_t> rows(task.x.data(), task.n, task.d);
  const Index entries = rows.values.size();
  const bool column = random.chance(0.5);
  std::int32_t& index = column ? rows.indices[random.integer(0, entries - 1)]
                               : rows.indptr[random.integer(0, task.n)];
  index = random.pick({-1, INT32_MIN, INT32_MAX, std::int32_t(column ? task.d : entries + 1)});
  Learner learner(task.options);
  const auto update = [&] { learner.update(rows.matrix(), task.targets()); };
  CHECK(throws(Errc::invalid_argument, update) || throws(Errc::unsorted, update));
  CHECK(identical(learner, Learner(task.options)));
}

PROPERTY(a_damaged_state_is_refused_or_harmless, 400) {
  const Task<T> task = Task<T>::any(random);
  Learner learner(task.options);
  task.feed(random, learner, 0, task.n);
  const Learner before = copy_of(learner);
  LearnerState s = learner.state();
  Doubles& field = *random.pick({&s.direction, &s.lag, &s.total, &s.scale, &s.scale_sum, &s.bias,
                                 &s.bias_sum, &s.bias_total, &s.pending, &s.pending_bias,
                                 &s.kept.weights, &s.kept.bias, &s.waiting_rows, &s.waiting_labels,
                                 &s.waiting_weights, &s.epochs, &s.epoch_factors});
  const bool resized = field.empty() || random.chance(0.2);
  if (resized) {
    field.resize(field.empty() || random.chance(0.5) ? field.size() + 1 : field.size() - 1);
  } else {
    const double value =
        random.chance(0.3) ? not_finite_value<T>(random) : extreme_value<T>(random);
    field[random.integer(0, field.size() - 1)] = value;
  }
  if (throws(Errc::invalid_argument, [&] { learner.restore(s); })) {
    CHECK(identical(learner, before));
  } else {
    CHECK(!resized);
    task.feed(random, learner, 0, task.n);
    CHECK(finite_and_unit(learner.current(), task.options.heads * task.d));
    // Weights only: a sum of biases near the largest double overflows when it is rescaled.
    CHECK(finite_and_unit({learner.averaged().weights, {}}, task.options.heads * task.d));
  }
}

}  // namespace
}  // namespace halfspaces::tests
