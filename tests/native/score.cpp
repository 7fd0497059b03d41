#include "halfspaces/score.hpp"

#include "inputs.hpp"

namespace halfspaces::tests {
namespace {

template <class T, class Source>
void check_scores(Random& random, Dtype dtype) {
  const Index n = random.integer(1, 40);
  const Index d = random.width();
  const Index count = random.integer(1, 19);
  const auto x = random.reals<Source>(n * d, std::is_signed_v<Source> ? -4 : 0, 4);
  const auto weights = random.reals<T>(count * d, -1, 1);
  const auto bias = random.reals<T>(count, -1, 1);
  const bool biased = random.chance(0.5);
  std::vector<T> scores(n * count);
  score<T>(Scattered(random, x.data(), n, d, dtype).matrix,
           {weights.data(), biased ? bias.data() : nullptr, count}, scores.data());

  std::vector<double> expected(n * count);
  for (Index at = 0; at < n * count; ++at) {
    const Index i = at / count;
    const Index k = at % count;
    expected[at] = biased ? bias[k] : 0;
    for (Index j = 0; j < d; ++j) expected[at] += double(x[i * d + j]) * weights[k * d + j];
  }
  CHECK(close(scores, expected, kTolerance<T>));
}

PROPERTY(scores_match_a_plain_loop, 300) {
  switch (random.integer(0, 7)) {
    case 0:
      return check_scores<T, std::uint8_t>(random, Dtype::u8);
    case 1:
      return check_scores<T, std::int16_t>(random, Dtype::i16);
    case 2:
      return check_scores<T, std::int64_t>(random, Dtype::i64);
    case 3:
      return check_scores<T, float>(random, Dtype::f32);
    case 4:
      return check_scores<T, double>(random, Dtype::f64);
    default:
      return check_scores<T, T>(random, DtypeOf<T>::value);
  }
}

template <class T, class W, class I>
void check_sparse_scores(Random& random) {
  const Index n = random.integer(1, 40);
  const Index d = random.width();
  const Index count = random.integer(1, 19);
  auto x = random.reals<T>(n * d, -4, 4);
  for (T& value : x) value = random.chance(0.7) ? 0 : value;
  const auto weights = random.reals<W>(count * d, -1, 1);
  const auto bias = random.reals<T>(count, -1, 1);
  std::vector<T> scores(n * count);
  score<T>(Sparse<T, I>(x.data(), n, d).matrix(),
           Scattered(random, weights.data(), count, d, DtypeOf<W>::value).matrix, bias.data(),
           scores.data());

  std::vector<double> expected(n * count);
  for (Index at = 0; at < n * count; ++at) {
    const Index i = at / count;
    const Index k = at % count;
    expected[at] = bias[k];
    for (Index j = 0; j < d; ++j) expected[at] += double(x[i * d + j]) * weights[k * d + j];
  }
  CHECK(close(scores, expected, kTolerance<T>));
}

PROPERTY(sparse_scores_match_a_plain_loop, 200) {
  if (random.chance(0.5)) return check_sparse_scores<T, float, std::int32_t>(random);
  check_sparse_scores<T, T, std::int64_t>(random);
}

PROPERTY(scores_saturate_and_bad_rows_are_named, 200) {
  const Index n = random.integer(1, 20);
  const Index d = random.width();
  const Index count = random.integer(1, 9);
  std::vector<T> x(n * d);
  std::vector<T> weights(count * d);
  std::vector<T> scores(n * count);
  for (T& value : x) value = extreme_value<T>(random);
  for (T& value : weights) value = extreme_value<T>(random);
  const auto run = [&] {
    score<T>(Scattered(random, x.data(), n, d, DtypeOf<T>::value).matrix,
             {weights.data(), nullptr, count}, scores.data());
  };
  run();
  for (T value : scores) CHECK(std::isfinite(value));

  const Index row = random.integer(0, n - 1);
  const Index column = random.integer(0, d - 1);
  x[row * d + column] = not_finite_value<T>(random);
  CHECK(throws(Errc::not_finite, run,
               "row " + std::to_string(row) + ", column " + std::to_string(column)));
}

}  // namespace
}  // namespace halfspaces::tests
