#include "halfspaces/classifier.hpp"

#include <cmath>
#include <numeric>

#include "fit/fit.hpp"
#include "halfspaces/score.hpp"

namespace halfspaces {

void fitting::check_options(const FitOptions& options, Index n_classes, bool has_soft_targets) {
  if (options.sigma != 0 && !(options.sigma >= 1e-5 && options.sigma <= 1e5)) {
    throw Error(Errc::invalid_argument, "sigma must be 0, to search, or in [1e-5, 1e5]");
  }
  if (options.noise_matrix.empty()) return;
  if (options.estimate_noise) {
    throw Error(Errc::invalid_argument,
                "noise_matrix and estimate_noise were both given; give one");
  }
  if (has_soft_targets) {
    throw Error(Errc::invalid_argument,
                "noise_matrix describes labels, and cannot be used with soft targets");
  }
  check_noise_matrix(options.noise_matrix, n_classes);
}

Model fitting::fit(const Features& X, const FitTargets& targets, const FitOptions& options,
                   const Execution& how) {
  LocalRows rows(Table(X, targets, options.class_weights), how);
  check_options(options, targets.n_classes, targets.soft != nullptr);
  Model model = fit(rows, options, how);
  if (!options.out_of_fold || model.n_rows == X.rows()) return model;

  // The fit saw none of the rows without weight.
  Indices unseen;
  for (Index row = 0, next = 0; row < X.rows(); ++row) {
    const bool is_seen = next < model.n_rows && rows.table().row(next) == row;
    next += is_seen;
    if (!is_seen) unseen.push_back(row);
  }
  const Index heads = model.n_scores();
  Vector sums = model.intercept;
  const auto add = [&](Index, Index j, double value) {
    for (Index h = 0; h < heads; ++h) sums[h] += value * model.coef[h * X.cols() + j];
  };
  X.each_entry(selection_of(unseen), add, [&](Index i) {
    for (Index h = 0; h < heads; ++h) {
      const double score = std::isnan(sums[h]) ? 0 : std::clamp(sums[h], -1e30, 1e30);
      model.out_of_fold[unseen[i] * heads + h] = static_cast<float>(score);
    }
    sums = model.intercept;
  });
  return model;
}

Model fit(const Matrix& rows, const FitTargets& targets, const FitOptions& options,
          const Execution& how) {
  return fitting::fit(fitting::Features(rows).checked(how), targets, options, how);
}

Model fit(const CsrMatrix& rows, const FitTargets& targets, const FitOptions& options,
          const Execution& how) {
  return fitting::fit(fitting::Features(rows).checked(how), targets, options, how);
}

std::vector<double> Model::noise_matrix() const {
  const std::vector<float> matrix = fitting::dense_matrix(noise, n_classes);
  return {matrix.begin(), matrix.end()};
}

template <class Rows>
void Model::scores(const Rows& rows, double* out, const Execution& how) const {
  if (rows.cols != n_features) {
    throw Error(Errc::invalid_argument, "X has " + std::to_string(rows.cols) +
                                            " columns, but the model has " +
                                            std::to_string(n_features));
  }
  if constexpr (std::is_same_v<Rows, Matrix>) {
    score<double>(rows, {coef.data(), intercept.data(), n_scores()}, out, how);
  } else {
    score(rows, row_major(coef.data(), n_scores(), n_features), intercept.data(), out, how);
  }
}

template <class Rows>
void Model::probabilities(const Rows& rows, double* out, const Execution& how) const {
  scores(rows, out, how);
  for (Index i = rows.rows - 1; n_classes == 2 && i >= 0; --i) {
    out[2 * i + 1] = out[i];
    out[2 * i] = 0;
  }
  softmax(out, rows.rows, n_classes, how);
}

template <class Rows>
void Model::predict(const Rows& rows, std::int32_t* out, const Execution& how) const {
  std::vector<double> all(rows.rows * n_scores());
  scores(rows, all.data(), how);
  for (Index i = 0; i < rows.rows; ++i) {
    const double* own = &all[i * n_scores()];
    out[i] = n_classes == 2
                 ? *own >= 0
                 : static_cast<std::int32_t>(std::max_element(own, own + n_classes) - own);
  }
}

template void Model::scores(const Matrix&, double*, const Execution&) const;
template void Model::scores(const CsrMatrix&, double*, const Execution&) const;
template void Model::probabilities(const Matrix&, double*, const Execution&) const;
template void Model::probabilities(const CsrMatrix&, double*, const Execution&) const;
template void Model::predict(const Matrix&, std::int32_t*, const Execution&) const;
template void Model::predict(const CsrMatrix&, std::int32_t*, const Execution&) const;

}  // namespace halfspaces
