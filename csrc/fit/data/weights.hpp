// Linear models side by side, and how each is to be trained.
#pragma once

#include "halfspaces/passes.hpp"
#include "math/linalg.hpp"

namespace halfspaces::fitting {

// Two classes share one score, or head. More have one each.
struct Weights {
  Weights() = default;
  Weights(Index n_features, Index n_models, Index n_heads)
      : features(n_features),
        count(n_models),
        heads(n_heads),
        values(zeros<float>((features + 1) * width())) {}

  Index width() const { return count * heads; }
  // Feature `features` stands for the bias.
  float& at(Index j, Index m, Index h) { return values[(j * count + m) * heads + h]; }
  float at(Index j, Index m, Index h) const { return values[(j * count + m) * heads + h]; }
  float* bias() { return values.data() + features * width(); }
  const float* bias() const { return values.data() + features * width(); }
  // (features, models * heads), without the biases.
  View matrix() const { return view_of(values.data(), features, width()); }

  Weights picked(const Indices& models) const;
  // Model to[i] gains factors[i] times model from[i] of `other`.
  void add(const Weights& other, const Indices& to, const Indices& from, const Vector& factors);

  Vector norms() const;
  // Keeps each halfspace, with weights of the `wanted` norms, or 1. Weights of 0 get an arbitrary
  // direction.
  void normalise(const Vector& wanted = {});

  // One model's weights and then its biases.
  Vector point(Index m) const;
  void set_point(Index m, const Vector& point);

  Index features = 0, count = 0, heads = 1;
  std::vector<float> values;  // (features + 1, count, heads)
};

// The loss of each model, as in halfspaces/passes.hpp.
struct Losses {
  std::vector<float> rates;            // 0 is the logistic loss, and 1 the sigmoid loss.
  std::vector<std::int32_t> held_out;  // The fold that it does not train on, or -1.
  std::vector<float> matrix;           // Empty for the identity.
  Vector class_factors;                // They multiply the rows' weights; empty means 1.

  Losses picked(const Indices& models) const;
  Models of(const Weights& weights) const;
};

// The assumed rates of wrong labels that give these two losses.
constexpr float kLogistic = 0;
constexpr float kSigmoid = 1;

// A descent on the sphere of several models over the same shuffled rows.
struct Stage {
  Losses losses;
  Vector sigma, step;
  Index visits = 0;  // How many rows to visit, with repeats if there are fewer.
  bool fit_intercept = true;
  std::uint64_t seed = 0;
};

}  // namespace halfspaces::fitting
