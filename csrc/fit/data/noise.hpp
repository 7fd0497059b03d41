// Noise matrices, and what the caller has said about that of the labels.
#pragma once

#include "fit/data/sample.hpp"

namespace halfspaces::fitting {

// The rate of wrong labels from which a fit of the noise starts, and that one candidate assumes.
constexpr double kStartRate = 0.2;
// Prior counts of right labels, and of each kind of wrong one. Without them overlap passes for
// noise.
constexpr double kRightLabels = 5;
constexpr double kWrongLabels = 0.1;

// In the fit's own classes and weights.
struct NoiseBelief {
  enum Kind {
    cautious,   // What looks like noise may be chance.
    estimated,  // What looks like noise is noise.
    stated,     // The noise is `noise`, but for the entries that have `counts`.
  };
  Kind kind = cautious;
  Noise noise;
  Vector counts;  // Empty, or each entry's prior count; 0 for one that is fixed.
};

// Throws unless the matrix is empty, or could be a noise matrix of so many classes.
void check_noise_matrix(const Vector& stated, Index n_classes);

// With `labels_are_right`, there is no noise unless the options speak of some.
NoiseBelief read_belief(const FitOptions& options, const Weighting& weighting,
                        bool labels_are_right);

// The stated entries, with the rest of each row shared out as it is in the estimate.
Vector with_stated_entries(Vector estimate, const Vector& stated, Index n_classes);

// From the fit's classes and weights to the caller's.
Noise in_callers_terms(const Noise& noise, const Weighting& weighting, const Vector& stated);

std::vector<float> dense_matrix(const Noise& noise, Index n_classes);

// (1 - share) a + share b
Noise between(const Noise& a, const Noise& b, double share, Index n_classes);

}  // namespace halfspaces::fitting
