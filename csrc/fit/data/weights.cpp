#include "fit/data/weights.hpp"

#include <cmath>

namespace halfspaces::fitting {

Weights Weights::picked(const Indices& models) const {
  Weights some(features, size_of(models), heads);
  Indices sources;
  for (Index at = 0; at < some.width(); ++at) {
    sources.push_back(models[at / heads] * heads + at % heads);
  }
  float* to = some.values.data();
  for (Index j = 0; j <= features; ++j) {
    for (Index source : sources) *to++ = values[j * width() + source];
  }
  return some;
}

void Weights::add(const Weights& other, const Indices& to, const Indices& from,
                  const Vector& factors) {
  // Several terms may go to one sum. Within a run of features, none has to wait for the one before.
  constexpr Index kRun = 32;
  for (Index first = 0; first <= features; first += kRun) {
    const Index count_in_run = std::min(kRun, features + 1 - first);
    for (Index i = 0; i < size_of(to); ++i) {
      float* sum = &at(first, to[i], 0);
      const float* term = &other.values[first * other.width() + from[i] * heads];
      const float factor = static_cast<float>(factors[i]);
      for (Index j = 0; j < count_in_run; ++j, sum += width(), term += other.width()) {
        sum[0] += factor * term[0];
        for (Index h = 1; h < heads; ++h) sum[h] += factor * term[h];
      }
    }
  }
}

Vector Weights::norms() const {
  Vector squares(width());
  Vector norms(count);
  for (Index j = 0; j < features; ++j) {
    const float* row = &values[j * width()];
    for (Index c = 0; c < width(); ++c) squares[c] += double{row[c]} * row[c];
  }
  for (Index c = 0; c < width(); ++c) norms[c / heads] += squares[c];
  for (double& norm : norms) norm = std::sqrt(norm);
  return norms;
}

void Weights::normalise(const Vector& wanted) {
  const Vector lengths = norms();
  std::vector<float> factors(width(), 1);
  for (Index m = 0; m < count; ++m) {
    if (lengths[m] < 1e-12) {
      at(0, m, 0) = 1;
    } else {
      std::fill_n(&factors[m * heads], heads,
                  static_cast<float>((wanted.empty() ? 1 : wanted[m]) / lengths[m]));
    }
  }
  for (Index j = 0; j <= features; ++j) {
    float* row = &values[j * width()];
    for (Index c = 0; c < width(); ++c) row[c] *= factors[c];
  }
}

Vector Weights::point(Index m) const {
  Vector out((features + 1) * heads);
  for (Index j = 0; j <= features; ++j) {
    for (Index h = 0; h < heads; ++h) out[j * heads + h] = at(j, m, h);
  }
  return out;
}

void Weights::set_point(Index m, const Vector& point) {
  for (Index j = 0; j <= features; ++j) {
    for (Index h = 0; h < heads; ++h) at(j, m, h) = static_cast<float>(point[j * heads + h]);
  }
}

Losses Losses::picked(const Indices& models) const {
  Losses some{{}, {}, matrix, class_factors};
  for (Index m : models) {
    some.rates.push_back(rates[m]);
    some.held_out.push_back(held_out[m]);
  }
  return some;
}

Models Losses::of(const Weights& weights) const {
  const auto or_null = [](const auto& given) { return given.empty() ? nullptr : given.data(); };
  return {weights.count,  weights.values.data(), weights.bias(),
          or_null(rates), or_null(held_out),     or_null(matrix)};
}

}  // namespace halfspaces::fitting
