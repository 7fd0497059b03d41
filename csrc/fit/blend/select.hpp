// Chooses the model from the candidates' held-out scores, by one smooth formula.
//
// Three blends are fitted, each of which contains the one before: C as if all labels were right, U
// with one rate of wrong labels, and M with a noise matrix. Let u be the likelihood in nats that U
// gains over C, and m that which M gains over U, divided by the number of classes less one. Then
//
//   N = U + m / (m + 1) (M - U),   g = u + m,   c = g / (g + noise_gain),
//   direction = (1 - c) C + c ((1 - h) N + h S).
//
// S is a sigmoid candidate, which assumes nothing about the noise. Its share h grows with its angle
// to N, since an adversary's labels tilt N and not S.
//
// The temperature is a mean of the best one without noise and the best under N's. The second counts
// only with much evidence, and only as far as every class has wrong labels. Noise that runs one way
// can explain any curve that levels off, so it moves the boundary but never makes the model surer.
#pragma once

#include "fit/blend/judge.hpp"

namespace halfspaces::fitting {

struct Selected {
  Blend blend;  // The model. Its noise is N's, times g^2 / (g^2 + noise_gain^2).
  Blend clean, uniform, full, noisy;
  double noise_weight = 0;  // c
  std::optional<double> gain_of_a_curve;

  // (1 - c) C + c N, which is as steep as its noise allows.
  Blend likeliest() const;
};

struct SelectOptions {
  bool allow_noise = true;
  bool is_last = true;  // If more candidates are to come, the model itself is not needed.
  Vector allowed;       // 0 for each of the first candidates that is to have no share.
  Index sigmoid = -1;   // The number of S, if there is one.
  // What a blend would gain, in nats, by bending columns. That much of g is no sign of noise.
  std::function<double(const Blend&)> gain_of_a_curve;
  const Selected* earlier = nullptr;  // The choice among the first candidates, to go on from.
};

Selected select(const Judge& judge, const SelectOptions& options);

std::vector<float> dense_matrix(const Noise& noise, Index n_classes);

}  // namespace halfspaces::fitting
