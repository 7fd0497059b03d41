// A linear classifier that stays accurate when training labels are wrong.
#pragma once

#include <cstdint>
#include <functional>
#include <string>
#include <vector>

#include "halfspaces/error.hpp"
#include "halfspaces/execution.hpp"
#include "halfspaces/matrix.hpp"

namespace halfspaces {

// What is known of the rows besides their features. Each array has one entry for each row.
struct FitTargets {
  Index n_classes = 2;
  const std::int32_t* classes = nullptr;  // The labels, from 0 to n_classes - 1.
  const double* weights = nullptr;        // Finite and not negative; null means 1.
  // Rows with the same number never judge a candidate that has seen any of them.
  const std::uint64_t* groups = nullptr;
  // Row-major (rows, n_classes): the chance of each true class. If given, the fit learns from
  // these, and `classes` should hold the likeliest.
  const float* soft = nullptr;
};

// Replaces a symmetric row-major matrix by its eigenvectors, one in each row, and writes their
// eigenvalues in increasing order.
using Eigensolver = std::function<void(Index size, double* matrix, double* values)>;

enum class Decorrelate { automatic, always, never };

struct FitOptions {
  double sigma = 0;  // If positive, only the sigmoid loss of this width is trained.
  bool fit_intercept = true;
  Decorrelate decorrelate = Decorrelate::automatic;
  std::vector<double> class_weights;  // One factor for each class; empty means 1.
  std::uint64_t seed = 0;
  bool out_of_fold = false;              // Also score every row by a model that did not see it.
  std::function<void(double)> progress;  // Told the share that is done, on the calling thread.
  Eigensolver eigensolver;  // LAPACK's is faster than the built-in one on hundreds of columns.
  // Labels alone cannot tell noise from chance, so by default the model is no surer than they are.
  // These two say more. The first is row-major (n_classes, n_classes), or empty: the chance that
  // class i is labelled j, with NaN for an entry that is to be estimated.
  std::vector<double> noise_matrix;
  bool estimate_noise = false;  // The classes barely overlap, so what looks like noise is noise.
};

// One of the linear models that were trained and blended.
struct Candidate {
  std::string loss;  // "sigmoid", "logistic", "noisy", "means", "pruned" or "earlier".
  double sigma;      // The width of its loss; infinite for "means".
  double error;      // Against the given labels, on the rows that judged it.
  double share;      // In the blend.
};

// How true classes become labels: by the matrix if there is one, or else a share `rate` of the
// labels is drawn anew from all classes.
struct Noise {
  double rate = 0;
  std::vector<float> matrix;  // Row-major; entry [i, j] is the chance that class i is labelled j.
};

// A value that lies far from the others in its column, and that costs accuracy if it only stands
// for "unknown".
struct CostlyCode {
  Index column;
  double value;
};

// The score of a class that had no weight in training.
constexpr double kAbsentScore = -1e4;

struct Model {
  Index n_classes = 0, n_features = 0;
  // The scores are log-odds. Two classes share one, that of class 1.
  std::vector<double> coef;       // Row-major (n_scores(), n_features).
  std::vector<double> intercept;  // (n_scores())
  Noise noise;
  double noise_weight = 0;  // From 0 to 1: how far the fit relied on labels being wrong.
  std::vector<Candidate> candidates;
  bool held_out = false;     // Whether candidates were judged on rows and groups they did not see.
  bool is_constant = false;  // Whether it gives all sampled training rows the same class.
  Index n_rows = 0;          // Of positive weight.
  // On request, row-major (rows, n_scores()). A row of weight 0 gets the model's own scores.
  std::vector<float> out_of_fold;
  // Whether the rows were read as a table of counts, which holds none out.
  bool is_counted = false;
  std::vector<CostlyCode> costly_codes;  // The costliest first.

  Index n_scores() const { return n_classes == 2 ? 1 : n_classes; }
  std::vector<double> noise_matrix() const;  // Row-major (n_classes, n_classes).

  // `Rows` is Matrix or CsrMatrix. Outputs are row-major, with n_scores(), n_classes and one
  // entry for each row.
  template <class Rows>
  void scores(const Rows& rows, double* out, const Execution& how = {}) const;
  template <class Rows>
  void probabilities(const Rows& rows, double* out, const Execution& how = {}) const;
  template <class Rows>
  void predict(const Rows& rows, std::int32_t* out, const Execution& how = {}) const;
};

// Features need no scaling. Bad input throws Error, and the rows are only read.
Model fit(const Matrix& rows, const FitTargets& targets, const FitOptions& options = {},
          const Execution& how = {});
Model fit(const CsrMatrix& rows, const FitTargets& targets, const FitOptions& options = {},
          const Execution& how = {});

}  // namespace halfspaces
