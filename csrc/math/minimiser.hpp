// Limited-memory BFGS whose caller does the evaluating, so that many problems share one pass.
#pragma once

#include <deque>
#include <functional>
#include <vector>

#include "halfspaces/matrix.hpp"

namespace halfspaces {

struct MinimiserOptions {
  Index memory = 8;
  double tolerance = 0;  // It stops when two steps in a row promise less than this.
  double reach = 1;      // The longest first step. Later ones may grow fourfold at a time.
};

// The first step assumes a Hessian near the identity, so scale the variables to suit.
template <class T>
class Minimiser {
 public:
  Minimiser(std::vector<T> start, const MinimiserOptions& options);

  // Takes the value and gradient at trial(), and sets the next one. Returns false when done.
  bool step(double value, const T* gradient);

  const std::vector<T>& trial() const { return trial_; }
  const std::vector<T>& best() const { return point_; }
  double least() const { return value_; }

 private:
  struct Pair {
    std::vector<T> move, change;
    double curvature;
  };

  void remember(const T* gradient);
  void find_direction();

  MinimiserOptions options_;
  std::vector<T> point_, gradient_, trial_, direction_;
  std::vector<double> shares_;
  std::deque<Pair> pairs_;
  double value_, gain_ = 1, length_ = 0, slope_ = 0;
  int small_steps_ = 0;
};

// Takes the numbers of the problems that are still running, and their points. Returns their values,
// and replaces each point by its gradient.
using Objectives = std::function<std::vector<double>(const std::vector<Index>&,
                                                     std::vector<std::vector<double>>&)>;

// Moves each point to the best that so many rounds find, and returns the values there.
std::vector<double> minimise(std::vector<std::vector<double>>& points,
                             const MinimiserOptions& options, Index rounds,
                             const Objectives& objectives);

}  // namespace halfspaces
