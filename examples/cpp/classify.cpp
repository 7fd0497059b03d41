// Fits a classifier to rows of three classes, a fifth of whose labels are wrong, and predicts.
#include <algorithm>
#include <cstdio>
#include <halfspaces/classifier.hpp>
#include <random>
#include <vector>

namespace hs = halfspaces;

int main() try {
  const hs::Index d = 8;
  const hs::Index n = 5000;
  const hs::Index n_test = 1000;
  std::mt19937 random(0);
  std::normal_distribution<float> normal;
  std::vector<float> x((n + n_test) * d);
  for (float& value : x) value = normal(random);
  // A row's true class is the position of the largest of its first three features.
  const auto truth = [&](hs::Index i) {
    const float* row = &x[i * d];
    return static_cast<std::int32_t>(std::max_element(row, row + 3) - row);
  };
  std::vector<std::int32_t> labels(n);
  for (hs::Index i = 0; i < n; ++i) labels[i] = i % 5 ? truth(i) : (truth(i) + 1) % 3;

  const hs::Model model = hs::fit(hs::row_major(x.data(), n, d), {3, labels.data()});

  std::vector<std::int32_t> predicted(n_test);
  model.predict(hs::row_major(&x[n * d], n_test, d), predicted.data());
  double correct = 0;
  for (hs::Index i = 0; i < n_test; ++i) correct += predicted[i] == truth(n + i);
  std::printf("accuracy on the true classes: %.3f\n", correct / n_test);
  std::printf("estimated chance that class 0 is labelled 1: %.3f\n", model.noise_matrix()[1]);
  return correct / n_test > 0.95 ? 0 : 1;
} catch (const hs::Error& error) {
  std::fprintf(stderr, "%s\n", error.what());
  return 1;
}
