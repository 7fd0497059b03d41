// The paper's Algorithm 1, written plainly. The kernels compute the same iterates faster, and
// tests/native/learner.cpp holds them to this.
#pragma once

#include <cmath>
#include <numeric>
#include <vector>

namespace halfspaces {

struct Example {
  std::vector<double> x;
  double y;  // -1 or +1.
};

// Minimises E loss(y <w, x> / sigma) over unit w, from the unit vector w; derivative(t) is
// loss'(t). Returns the iterate after each example.
template <class Derivative>
std::vector<std::vector<double>> algorithm1(const std::vector<Example>& examples,
                                            std::vector<double> w, Derivative derivative,
                                            double sigma, double step) {
  std::vector<std::vector<double>> iterates;
  for (const auto& [x, y] : examples) {
    const double score = std::inner_product(w.begin(), w.end(), x.begin(), 0.0);
    const double slope = y * derivative(y * score / sigma) / sigma;
    // The gradient along the sphere is slope times the part of x at right angles to w.
    for (std::size_t j = 0; j < w.size(); ++j) w[j] -= step * slope * (x[j] - score * w[j]);
    const double norm = std::sqrt(std::inner_product(w.begin(), w.end(), w.begin(), 0.0));
    for (double& weight : w) weight /= norm;
    iterates.push_back(w);
  }
  return iterates;
}

}  // namespace halfspaces
