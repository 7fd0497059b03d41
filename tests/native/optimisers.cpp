// The fit's linear algebra and optimisers, against plain loops and finite differences.
#include <array>
#include <numeric>
#include <utility>

#include "fit/blend/fit_blend.hpp"
#include "fit/blend/objective.hpp"
#include "fit/blend/select.hpp"
#include "fit/train/ridge_solver.hpp"
#include "inputs.hpp"
#include "math/minimiser.hpp"

namespace halfspaces::tests {
namespace {

using fitting::Blend, fitting::Dense, fitting::size_of, fitting::Vector;

Dense random_matrix(Random& random, Index rows, Index cols) {
  Dense made(rows, cols);
  made.values = random.reals<float>(rows * cols, -1, 1);
  return made;
}

Vector plain_product(fitting::View a, fitting::View b) {
  Vector out(a.rows * b.cols);
  for (Index at = 0; at < size_of(out); ++at) {
    for (Index k = 0; k < a.cols; ++k) {
      out[at] += double{a.values[at / b.cols * a.row_step + k * a.col_step]} *
                 b.values[k * b.row_step + at % b.cols * b.col_step];
    }
  }
  return out;
}

PROPERTY(a_matrix_product_matches_a_plain_loop, 30) {
  const Index rows = random.integer(1, 70);
  const Index depth = random.width();
  const Index cols = random.integer(1, 50);
  const bool turn_a = random.chance(0.5);
  const bool turn_b = random.chance(0.5);
  const Dense a = turn_a ? random_matrix(random, depth, rows) : random_matrix(random, rows, depth);
  const Dense b = turn_b ? random_matrix(random, cols, depth) : random_matrix(random, depth, cols);
  const fitting::View left = turn_a ? a.transposed() : a;
  const fitting::View right = turn_b ? b.transposed() : b;
  const Dense found = fitting::product(left, right);
  CHECK(close(found.values, plain_product(left, right), 1e-4));
  CHECK(found.values == fitting::product(left, right, {3, {}}).values);
}

PROPERTY(the_built_in_eigensolver_gives_orthonormal_eigenvectors, 40) {
  const Index size = random.integer(1, 30);
  Dense rows = random_matrix(random, random.integer(1, 2 * size), size);
  // Repeated eigenvalues, zeros among them, and widely different ones.
  const Index kind = random.integer(0, 4);
  for (Index at = 0; at < size_of(rows.values); ++at) {
    const float x = rows.values[at];
    rows.values[at] =
        std::array{0.0f, float(at / size == at % size), x / (1 << at % size), x, x}[kind];
  }
  const Dense matrix = fitting::product(rows.transposed(), rows);
  const auto [values, vectors] = fitting::eigenpairs(matrix, {}, {});
  CHECK(size_of(values) == size && values[0] >= 0 && std::is_sorted(values.begin(), values.end()));
  Vector identity(size * size);
  Vector scaled(vectors.values.begin(), vectors.values.end());
  for (Index at = 0; at < size * size; ++at) {
    identity[at] = at / size == at % size;
    scaled[at] *= values[at / size];
  }
  CHECK(close(plain_product(vectors, vectors.transposed()), identity, 1e-5));
  CHECK(close(plain_product(vectors, matrix), scaled, 1e-5 * values.back()));
}

// `function` returns the value at a point, and replaces the point by the gradient there.
template <class Function>
std::vector<Vector> minimised(std::vector<Vector> points, Index rounds, Function function) {
  minimise(points, {8, 1e-12, 1}, rounds,
           [&](const std::vector<Index>&, std::vector<Vector>& trials) {
             Vector values;
             for (Vector& trial : trials) values.push_back(function(trial));
             return values;
           });
  return points;
}

PROPERTY(the_minimiser_follows_rosenbrocks_valley, 10) {
  const auto rosenbrock = [](Vector& point) {
    const Vector x = std::exchange(point, Vector(point.size()));
    double value = 0;
    for (Index j = 0; j + 1 < size_of(x); ++j) {
      const double across = x[j + 1] - x[j] * x[j];
      const double along = 1 - x[j];
      value += 100 * across * across + along * along;
      point[j] -= 400 * across * x[j] + 2 * along;
      point[j + 1] += 200 * across;
    }
    return value;
  };
  // SciPy's L-BFGS-B takes up to 100 evaluations from such starts.
  for (const Vector& end :
       minimised({random.reals(11, 0, 1.5), random.reals(11, 0, 1.5)}, 160, rosenbrock)) {
    CHECK(close(end, Vector(11, 1), 1e-4));
  }
}

PROPERTY(the_minimiser_backs_away_from_nan_and_stays_at_a_minimum, 6) {
  const double least = random.real(0.05, 0.14);
  const auto parabola = [&](Vector& point) {
    const double x = std::exchange(point[0], 2 * (point[0] - least));
    return x < 0.15 ? (x - least) * (x - least) : NAN;
  };
  for (const Vector& end : minimised({{0}, {least}}, 30, parabola)) {
    CHECK(close(end, Vector{least}, 1e-6));
  }
}

Vector softmax(Vector logits) {
  if (logits.size() == 1) logits.insert(logits.begin(), 0);
  const double top = *std::max_element(logits.begin(), logits.end());
  double total = 0;
  for (double& each : logits) total += each = std::exp(each - top);
  for (double& each : logits) each /= total;
  return logits;
}

std::int32_t draw_class(Random& random, const Vector& chances) {
  std::int32_t k = 0;
  for (double left = random.real(0, 1); k + 1 < size_of(chances) && (left -= chances[k]) > 0;) ++k;
  return k;
}

// Labels drawn from true log-odds and perhaps spoilt, and candidates that are noisy copies of
// those.
struct Contest {
  explicit Contest(Random& random)
      : n(random.integer(60, 300)),
        k(random.pick({2, 2, 3, 4})),
        heads(scores_per_model(k)),
        count(random.integer(1, 4)) {
    const double steepness = random.pick({2, 6, 20});
    const double rate = random.pick({0.0, 0.1, 0.3});
    const bool one_way = random.chance(0.5);
    const Vector truth = random.reals(heads * n, -1, 1);
    labels.n_classes = k;
    for (Index i = 0; i < n; ++i) {
      Vector logits;
      for (Index h = 0; h < heads; ++h) logits.push_back(steepness * truth[h * n + i]);
      const std::int32_t own = draw_class(random, softmax(logits));
      labels.classes.push_back(!random.chance(rate) ? own : one_way ? 0 : random.integer(0, k - 1));
    }
    labels.weights = labels.damped = random.reals<float>(n, 0.5, 1.5);
    for (Index c = 0; c < count; ++c) {
      const double blur = random.real(0.05, 1);
      const double shift = random.real(-0.5, 0.5);
      for (double logit : truth) scores.push_back(float(logit + shift + random.real(-blur, blur)));
    }
  }

  // The weighted sum of minus the logarithm of each label's chance.
  double loss(const Blend& blend, const Vector& matrix, const std::vector<float>& weights) const {
    double total = 0;
    for (Index i = 0; i < n; ++i) {
      Vector logits = blend.offsets;
      for (Index at = 0; at < count * heads; ++at) {
        logits[at % heads] += blend.slopes[at / heads] * scores[at * n + i];
      }
      const Vector p = softmax(logits);
      double right = matrix.empty() ? p[labels.classes[i]] : 0;
      for (Index c = 0; !matrix.empty() && c < k; ++c) {
        right += p[c] * matrix[c * k + labels.classes[i]];
      }
      total -= weights[i] * std::log((1 - blend.noise.rate) * right + blend.noise.rate / k);
    }
    return total;
  }

  Index n, k, heads, count;
  fitting::LabelStore labels;
  std::vector<float> scores;
};

template <class Function>
double derivative(double& variable, Function function) {
  const double middle = variable;
  const double step = 1e-8;
  variable = middle + step;
  const double above = function();
  variable = middle - step;
  const double below = function();
  variable = middle;
  return (above - below) / (2 * step);
}

PROPERTY(the_likelihood_of_a_blend_has_the_right_derivatives, 16) {
  const Contest c(random);
  Blend blend{
      random.reals(c.count, 0.1, 2), random.reals(c.heads, -1, 1), {random.pick({0.0, 0.25}), {}}};
  if (random.chance(0.5)) blend.noise.matrix = random.reals<float>(c.k * c.k, 0.05, 1);
  Vector matrix(blend.noise.matrix.begin(), blend.noise.matrix.end());
  Vector by_slope(c.count);
  Vector by_offset(c.heads);
  Vector by_entry(matrix.size());
  double loss = 0;
  double by_rate = 0;
  BlendLikelihood(c.scores.data(), c.count, c.labels.view(c.labels.weights), c.n)
      .add({blend.slopes.data(), blend.offsets.data(), float(blend.noise.rate),
            or_null(blend.noise.matrix)},
           {&loss, by_slope.data(), by_offset.data(), &by_rate, by_entry.data()});

  const auto plain = [&] { return c.loss(blend, matrix, c.labels.weights); };
  const auto agree = [](double a, double b) {
    return std::fabs(a - b) < 1e-3 + 1e-4 * std::fabs(b);
  };
  CHECK(agree(loss, plain()) && agree(by_rate, derivative(blend.noise.rate, plain)));
  for (Index j = 0; j < c.count; ++j) CHECK(agree(by_slope[j], derivative(blend.slopes[j], plain)));
  for (Index h = 0; h < c.heads; ++h) {
    CHECK(agree(by_offset[h], derivative(blend.offsets[h], plain)));
  }
  for (Index at = 0; at < size_of(matrix); ++at) {
    CHECK(agree(by_entry[at], derivative(matrix[at], plain)));
  }
}

PROPERTY(soft_targets_give_the_right_derivative_in_the_rate, 8) {
  Contest c(random);
  c.labels.soft.assign(c.n * c.k, 0.2f / c.k);
  for (Index i = 0; i < c.n; ++i) c.labels.soft[i * c.k + c.labels.classes[i]] += 0.8f;
  const BlendLikelihood likelihood(c.scores.data(), c.count, c.labels.view(c.labels.weights), c.n);
  const Vector slopes = random.reals(c.count, 0.1, 2);
  const Vector offsets(c.heads);
  const auto loss_and_derivative = [&](float rate) {
    Vector unused(c.count + c.heads);
    std::pair<double, double> found;
    likelihood.add({slopes.data(), offsets.data(), rate, nullptr},
                   {&found.first, unused.data(), &unused[c.count], &found.second, nullptr});
    return found;
  };
  const double slope = (loss_and_derivative(0.31f).first - loss_and_derivative(0.29f).first) / 0.02;
  CHECK(std::fabs(loss_and_derivative(0.3f).second - slope) < 0.05 + 0.01 * std::fabs(slope));
}

// A judge of a contest, and what judge.hpp says that it minimises.
struct Judged : Contest {
  explicit Judged(Random& random) : Contest(random), judge(labels, options(), how) {
    judge.add(scores);
  }

  fitting::JudgeOptions options() const {
    fitting::JudgeOptions made;
    made.n_weights = 20 * count;
    return made;
  }

  double objective(const Blend& blend, const Vector& counts) const {
    const Vector matrix(blend.noise.matrix.begin(), blend.noise.matrix.end());
    const double s = judge.steepness(blend);
    const double steep2 = std::min(fitting::kSteep * fitting::kSteep, judge.effective_size);
    double total = loss(blend, matrix, judge.labels.weights);
    total += fitting::kSteepPower / 2 * std::log1p(s * s / steep2);
    const double n_weights = std::min<double>(judge.n_weights, judge.effective_size / 2);
    const double power = std::clamp(fitting::kFaintPowerPerWeight * n_weights,
                                    fitting::kLeastFaintPower, fitting::kMostFaintPower);
    total += power / 2 * std::log1p(std::pow(fitting::kFaint / s, 2) / judge.effective_size);
    for (Index j = 0; j < count; ++j) {
      total -= fitting::kEvenness * std::log(blend.slopes[j] * judge.spreads[j] * count / s);
    }
    for (double offset : blend.offsets) total += judge.offset_precision / 2 * offset * offset;
    if (blend.noise.rate > 0) total -= counts[0] * std::log1p(-blend.noise.rate);
    for (Index at = 0; at < size_of(matrix); ++at) {
      const double all = std::accumulate(&counts[at / k * k], &counts[at / k * k] + k, 0.0);
      total += counts[at] * std::log(counts[at] / all / matrix[at]);
    }
    return total;
  }

  // These three start as select.cpp starts them.
  Blend clean() const { return fit_blend(judge, judge.even(fitting::kStartSteepness), {}); }

  Blend uniform() const {
    Blend start = judge.even(2 * fitting::kStartSteepness);
    start.noise.rate = fitting::kStartRate;
    return fit_blend(judge, start, rate_counts);
  }

  Blend full(const Blend& uniform) const {
    Blend start = judge.even(judge.steepness(uniform) / 2);
    start.add(uniform, 0.5);
    start.noise.matrix =
        fitting::dense_matrix({std::max(uniform.noise.rate, fitting::kStartRate), {}}, k);
    return fit_blend(judge, start, matrix_counts(uniform));
  }

  Vector matrix_counts(const Blend& uniform) const {
    Vector counts;
    for (float chance : fitting::dense_matrix(uniform.noise, k)) {
      counts.push_back(fitting::kRightLabels * chance + fitting::kWrongLabels);
    }
    return counts;
  }

  const Execution how;
  const Vector rate_counts{fitting::kRightLabels};
  fitting::Judge judge;
};

// In nats: far less than the fit takes for evidence of anything.
constexpr double kSlack = 0.1;

PROPERTY(a_blend_fits_no_worse_than_one_that_it_contains, 12) {
  const Judged j(random);
  const Blend clean = j.clean();
  const Blend uniform = j.uniform();
  Blend contained = clean;
  contained.noise.rate = 1e-4;
  CHECK(fit_blend(j.judge, contained, j.rate_counts).loss < clean.loss + kSlack);

  // The matrix has a prior of its own, so the blend with a rate is judged by that too.
  const Vector counts = j.matrix_counts(uniform);
  contained = uniform;
  contained.noise = {0, fitting::dense_matrix({std::max(uniform.noise.rate, 1e-4), {}}, j.k)};
  CHECK(j.full(uniform).loss < j.objective(contained, counts) + kSlack);
  CHECK(fit_blend(j.judge, contained, counts).loss < j.objective(contained, counts) + kSlack);
}

// About one fit with a rate in a hundred stops at a minimum that is worse than the blend without
// noise. noisy_blends() must then pass over it.
PROPERTY(a_rate_fitted_from_afar_can_stop_at_a_worse_minimum, 2) {
  for (int seed = 0; seed < 500; ++seed) {
    const Judged j(random = Random(seed));
    if (j.uniform().loss < j.clean().loss + kSlack) continue;
    const Blend calibrated = calibrated_blend(j.judge, {}, {}, nullptr);
    const fitting::NoisyBlends chosen = noisy_blends(j.judge, {}, calibrated, {}, nullptr);
    return CHECK(chosen.full.loss <= chosen.uniform.loss && chosen.uniform.loss <= calibrated.loss);
  }
  fail(__FILE__, __LINE__, "it no longer does, so check that in the property above");
}

PROPERTY(a_blend_fits_no_worse_than_its_best_candidate, 20) {
  const Contest c(random);
  const Execution how;
  fitting::Judge judge(c.labels, {}, how);
  const Vector slopes = random.reals(c.count, 0.5, 4);
  judge.add(c.scores, slopes);
  const double blended = judge.loss(calibrated_blend(judge, {}, {}, nullptr));
  for (Index j = 0; j < c.count; ++j) {
    Blend alone = judge.only(j);
    alone.scale(slopes[j]);
    CHECK(blended < c.loss(alone, {}, judge.labels.weights) + 1.001);
  }
}

PROPERTY(a_stated_entry_of_the_noise_stays_as_it_is, 12) {
  const Judged j(random);
  fitting::NoiseBelief belief;
  belief.kind = fitting::NoiseBelief::stated;
  belief.counts.assign(j.k * j.k, 1);
  belief.noise.matrix = fitting::dense_matrix({0.3, {}}, j.k);
  const Index fixed = random.integer(0, j.k * j.k - 1);
  belief.counts[fixed] = 0;
  const std::vector<float> found = calibrated_blend(j.judge, belief, {}, nullptr).noise.matrix;
  CHECK(found[fixed] == belief.noise.matrix[fixed] && found != belief.noise.matrix);
  for (auto row = found.begin(); row != found.end(); row += j.k) {
    CHECK(std::fabs(std::accumulate(row, row + j.k, 0.0) - 1) < 1e-5);
  }
}

PROPERTY(no_small_move_improves_a_fitted_blend, 12) {
  const Judged j(random);
  const Blend uniform = j.uniform();
  for (const auto& [best, counts] :
       {std::pair(j.clean(), Vector()), std::pair(uniform, j.rate_counts),
        std::pair(j.full(uniform), j.matrix_counts(uniform))}) {
    const double least = j.objective(best, counts);
    CHECK(std::fabs(least - best.loss) < 0.01);
    for (int attempt = 0; attempt < 8; ++attempt) {
      const double size = random.pick({0.01, 0.05, 0.25});
      const auto nudge = [&] { return random.chance(0.5) ? 0 : random.real(-size, size); };
      Blend moved = best;
      for (double& slope : moved.slopes) slope *= 1 + nudge();
      for (double& offset : moved.offsets) offset += nudge();
      moved.noise.rate *= 1 + nudge();
      for (auto row = moved.noise.matrix.begin(); row != moved.noise.matrix.end(); row += j.k) {
        std::for_each(row, row + j.k, [&](float& chance) { chance *= float(1 + nudge()); });
        const float total = std::accumulate(row, row + j.k, 0.0f);
        std::for_each(row, row + j.k, [&](float& chance) { chance /= total; });
      }
      CHECK(j.objective(moved, counts) > least - kSlack);
    }
  }
}

PROPERTY(a_ridge_regression_ends_where_its_gradient_is_small, 12) {
  const Index n = random.integer(30, 150);
  const Index d = random.integer(1, 12);
  const Index k = random.pick({2, 2, 3});
  const Index heads = scores_per_model(k);
  const Index count = 3;
  // Whitened rows, with the bias's column last.
  Vector x = random.reals(n * (d + 1), -std::sqrt(3), std::sqrt(3));
  const Vector truth = random.reals((d + 1) * heads, -1, 1);
  const auto chances = [&](const Vector& w, Index i) {
    Vector logits(heads);
    for (Index at = 0; at < size_of(w); ++at) {
      logits[at % heads] += w[at] * x[i * (d + 1) + at / heads];
    }
    return softmax(logits);
  };
  std::vector<std::int32_t> classes;
  for (Index i = 0; i < n; ++i) {
    x[i * (d + 1) + d] = 1;
    classes.push_back(draw_class(random, chances(truth, i)));
  }

  const double strength = random.pick({10.0, 1.0, 0.1}) / n;
  fitting::RidgeProblem problem;
  problem.penalties.assign(d, 1);
  problem.curvatures.assign(d + 1, 0.5 * (k - 1) / k / k);
  // These only guide the steps, so the minimum must not depend on them.
  if (random.chance(0.5)) problem.means = random.reals(d, -0.3, 0.3);
  problem.terms = [&](const fitting::Weights&, const fitting::Weights&, double) {
    return fitting::RidgeTerms{strength, 0.02 / n};
  };
  problem.gradients = [&](fitting::Weights& models) {
    double loss = 0;
    for (Index m = 0; m < models.count; ++m) {
      Vector w = models.point(m);
      Vector gradient(w.size());
      for (Index i = 0; i < n; ++i) {
        const Vector p = chances(w, i);
        loss -= std::log(p[classes[i]]) / n;
        for (Index at = 0; at < size_of(w); ++at) {
          const Index own = k - heads + at % heads;
          gradient[at] += (p[own] - (own == classes[i])) * x[i * (d + 1) + at / heads] / n;
        }
      }
      models.set_point(m, gradient);
    }
    return loss;
  };
  fitting::Weights models(d, count, heads);
  models.values = random.reals<float>(size_of(models.values), -1, 1);
  CHECK(solve_ridge(problem, 100, models) < 100);
  fitting::Weights gradients = models;
  problem.gradients(gradients);
  for (Index m = 0; m < count; ++m) {
    const Vector w = models.point(m);
    const Vector gradient = gradients.point(m);
    for (Index at = 0; at < size_of(w); ++at) {
      const double penalty = at < d * heads ? strength * w[at] : 0;
      // The gradient's own standard error is about 0.5 / sqrt(n).
      CHECK(std::fabs(gradient[at] + penalty) < 0.1 / std::sqrt(n));
    }
  }
}

}  // namespace
}  // namespace halfspaces::tests
