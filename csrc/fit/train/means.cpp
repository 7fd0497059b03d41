#include <cmath>

#include "fit/train/candidates.hpp"
#include "fit/tuning.hpp"

namespace halfspaces::fitting {
namespace {

// The contrasts times the inverse of the shrunk covariance within classes. That is the covariance
// of all rows, which is diagonal here, less that of the class means.
void discriminate(Dense& contrasts, const Vector& totals, const Training& training) {
  const Whitener& by = training.whitener();
  const Index classes = contrasts.rows, d = contrasts.cols;
  const double shrinkage =
      kTuning.discriminant_shrinkage * training.census.columns / training.folds.worth;
  double all = 0;
  for (double total : totals) all += total;
  Vector scales(d), centre(d);
  for (Index j = 0; j < d; ++j)
    scales[j] = 1 / std::sqrt(by.variances[j] + shrinkage * by.penalties[j]);
  Dense between(classes, d);
  for (Index k = 0; k < classes; ++k) {
    for (Index j = 0; j < d; ++j)
      centre[j] += totals[k] / all * (contrasts[k][j] *= float(scales[j]));
  }
  for (Index k = 0; k < classes; ++k) {
    for (Index j = 0; j < d; ++j)
      between[k][j] = float((contrasts[k][j] - centre[j]) * std::sqrt(totals[k] / all));
  }
  // The directions between the classes, each as long as the root of its variance.
  const bool few = classes < d;
  const Dense square =
      few ? product(between, between.transposed()) : product(between.transposed(), between);
  const Eigenpairs found = eigenpairs(square, training.options.eigensolver, training.how.poll);
  const Dense directions = few ? product(found.vectors, between) : found.vectors;
  Dense along = product(contrasts, directions.transposed());
  for (Index r = 0; r < along.cols; ++r) {
    const double value = std::min(found.values[r], kTuning.most_between);
    const double gain = value / (1 - value) / (few ? found.values[r] + 1e-12 : 1);
    for (Index k = 0; k < classes; ++k) along[k][r] *= static_cast<float>(gain);
  }
  const Dense lifted = product(along, directions);
  for (Index k = 0; k < classes; ++k) {
    for (Index j = 0; j < d; ++j)
      contrasts[k][j] = float((contrasts[k][j] + lifted[k][j]) * scales[j]);
  }
}

void weaken_rare_columns(Dense& contrasts, const Vector& variances) {
  std::vector<float> factors;
  for (double variance : variances) {
    factors.push_back(float(1 / (1 + kTuning.rare_shrinkage * std::max(1 - variance, 0.0))));
  }
  for (Index k = 0; k < contrasts.rows; ++k) {
    for (Index j = 0; j < contrasts.cols; ++j) contrasts[k][j] *= factors[j];
  }
}

}  // namespace

Family class_means(Training& training) {
  const Whitener& by = training.whitener();
  const Index d = training.features(), classes = training.census.n_classes(),
              folds = training.folds.count;
  // For two classes, the whitener's own shrinkage already makes the means a discriminant.
  const Index count = by.is_sparse || (by.rotation.complete && classes > 2) ? 2 : 1;
  Family family{std::vector<std::string>(count, "means"), Vector(count, HUGE_VAL),
                Weights(d, count * size_of(training.copies), training.census.heads())};
  Vector sums = training.class_sums();
  const Index size = classes * (d + 1);
  double* all = &sums[folds * size];
  for (Index f = 0; f < folds; ++f) {
    for (Index at = 0; at < size; ++at) all[at] += sums[f * size + at];
  }

  Index model = 0;
  Dense means(classes, d), contrasts(classes, d);
  for (std::int32_t fold : training.copies) {
    Vector totals(classes);
    std::vector<float> middle(d);
    const double* ignored = &sums[std::max(fold, 0) * size];
    for (Index k = 0; k < classes; ++k) {
      const auto seen = [&](Index j) {
        return all[k * (d + 1) + j] - (fold >= 0) * ignored[k * (d + 1) + j];
      };
      totals[k] = std::max(seen(d), 1e-6 * all[k * (d + 1) + d] + 1e-30);
      const double inverse = 1 / totals[k];
      for (Index j = 0; j < d; ++j)
        middle[j] += (means[k][j] = float(seen(j) * inverse)) / float(classes);
    }
    for (Index k = 0; k < classes; ++k) {
      for (Index j = 0; j < d; ++j) contrasts[k][j] = means[k][j] - middle[j];
    }
    const double largest = *std::max_element(totals.begin(), totals.end());
    for (Index kind = 0; kind < count; ++kind, ++model) {
      const bool is_discriminant = kind == 1 && !by.is_sparse;
      if (kind == 1)
        is_discriminant ? discriminate(contrasts, totals, training)
                        : weaken_rare_columns(contrasts, by.variances);
      // With two classes the contrasts are opposite, so the second stands for their difference.
      const Index first = classes - family.models.heads;
      for (Index k = first; k < classes; ++k) {
        double bias = is_discriminant ? std::log(totals[k] / largest) : 0;
        for (Index j = 0; j < d; ++j) {
          bias -= contrasts[k][j] * (is_discriminant ? (means[k][j] + middle[j]) / 2 : middle[j]);
        }
        family.models.at(d, model, k - first) = training.options.fit_intercept ? float(bias) : 0;
      }
      for (Index j = 0; j < d; ++j) {
        for (Index k = first; k < classes; ++k)
          family.models.at(j, model, k - first) = contrasts[k][j];
      }
    }
  }
  family.models.normalise();
  return family;
}

}  // namespace halfspaces::fitting
