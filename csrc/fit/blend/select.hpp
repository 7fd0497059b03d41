// Chooses the model from the candidates' held-out scores. docs/architecture.md has the formulas.
#pragma once

#include "fit/blend/judge.hpp"
#include "fit/data/noise.hpp"

namespace halfspaces::fitting {

// The likeliest blend of the `allowed` candidates if the labels are right, or have the noise that
// the caller stated. It fits them no worse than any one of those candidates does. `earlier`, if not
// null, is that blend of the first candidates.
Blend calibrated_blend(const Judge& judge, const NoiseBelief& belief, const Vector& allowed,
                       const Blend* earlier);

// The blends that explain the labels by noise.
struct NoisyBlends {
  Blend uniform;    // With one rate of wrong labels.
  Blend full;       // With a whole noise matrix.
  Blend preferred;  // Between those, as far as the matrix has earned its entries.
  double matrix_share = 0;
  double gain = 0;  // Of their likelihood over that of the calibrated blend, in nats.

  // From 0 to 1: how far the likelihood speaks for noise.
  double weight() const;
};

// If the noise is stated, they are all the calibrated blend.
NoisyBlends noisy_blends(const Judge& judge, const NoiseBelief& belief, const Blend& calibrated,
                         const Vector& allowed, const NoisyBlends* earlier);

struct Choice {
  Blend model;  // With the noise to report.
  // The same boundary, as steep as its own noise makes it. A descent from here stays near it.
  Blend stationary;
  double noise_weight = 0;  // From 0 to 1: how far it relies on labels being wrong.
};

// `guide` is the number of a candidate that assumes nothing about the noise, if there is one.
Choice choose(const Judge& judge, const NoiseBelief& belief, const Blend& calibrated,
              const NoisyBlends& noisy, std::optional<Index> guide);

// The likeliest blend need not be the most accurate: a few long rows can flatten it until its
// offsets decide most rows. So the model moves towards the boundary of the candidate `regression`,
// as far as that labels more judging rows rightly. Both give the chances of the labels as given.
void defer_to_regression(const Judge& judge, Index regression, Blend& model);

// The blend's slopes and offsets come from the judging rows alone, and those of the candidate
// `regression` from all. So the model moves towards that one, unless the judging rows show it to be
// worse, by up to the share of rows that they lack.
void lean_on_regression(const Judge& judge, const Blend& calibrated, Index regression,
                        double unjudged_share, Choice& choice);

// (1 - share) a + share b, in the noise too.
Blend between(Blend a, const Blend& b, double share);

}  // namespace halfspaces::fitting
