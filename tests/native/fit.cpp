// The classifier's passes, against plain loops in double precision.
#include <numeric>

#include "fit/data/table.hpp"
#include "halfspaces/passes.hpp"
#include "halfspaces/score.hpp"
#include "inputs.hpp"
#include "passes/ladder.hpp"

namespace halfspaces::tests {
namespace {

using Doubles = std::vector<double>;
using Floats = std::vector<float>;

std::vector<Index> some_rows(Random& random, Index n) {
  std::vector<Index> rows(random.integer(0, n + 20));
  for (std::size_t i = 0; i < rows.size(); ++i) {
    rows[i] = i > 0 && random.chance(0.6) ? (rows[i - 1] + 1) % n : random.integer(0, n - 1);
  }
  return rows;
}

Selection all_of(const std::vector<Index>& rows) { return {rows.data(), Index(rows.size())}; }

Floats chances(Random& random, Index rows, Index cols) {
  Floats values = random.reals<float>(rows * cols, 0.01, 1);
  for (auto row = values.begin(); row != values.end(); row += cols) {
    const float total = std::accumulate(row, row + cols, 0.0f);
    for (Index j = 0; j < cols; ++j) row[j] /= total;
  }
  return values;
}

PROPERTY(standardised_rows_and_their_moments_match_a_plain_loop, 100) {
  const Index n = random.integer(1, 40);
  const Index d = random.width();
  const std::vector<T> x = random.reals<T>(n * d, -4, 4);
  const Doubles centre = random.reals(d, -1, 1);
  const Doubles factor = random.reals(d, 0.1, 2);
  const Doubles limit = random.reals(d, 1, 8);
  const std::vector<Index> rows = some_rows(random, n);
  Doubles expected;
  Doubles expected_moments(3 * d);
  for (Index row : rows) {
    for (Index j = 0; j < d; ++j) {
      const double z = (x[row * d + j] - centre[j]) * factor[j];
      expected.push_back(std::fabs(z) < limit[j] ? z : 0);
      expected_moments[j] += expected.back();
      expected_moments[d + j] += expected.back() * expected.back();
      double& peak = expected_moments[2 * d + j];
      peak = std::max(peak, std::fabs(z / factor[j] / 2));
    }
  }
  const Scattered stored(random, x.data(), n, d, DtypeOf<T>::value);
  const ColumnMap map{centre.data(), factor.data(), limit.data()};
  Floats found(expected.size());
  Doubles moments(3 * d);
  fitting::Features(stored.matrix).each_list(all_of(rows), [&](Index first, auto list) {
    fitting::kernels_for(list).standardise(list, map, &found[first * d]);
    fitting::kernels_for(list).add_moments(list, map, moments.data());
  });
  CHECK(close(found, expected, 1e-6));
  CHECK(close(moments, expected_moments, 1e-10));
}

PROPERTY(softmax_matches_a_plain_loop, 100) {
  const Index n = random.integer(1, 40);
  const Index classes = random.integer(1, 40);
  const double size = random.pick({1.0, 30.0, 1e30});
  std::vector<T> scores = random.reals<T>(n * classes, -size, size);
  Doubles expected(scores.begin(), scores.end());
  for (auto row = expected.begin(); row != expected.end(); row += classes) {
    const double top = *std::max_element(row, row + classes);
    for (Index k = 0; k < classes; ++k) row[k] = std::exp(row[k] - top);
    const double total = std::accumulate(row, row + classes, 0.0);
    for (Index k = 0; k < classes; ++k) row[k] /= total;
  }
  softmax(scores.data(), n, classes);
  CHECK(close(scores, expected, 8 * std::numeric_limits<T>::epsilon()));
}

// A block, its labels, and models of norm 1.
struct Case {
  explicit Case(Random& random)
      : n(random.integer(1, 80)),
        d(random.chance(0.8) ? random.integer(1, 20) : random.pick({63, 100, 193})),
        k(random.pick({2, 2, 2, 3, 5, 17})),
        heads(scores_per_model(k)),
        count(random.integer(1, k == 2 ? 35 : 45 / k + 1)),
        x(random.reals<float>(n * d, -2, 2)),
        w(random.reals<float>(d * count * heads, -1, 1)),
        b(random.reals<float>(count * heads, -1, 1)),
        sparse(x.data(), 0, d) {
    block = {n, d, x.data()};
    if (random.chance(0.4)) {
      for (float& value : x) value = random.chance(0.7) ? 0 : value;
      sparse = {x.data(), n, d};
      offsets = {sparse.indptr.begin(), sparse.indptr.end()};
      block = {n, d, sparse.values.data(), sparse.indices.data(), offsets.data()};
    }
    for (Index i = 0; i < n; ++i) classes.push_back(random.integer(0, k - 1));
    if (random.chance(0.7)) {
      for (Index i = 0; i < n; ++i) folds.push_back(random.integer(-1, 2));
      for (Index m = 0; m < count; ++m) held_out.push_back(random.integer(-1, 2));
    }
    if (random.chance(0.8)) {
      for (Index m = 0; m < count; ++m) noise.push_back(random.pick({0.0f, 0.3f, 1.0f}));
    }
    if (random.chance(0.6)) weights = random.reals<float>(n, 0, 2);
    if (random.chance(0.3)) soft = chances(random, n, k);
    if (random.chance(0.3)) matrix = chances(random, k, k);
    for (Index m = 0; m < count; ++m) normalise(w, m);
    labels = {k, classes.data(), or_null(soft), or_null(weights), or_null(folds)};
    models = {count, w.data(), b.data(), or_null(noise), or_null(held_out), or_null(matrix)};
  }

  Index at(Index j, Index m, Index h) const { return (j * count + m) * heads + h; }

  template <class T>
  void normalise(std::vector<T>& all, Index m) const {
    double squares = 0;
    for (Index e = 0; e < d * heads; ++e) squares += std::pow(all[at(e / heads, m, e % heads)], 2);
    for (Index e = 0; e < d * heads; ++e) all[at(e / heads, m, e % heads)] /= std::sqrt(squares);
  }

  double weight(Index i, Index m) const {
    if (!folds.empty() && held_out[m] >= 0 && folds[i] == held_out[m]) return 0;
    return weights.empty() ? 1 : weights[i];
  }

  template <class T>
  Doubles scores(Index i, Index m, const std::vector<T>& all, const std::vector<T>& bias) const {
    Doubles s(bias.begin() + m * heads, bias.begin() + (m + 1) * heads);
    for (Index h = 0; h < heads; ++h) {
      for (Index j = 0; j < d; ++j) s[h] += double(x[i * d + j]) * all[at(j, m, h)];
    }
    return s;
  }

  // Row i's loss; `s` goes from its scores to the loss's derivatives in them.
  double loss(Index i, Index m, Doubles& s) const {
    Doubles p = k == 2 ? Doubles{0, s[0]} : s;
    double total = 0;
    double value = 0;
    for (double& each : p) total += each = std::exp(each);
    for (double& each : p) each /= total;
    std::fill(s.begin(), s.end(), 0);
    const double rate = noise.empty() ? 0 : noise[m];
    for (Index label = 0; label < k; ++label) {
      const double share = soft.empty() ? label == classes[i] : soft[i * k + label];
      if (share == 0) continue;
      const auto base = [&](Index c) {
        return matrix.empty() ? c == label : matrix[c * k + label];
      };
      double right = 0;
      for (Index c = 0; c < k; ++c) right += p[c] * base(c);
      const double chance = (1 - rate) * right + rate / k;
      value += share * (rate == 1 ? 1 - right : -std::log(chance));
      for (Index h = 0, c = k - heads; h < heads; ++h, ++c) {
        s[h] -= share * (rate == 1 ? 1 : (1 - rate) / chance) * p[c] * (base(c) - right);
      }
    }
    return value;
  }

  Index n, d, k, heads, count;
  Floats x, w, b, noise, weights, soft, matrix;
  Sparse<float, std::int32_t> sparse;
  std::vector<Index> offsets;
  std::vector<std::int32_t> classes, folds, held_out;
  Block block;
  Labels labels;
  Models models;
};

struct Summed {
  explicit Summed(const Case& c) : loss(c.count, 7), w(c.w.size(), 7), b(c.b.size(), 7) {}
  Gradients out() { return {loss.data(), w.data(), b.data()}; }
  Doubles loss;
  Floats w, b;
};

struct Evaluated {
  Evaluated(const Case& c, Index rows, double filler) : scores(c.b.size() * rows, filler) {}
  Evaluation out() { return {scores.data()}; }
  Floats scores;
};

PROPERTY(summed_gradients_match_a_plain_loop, 100) {
  const Case c(random);
  Doubles loss(c.count);
  Doubles w(c.w.size());
  Doubles b(c.b.size());
  for (Index m = 0; m < c.count; ++m) {
    for (Index i = 0; i < c.n; ++i) {
      Doubles s = c.scores(i, m, c.w, c.b);
      loss[m] += c.weight(i, m) * c.loss(i, m, s);
      for (Index h = 0; h < c.heads; ++h) {
        const double slope = c.weight(i, m) * s[h];
        b[m * c.heads + h] += slope;
        for (Index j = 0; j < c.d; ++j) w[c.at(j, m, h)] += slope * c.x[i * c.d + j];
      }
    }
  }
  Summed found(c);
  sum_gradients(c.block, c.labels, c.models, found.out());
  CHECK(close(found.loss, loss, 5e-4) && close(found.w, w, 1e-4) && close(found.b, b, 1e-4));
}

PROPERTY(a_row_far_on_the_wrong_side_pulls_only_under_the_logistic_loss, 8) {
  const Index k = random.pick({2, 3});
  const Index heads = scores_per_model(k);
  const float x = 1e20f;
  const std::int32_t label = 0;
  Floats w(3 * heads);
  Floats b(w);
  Floats noise{0, 0.2f, 1};
  Floats by_weight(w);
  Floats by_bias(w);
  for (Index m = 0; m < 3; ++m) w[m * heads + heads - 1] = 1;
  Doubles loss(3);
  sum_gradients({1, 1, &x}, {k, &label}, {3, w.data(), b.data(), noise.data()},
                {loss.data(), by_weight.data(), by_bias.data()});
  CHECK(close(loss, Doubles{x, -std::log(0.2 / k), 1}, 1e-4));
  CHECK(close(Floats{by_bias[heads - 1], by_bias[2 * heads - 1], by_bias.back()}, Floats{1, 0, 0},
              1e-5));
}

PROPERTY(evaluation_matches_a_plain_loop, 100) {
  const Case c(random);
  const std::vector<Index> rows = some_rows(random, c.n);
  const Index n = rows.size();
  Evaluated found(c, n, 7);
  Evaluated expected(c, n, 0);
  for (Index m = 0; m < c.count; ++m) {
    for (Index r = 0; r < n; ++r) {
      Doubles s = c.scores(rows[r], m, c.w, c.b);
      for (Index h = 0, column = m * c.heads; h < c.heads; ++h, ++column) {
        expected.scores[column * n + r] = float(s[h]);
      }
    }
  }
  evaluate(c.block, c.labels, all_of(rows), c.models, found.out());
  CHECK(close(found.scores, expected.scores, 1e-5));
}

LadderOptions ladder_options(Random& random, const Case& c) {
  LadderOptions options;
  options.features = c.d;
  options.n_classes = c.k;
  options.start = c.models;
  options.sigma = random.reals(c.count, 0.5, 1);
  options.step = random.reals(c.count, 0.001, 0.003);
  options.batch = random.pick({16, 32, 48});
  options.free_bias = random.chance(0.7);
  options.dense = !c.block.offsets && random.chance(0.8);
  return options;
}

PROPERTY(a_ladder_matches_a_plain_loop, 100) {
  const Case c(random);
  LadderOptions options = ladder_options(random, c);
  // The identity, in either form, takes the preconditioned path to the same result.
  const Index rank = random.chance(0.5) ? c.d : random.integer(1, c.d);
  Floats first(rank * c.d);
  Floats zeros(first);
  for (Index j = 0; j < rank; ++j) first[j * c.d + j] = 1;
  const Doubles metric(rank, rank == c.d ? 1 : 0);
  if (!c.block.offsets && random.chance(0.5)) {
    options.preconditioner = {first.data(), rank == c.d ? nullptr : zeros.data(),
                              rank,         first.data(),
                              rank,         metric.data()};
  }
  const std::vector<Index> rows = some_rows(random, c.n);
  const Index n = rows.size();
  Doubles w(c.w.begin(), c.w.end());
  Doubles b(c.b.begin(), c.b.end());
  for (Index start = 0; start < n; start += options.batch) {
    const Index end = std::min(start + options.batch, n);
    Doubles pulls(w.size());
    for (Index m = 0; m < c.count; ++m) {
      const double step = (1 - (start + end) / 2.0 / n) * options.step[m] / options.sigma[m];
      Doubles total(c.heads);
      double radial = 0;
      for (Index r = start; r < end; ++r) {
        Doubles s = c.scores(rows[r], m, w, b);
        for (double& score : s) score /= options.sigma[m];
        c.loss(rows[r], m, s);
        for (Index h = 0; h < c.heads; ++h) {
          const double pull = -step * c.weight(rows[r], m) * s[h];
          total[h] += pull;
          for (Index j = 0; j < c.d; ++j) {
            pulls[c.at(j, m, h)] += pull * c.x[rows[r] * c.d + j];
            radial += pull * c.x[rows[r] * c.d + j] * w[c.at(j, m, h)];
          }
        }
      }
      for (Index h = 0; h < c.heads; ++h) {
        b[m * c.heads + h] += options.free_bias * total[h];
        for (Index j = 0; j < c.d; ++j) {
          w[c.at(j, m, h)] += pulls[c.at(j, m, h)] - radial * w[c.at(j, m, h)];
        }
      }
      c.normalise(w, m);
    }
  }
  Ladder ladder(options);
  ladder.update(c.block, c.labels, all_of(rows), {1, 0}, {});
  Summed found(c);
  ladder.read(found.w.data(), found.b.data());
  CHECK(close(found.w, w, 1e-5) && close(found.b, b, 1e-5));
}

PROPERTY(threads_change_no_bit_of_the_fits_passes, 30) {
  const Case c(random);
  const std::vector<Index> rows = some_rows(random, c.n);
  LadderOptions options = ladder_options(random, c);
  const auto run = [&](int threads) {
    Summed sums(c);
    Summed learnt(c);
    Evaluated judged(c, rows.size(), 0);
    sum_gradients(c.block, c.labels, c.models, sums.out(), {threads, {}});
    evaluate(c.block, c.labels, all_of(rows), c.models, judged.out(), {threads, {}});
    options.threads = threads;
    Ladder ladder(options);
    ladder.update(c.block, c.labels, all_of(rows), {1, 0}, {});
    ladder.read(learnt.w.data(), learnt.b.data());
    return std::pair(std::vector{sums.w, sums.b, learnt.w, learnt.b, judged.scores}, sums.loss);
  };
  CHECK(run(1) == run(3));
}

PROPERTY(the_fits_passes_refuse_bad_arguments, 120) {
  Case c(random);
  LadderOptions options = ladder_options(random, c);
  Summed sums(c);
  Evaluated judged(c, 1, 0);
  const float bad = random.pick({-0.5f, not_finite_value<float>(random)});
  Floats spoilt((c.n + c.count + c.k) * c.k, 0.5);
  const Index row = 0;
  const Index fault = random.integer(0, 9);
  switch (fault) {
    case 0:
      c.classes.back() = random.pick({-1, int(c.k)});
      break;
    case 1:
      spoilt[c.n - 1] = bad;
      c.labels.weights = spoilt.data();
      break;
    case 2:
      spoilt[c.n * c.k - 1] = bad;
      c.labels.soft = spoilt.data();
      break;
    case 3:
      spoilt[c.count - 1] = bad;
      c.models.noise = spoilt.data();
      break;
    case 4:
      spoilt[c.k * c.k - 1] = bad;
      c.models.noise_matrix = spoilt.data();
      break;
    case 5:
      c.labels.n_classes = 1;
      break;
    case 6:
      c.labels.classes = nullptr;
      break;
    case 7:
      c.models.count = 0;
      break;
    case 8:
      c.block.cols = 0;
      break;
    default:
      c.block = {c.n, c.d};
  }
  options.start = c.models;
  const Errc code = fault < 3 ? Errc::bad_label : Errc::invalid_argument;
  CHECK(throws(code, [&] { sum_gradients(c.block, c.labels, c.models, sums.out()); }));
  CHECK(throws(code, [&] { evaluate(c.block, c.labels, {&row, 1}, c.models, judged.out()); }));
  CHECK(throws(code, [&] { Ladder(options).update(c.block, c.labels, {&row, 1}, {1, 0}, {}); }));
}

PROPERTY(the_fits_passes_refuse_bad_rows_steps_and_outputs, 10) {
  const Case c(random);
  LadderOptions options = ladder_options(random, c);
  Evaluated judged(c, 1, 0);
  const Index row = 0;
  const Index outside = random.pick({Index{-1}, c.n});
  const auto refused = [](auto body) { return throws(Errc::invalid_argument, body); };
  CHECK(refused([&] { sum_gradients(c.block, c.labels, c.models, {}); }));
  CHECK(refused([&] { evaluate(c.block, c.labels, {&row, 1}, c.models, {}); }));
  CHECK(refused([&] { evaluate(c.block, c.labels, {&outside, 1}, c.models, judged.out()); }));
  Ladder ladder(options);
  CHECK(refused([&] { ladder.update(c.block, c.labels, {&outside, 1}, {1, 0}, {}); }));
  CHECK(refused([&] { ladder.update(c.block, c.labels, {&row, 1}, {std::nan(""), 0}, {}); }));
  options.step.back() = random.pick({0.0, not_finite_value<double>(random)});
  CHECK(refused([&] { Ladder{options}; }));
}

}  // namespace
}  // namespace halfspaces::tests
