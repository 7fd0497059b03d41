// Random rows with mean 0 and identity covariance, and their noisy labels.
//
// Row i depends on the marginal, the stream and i alone. Precisions and instruction sets give the
// same rows up to rounding.
#pragma once

#include <cstdint>
#include <limits>
#include <vector>

#include "halfspaces/error.hpp"
#include "halfspaces/execution.hpp"
#include "halfspaces/matrix.hpp"

namespace halfspaces {

class Learner;

// g is a standard normal vector of d = n_features entries.
enum class Family {
  gaussian,          // g
  log_concave,       // g sqrt(chi2(d + 1) / (d + 1)), of density exp(-sqrt(d + 1) |x|)
  exponential_tail,  // g sqrt(chi2(3) / 3)
  student_t,         // g sqrt((dof - 2) / chi2(dof))
  uniform_ball,      // Of radius sqrt(d + 2).
  uniform_sphere,    // Of radius sqrt(d).
  laplace,           // Independent entries of scale 1 / sqrt(2).
};

struct Marginal {
  Family family = Family::gaussian;
  Index n_features = 0;
  double dof = 3;  // Above 2; student_t alone reads it.
};

// Streams that differ in either number are independent.
struct Stream {
  std::uint64_t seed = 0;
  std::uint64_t branch = 0;
};

// Where labels are flipped. With p(t) = cos(t) <w_star, x> + sin(t) <u, x>, a row is inside if it
// meets all three conditions. The defaults leave each condition out.
struct FlipRegion {
  static constexpr double kHalfTurn = 3.141592653589793;
  static constexpr double kInfinity = std::numeric_limits<double>::infinity();

  double probability = 1;  // That a row inside is flipped.
  // <w_star, x>^2 + <u, x>^2 >= radius^2
  double radius = 0;
  // p(wedge_start) and p(wedge_start + wedge_width) differ in sign.
  double wedge_start = 0, wedge_width = kHalfTurn;
  // band_low <= p(band_angle) < band_high
  double band_angle = 0, band_low = -kInfinity, band_high = kInfinity;
};

// The label is the sign of <w_star, x>, +1 at 0, negated if any region flips it.
struct Labelling {
  std::vector<double> w_star;  // Empty for rows without labels.
  std::vector<double> u;       // Spans the regions' plane with w_star; empty means 0.
  std::vector<FlipRegion> flips;
};

// T is float or double. A sampler serves one call at a time; copies are independent.
template <class T>
class Sampler {
 public:
  Sampler(const Marginal& marginal, const Stream& stream, const Labelling& labelling = {});

  // Writes rows [first, first + count), row-major, and their labels unless `labels` is null.
  // Rows are made in blocks of a few thousand values and the last is remembered, so consecutive
  // short draws cost little more than a long one. With one thread nothing is allocated.
  void draw(Index first, Index count, T* rows, T* labels = nullptr, const Execution& how = {});

  // Feeds the learner `n_steps` labelled rows, from row learner.n_seen() on.
  void train(Learner& learner, Index n_steps, const Poll& poll = {});

  const Marginal& marginal() const { return marginal_; }

 private:
  void make_rows(Index block, T* rows) const;
  void make_labels(Index block, const T* rows, T* labels) const;
  // Puts the block of `row` in rows_ and labels_, and returns the row's place there.
  Index remember(Index row);

  Marginal marginal_;
  Stream stream_;
  std::vector<T> plane_;  // w_star, then u if there is one.
  std::vector<FlipRegion> flips_;
  Index block_rows_;
  Index remembered_ = -1;
  std::vector<T> rows_, labels_;
};

}  // namespace halfspaces
