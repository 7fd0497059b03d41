#include "halfspaces/sampler.hpp"

#include "inputs.hpp"

namespace halfspaces::tests {
namespace {

Marginal random_marginal(Random& random, Index features) {
  return {static_cast<Family>(random.integer(0, int(Family::laplace))), features,
          random.pick({2.000001, 3.0, 30.0, 1e300})};
}

Labelling random_labelling(Random& random, Index features) {
  Labelling labelling{random.reals(features, -1, 1), {}, {}};
  if (random.chance(0.5)) labelling.u = random.reals(features, -1, 1);
  for (Index i = random.integer(0, 3); i > 0; --i) {
    labelling.flips.push_back({random.pick({0.0, 0.3, 1.0}), random.pick({0.0, 1.0, 1e300}),
                               random.real(-4, 4), random.real(0, 3), random.real(-4, 4),
                               random.pick({-1e300, -1.0, 0.0}), random.pick({0.0, 1.0, 1e300})});
  }
  return labelling;
}

template <class T>
struct Drawn {
  Drawn(Sampler<T> sampler, Index first, Index count, const Execution& how = {})
      : x(count * sampler.marginal().n_features), y(count) {
    sampler.draw(first, count, x.data(), y.data(), how);
  }
  std::vector<T> x, y;
};

PROPERTY(a_drawn_row_depends_on_its_number_alone, 150) {
  const Index d = 1 + (random.chance(0.1) ? random.integer(2040, 4200) : random.width());
  const Index n = random.integer(1, 2 + 9000 / d);
  const Index first = random.pick({Index{0}, random.integer(0, 999), (Index{1} << 62) - n});
  Sampler<T> sampler{
      random_marginal(random, d), {random.bits(), random.bits()}, random_labelling(random, d)};
  const Drawn<T> whole(sampler, first, n);
  for (T value : whole.x) CHECK(std::isfinite(value));
  for (T label : whole.y) CHECK(std::fabs(label) == 1);
  for (int piece = 0; piece < 3; ++piece) {
    const Index start = random.integer(0, n - 1);
    const Index count = random.integer(1, n - start);
    const Index shift = random.integer(0, 15);
    std::vector<T> x(shift + count * d);
    std::vector<T> y(count);
    sampler.draw(first + start, count, &x[shift], y.data());
    CHECK(std::equal(x.begin() + shift, x.end(), &whole.x[start * d]));
    CHECK(std::equal(y.begin(), y.end(), &whole.y[start]));
  }
  CHECK(throws(Errc::invalid_argument, [&] { Drawn<T>(sampler, -1, 1); }));
  CHECK(throws(Errc::invalid_argument, [&] { Drawn<T>(sampler, INT64_MAX, 1); }));
}

PROPERTY(drawn_rows_are_isotropic_and_labelled_by_w_star, 28) {
  const Index d = random.integer(2, 6);
  const Index n = 4000;
  Marginal marginal = random_marginal(random, d);
  marginal.dof = 12;
  Labelling labelling{std::vector<double>(d), {}, {{0.25}}};
  labelling.w_star[1] = 1;
  const Drawn<T> drawn(Sampler<T>(marginal, {random.bits()}, labelling), 0, n);
  double mean = 0;
  double square = 0;
  double product = 0;
  double flipped = 0;
  for (Index i = 0; i < n; ++i) {
    const double a = drawn.x[i * d];
    const double b = drawn.x[i * d + 1];
    mean += a;
    square += a * a;
    product += a * b;
    flipped += (b >= 0) != (drawn.y[i] > 0);
  }
  // Each bound is about five standard errors.
  CHECK(std::fabs(mean / n) < 0.08 && std::fabs(square / n - 1) < 0.18);
  CHECK(std::fabs(product / n) < 0.1 && std::fabs(flipped / n - 0.25) < 0.035);
}

PROPERTY(training_from_a_sampler_is_updating_with_its_rows, 60) {
  const Task<T> task{random, Rows::dense, random.integer(2, 600), random.integer(2, 30)};
  Sampler<T> sampler{
      random_marginal(random, task.d), {random.bits()}, random_labelling(random, task.d)};
  Learner trained(task.options);
  Learner updated(task.options);
  if (task.options.heads > 1) {
    CHECK(throws(Errc::invalid_argument, [&] { sampler.train(trained, 1); }));
    return;
  }
  const Index part = random.integer(1, task.n - 1);
  for (Index count : {part, task.n - part}) sampler.train(trained, count);
  const Drawn<T> drawn(sampler, 0, task.n);
  updated.update(row_major(drawn.x.data(), task.n, task.d), {drawn.y.data()});
  CHECK(identical(trained, updated));
}

PROPERTY(threads_draw_the_same_bits, 2) {
  const Index d = random.integer(60, 70);
  const Index n = 36000;  // Three tasks.
  const Sampler<T> sampler{
      random_marginal(random, d), {random.bits()}, random_labelling(random, d)};
  const Drawn<T> alone(sampler, 7, n);
  const Drawn<T> shared(sampler, 7, n, {3, {}});
  CHECK(alone.x == shared.x && alone.y == shared.y);
}

}  // namespace
}  // namespace halfspaces::tests
