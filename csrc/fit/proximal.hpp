// How a model learns from new rows when its old ones are gone. A quadratic stands for their loss,
// as in Laplace's approximation, and the step minimises
//
//   sum_i weight_i * loss_i((1 + stretch) * scores_i + change' (x_i - centre))
//     + change' P change / 2 + stiffness * stretch^2 / 2.
//
// The loss is that of fit.cpp. The stretch has a term of its own, because rows that pin a boundary
// down may say little about how steep it is.
#pragma once

#include "fit/data/table.hpp"

namespace halfspaces::fitting {

// P is the Kronecker product of L L' and a diagonal matrix.
struct Precision {
  Vector root;    // L: row-major and lower triangular, or only its diagonal.
  Vector scales;  // The diagonal: one for each head, or a single one if L covers all heads.
  double stiffness = 1;
};

struct ScoredRows {
  Features X;
  Vector centre;
  Vector weights;
  Vector scores;       // (rows, heads), of the model so far.
  Vector likelihoods;  // (rows, classes): the chance that each class gets the row's label.
};

struct ProximalStep {
  Vector change;  // (columns, heads)
  double stretch;
};

ProximalStep proximal_step(const ScoredRows& rows, const Precision& precision, const Poll& poll);

}  // namespace halfspaces::fitting
