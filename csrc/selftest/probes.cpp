// To cover another kernel table, write a function that calls it and list it in kernel_probes().
#include "selftest/probes.hpp"

#include <cmath>

#include "core/dispatch.hpp"
#include "core/rows.hpp"
#include "fit/blend/likelihood.hpp"
#include "fit/data/table.hpp"
#include "halfspaces/learner.hpp"
#include "halfspaces/sampler.hpp"
#include "halfspaces/score.hpp"
#include "kernels/descent.hpp"
#include "math/linalg.hpp"
#include "passes/columns.hpp"
#include "passes/ladder.hpp"

namespace halfspaces {
namespace {

using Results = std::vector<double>;

// Whole vectors and tiles of every width, and a part of one more.
constexpr Index kRows = 19;
constexpr Index kFeatures = 37;

// Irregular values in [-1, 1], made without any kernel.
template <class T>
std::vector<T> values(Index count) {
  std::vector<T> made(count);
  for (Index i = 0; i < count; ++i) made[i] = T((i * i * 31 + i * 17) % 201 - 100) / 100;
  return made;
}

template <class T>
void append(Results& results, const std::vector<T>& more) {
  results.insert(results.end(), more.begin(), more.end());
}

template <class T>
Results descent() {
  struct Case {
    Index lanes, heads, batch_size, features;
    Loss loss;
    bool sparse;
  };
  constexpr Index kWide = 165;
  const Case cases[] = {
      {1, 1, 1, 13, Loss::sigmoid, false},         {1, 1, 1, kFeatures, Loss::logistic, false},
      {1, 1, 1, kWide, Loss::sigmoid, false},      {2, 1, 1, kWide, Loss::sigmoid, false},
      {3, 1, 1, 13, Loss::sigmoid, false},         {9, 1, 1, 13, Loss::sigmoid, false},
      {9, 1, 1, kFeatures, Loss::logistic, false}, {9, 1, 16, kFeatures, Loss::logistic, false},
      {2, 3, 4, kFeatures, Loss::sigmoid, false},  {1, 1, 1, kFeatures, Loss::sigmoid, true},
      {3, 1, 1, kFeatures, Loss::logistic, true},  {2, 3, 1, kFeatures, Loss::logistic, true}};
  const std::vector<T> x = values<T>(kRows * kWide);
  std::vector<std::int32_t> indices, indptr;
  for (Index e = 0; e < kRows * kFeatures; ++e) indices.push_back(std::int32_t(e % kFeatures));
  for (Index i = 0; i <= kRows; ++i) indptr.push_back(std::int32_t(i * kFeatures));
  const CsrMatrix csr{x.data(),   indices.data(), indptr.data(), DtypeOf<T>::value,
                      Dtype::i32, kRows,          kFeatures,     kRows * kFeatures};
  Results results;
  for (const Case& c : cases) {
    LearnerOptions options;
    options.n_features = c.features;
    options.dtype = DtypeOf<T>::value;
    options.heads = c.heads;
    options.batch_size = c.batch_size;
    options.loss = c.loss;
    for (Index k = 0; k < c.lanes; ++k) options.sigma.push_back(1 - 0.05 * k);
    options.step.assign(c.lanes, 0.02);
    if (c.features == kFeatures) options.bias_step = options.step;
    std::vector<T> y(kRows);
    for (Index i = 0; i < kRows; ++i) y[i] = T(c.heads > 1 ? i % c.heads : i % 3 ? 1 : -1);
    Learner learner(options);
    c.sparse ? learner.update(csr, {y.data()})
             : learner.update(row_major(x.data(), kRows, c.features), {y.data()});
    for (const Halfspaces& models : {learner.current(), learner.averaged()}) {
      append(results, models.weights);
      append(results, models.bias);
    }
  }
  return results;
}

template <class T>
Results rows() {
  constexpr Index kModels = 5;
  std::vector<T> x = values<T>(kRows * kFeatures);
  std::vector<T> scores(kRows * kModels);
  const Matrix matrix = row_major(x.data(), kRows, kFeatures);
  score<T>(matrix, {x.data(), x.data(), kModels}, scores.data());
  Results results(scores.begin(), scores.end());

  const std::vector<double> map = values<double>(kFeatures + 1);
  const std::vector<double> limit(kFeatures, 0.5);
  const T* starts[] = {&x[0], &x[kFeatures], &x[5], &x[7], &x[11]};
  const RowList<T> list{starts, 5, kFeatures};
  const RowKernels<T>& kernels = in_precision<T>(HALFSPACES_KERNELS(row_kernels));
  const ColumnMap columns{map.data(), map.data() + 1, limit.data()};
  std::vector<float> standardised(list.count * kFeatures);
  kernels.standardise(list, columns, standardised.data());
  append(results, standardised);
  kernels.unit_rows(list, columns, standardised.data());
  append(results, standardised);
  softmax(scores.data(), kRows, kModels);
  kernels.add_row(scores.data(), 2, x.data(), kFeatures);
  append(results, scores);
  results.push_back(kernels.dot(&x[0], &x[3], 2 * kFeatures));
  kernels.squared_norms(x.data(), kRows, kFeatures, scores.data());
  append(results, scores);
  Results chances(kRows * kModels);
  kernels.softmax_by_column({x.data(), kRows, kRows, kModels, 2, nullptr, nullptr, chances.data()});
  append(results, chances);
  Results moments(3 * kFeatures);
  kernels.add_moments(list, columns, moments.data());
  append(results, moments);

  for (Index at : {Index{1}, kFeatures - 1}) {
    std::vector<T> row(kFeatures);
    row[at] = T(NAN);
    try {
      check_finite_row(row.data(), kFeatures, 0);
    } catch (const Error&) {
      results.push_back(double(at));
    }
  }
  return results;
}

// Few models and many take different kernels on dense rows.
template <Index kModels>
Results fit() {
  constexpr Index kClasses = 5;
  const std::vector<float> x = values<float>(kFeatures * (kRows + kModels * kClasses));
  std::vector<std::int32_t> columns, classes;
  std::vector<Index> offsets{0};
  std::vector<Index> order;
  for (Index e = 0; e < kRows * kFeatures; ++e) columns.push_back(std::int32_t(e % kFeatures));
  for (Index i = 0; i < kRows; ++i) {
    offsets.push_back((i + 1) * kFeatures);
    order.push_back(i);
  }
  std::vector<float> small = x;
  std::vector<float> noise;
  for (float& value : small) value /= 8;
  for (Index m = 0; m < kModels; ++m) noise.push_back(float(m + 1) / kModels);
  const Models models{kModels, small.data(), x.data(), noise.data()};

  using namespace fitting;
  const View rows = view_of(x.data(), kRows, kFeatures);
  Results results;
  append(results, product(rows.transposed(), rows).values);
  const Indices all(order);
  for (std::uint64_t key :
       Features(row_major(x.data(), kRows, kFeatures)).hashes(selection_of(all), false, {})) {
    results.push_back(fraction(key));
  }
  const FitKernels& kernels = HALFSPACES_KERNELS(fit_kernels);
  Results sorted(8 * kernels.width / 2);
  for (Index at = 0; at < size_of(sorted); ++at) sorted[at] = x[at / (kernels.width / 2)];
  kernels.sort_columns(sorted.data(), 8);
  for (Index r = 0; r < 8; ++r) results.push_back(sorted[(r + 1) * kernels.width / 2 - 1]);
  for (Index n_classes : {Index{2}, kClasses}) {
    classes.clear();
    for (Index i = 0; i < kRows; ++i) classes.push_back(std::int32_t(i % n_classes));
    const Labels labels{n_classes, classes.data()};
    const Index width = kModels * scores_per_model(n_classes);
    std::vector<float> weights(kFeatures * width);
    std::vector<float> bias(width);
    std::vector<float> scores(width * kRows);
    Results losses(kModels);
    for (const Block& block : {Block{kRows, kFeatures, x.data()},
                               Block{kRows, kFeatures, x.data(), columns.data(), offsets.data()}}) {
      sum_gradients(block, labels, models, {losses.data(), weights.data(), bias.data()});
      append(results, weights);
      append(results, bias);
      evaluate(block, labels, {order.data(), kRows}, models, {scores.data()});
      append(results, scores);
      append(results, losses);
      LadderOptions options;
      options.features = kFeatures;
      options.n_classes = n_classes;
      options.start = models;
      options.sigma.assign(kModels, 1);
      options.step.assign(kModels, 0.01);
      options.dense = !block.offsets;
      Ladder ladder(options);
      ladder.update(block, labels, {order.data(), kRows}, {1, 0}, {});
      ladder.read(weights.data(), bias.data());
      append(results, weights);
      append(results, bias);
    }
    const Results line = values<double>(kModels + kClasses);
    Results slopes(2 + line.size());
    BlendLikelihood(scores.data(), kModels, labels, kRows)
        .add({line.data(), &line[kModels], 0.1f, nullptr},
             {&slopes[0], &slopes[2], &slopes[2 + kModels], &slopes[1], nullptr});
    append(results, slopes);
  }
  return results;
}

template <class T>
Results sampling() {
  FlipRegion region;
  region.probability = 0.5;
  region.radius = 0.5;
  region.wedge_width = 2;
  Labelling labelling{Results(kFeatures), Results(kFeatures), {region}};
  labelling.w_star[0] = labelling.u[1] = 1;
  Results results;
  for (Family family : {Family::student_t, Family::uniform_ball, Family::laplace}) {
    std::vector<T> x(kRows * kFeatures);
    std::vector<T> y(kRows);
    Sampler<T>({family, kFeatures, 5}, {}, labelling).draw(0, kRows, x.data(), y.data());
    append(results, x);
    append(results, y);
  }
  return results;
}

}  // namespace

std::vector<Probe> kernel_probes() {
  return {
      {"float32 descent", descent<float>},
      {"float64 descent", descent<double>},
      {"float32 row", rows<float>},
      {"float64 row", rows<double>},
      {"float32 sampling", sampling<float>},
      {"float64 sampling", sampling<double>},
      {"fit", fit<11>},
      {"fit", fit<1>},
  };
}

}  // namespace halfspaces
