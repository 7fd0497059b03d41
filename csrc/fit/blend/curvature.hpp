// How the likelihood of a blend curves, so that its minimiser can start with steps of the right
// size.
#pragma once

#include "fit/blend/judge.hpp"

namespace halfspaces::fitting {

// Only the rows near a blend's boundaries are in doubt, so the curvature is a sum over those.
class Curvature {
 public:
  // The priors add `floor` in every direction.
  Curvature(const Judge& judge, const Blend& blend, double floor);

  // With H = L L' the curvature in the logarithms of the slopes, these apply the inverse of L' to
  // a move, and that of L to a gradient. Between them the curvature is about 1.
  void to_logarithms(double* move) const;
  void from_logarithms(double* gradient) const;

  // (candidates, heads): the mean scores of the rows in doubt. About these, the best offsets hardly
  // depend on the slopes.
  Vector centres;
  Vector offsets;  // The curvature in each offset.

 private:
  void factorise(double floor);

  Index count_;
  Vector lower_;
};

}  // namespace halfspaces::fitting
