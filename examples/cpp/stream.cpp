// Learns a halfspace from rows with 20% of their labels flipped, at three widths in one pass.
#include <cstdio>
#include <halfspaces/learner.hpp>
#include <halfspaces/sampler.hpp>
#include <halfspaces/score.hpp>
#include <vector>

namespace hs = halfspaces;

int main() try {
  const hs::Index d = 16;
  const hs::Index n = 5000;
  const hs::Marginal marginal{hs::Family::gaussian, d};
  hs::Labelling clean;
  clean.w_star.assign(d, 0.25);
  hs::Labelling noisy = clean;
  noisy.flips.emplace_back().probability = 0.2;

  hs::LearnerOptions options;
  options.n_features = d;
  options.sigma = {0.5, 0.25, 0.125};
  options.step = {0.008, 0.002, 0.0005};
  hs::Learner learner(options);

  std::vector<float> x(n * d);
  std::vector<float> y(n);
  hs::Sampler<float> training(marginal, hs::Stream{1}, noisy);
  for (hs::Index first = 0; first < 20 * n; first += n) {
    training.draw(first, n, x.data(), y.data());
    learner.update(hs::row_major(x.data(), n, d), {y.data()});
  }

  hs::Sampler<float>(marginal, hs::Stream{2}, clean).draw(0, n, x.data(), y.data());
  const hs::Halfspaces learnt = learner.averaged();
  std::vector<double> scores(n * 3);
  hs::score<double>(hs::row_major(x.data(), n, d), {learnt.weights.data(), nullptr, 3},
                    scores.data());
  bool good = true;
  for (int k = 0; k < 3; ++k) {
    double correct = 0;
    for (hs::Index i = 0; i < n; ++i) correct += (scores[i * 3 + k] >= 0) == (y[i] > 0);
    std::printf("sigma %.3f: accuracy %.3f on clean labels\n", options.sigma[k], correct / n);
    good = good && correct / n > 0.95;
  }
  return good ? 0 : 1;
} catch (const hs::Error& error) {
  std::fprintf(stderr, "%s\n", error.what());
  return 1;
}
