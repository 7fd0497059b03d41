#include "fit/train/means.hpp"

#include <cmath>

namespace halfspaces::fitting {
namespace {

// The discriminant is shrunk by this times columns / rows, or it would overfit.
constexpr double kDiscriminantShrinkage = 3;
// The largest share of a direction's variance that may lie between classes; 1 would divide by 0.
constexpr double kMostBetween = 0.95;
// The second set of means weakens the rarest sparse columns so many times more, for text whose rare
// words say no more than its common ones.
constexpr double kRareShrinkage = 5;

// The contrasts times the inverse of the shrunk covariance within classes. That is the covariance
// of all rows, which is diagonal here, less that of the class means.
void discriminate(Dense& contrasts, const Vector& totals, const Training& training) {
  const Whitener& by = training.whitener();
  const Index classes = contrasts.rows;
  const Index d = contrasts.cols;
  const double shrinkage =
      kDiscriminantShrinkage * training.census.columns / training.folds.effective_size;
  double all = 0;
  for (double total : totals) all += total;
  Vector scales(d);
  Vector centre(d);
  for (Index j = 0; j < d; ++j) {
    scales[j] = 1 / std::sqrt(by.variances[j] + shrinkage * by.penalties[j]);
  }
  Dense between(classes, d);
  for (Index k = 0; k < classes; ++k) {
    for (Index j = 0; j < d; ++j) {
      contrasts[k][j] *= float(scales[j]);
      centre[j] += totals[k] / all * contrasts[k][j];
    }
  }
  for (Index k = 0; k < classes; ++k) {
    for (Index j = 0; j < d; ++j) {
      between[k][j] = float((contrasts[k][j] - centre[j]) * std::sqrt(totals[k] / all));
    }
  }
  // The directions between the classes, each as long as the root of its variance.
  const bool few = classes < d;
  const Dense square =
      few ? product(between, between.transposed()) : product(between.transposed(), between);
  const Eigenpairs found = eigenpairs(square, training.options.eigensolver, training.how.poll);
  const Dense directions = few ? product(found.vectors, between) : found.vectors;
  Dense along = product(contrasts, directions.transposed());
  for (Index r = 0; r < along.cols; ++r) {
    const double value = std::min(found.values[r], kMostBetween);
    const double gain = value / (1 - value) / (few ? found.values[r] + 1e-12 : 1);
    for (Index k = 0; k < classes; ++k) along[k][r] *= static_cast<float>(gain);
  }
  const Dense lifted = product(along, directions);
  for (Index k = 0; k < classes; ++k) {
    for (Index j = 0; j < d; ++j) {
      contrasts[k][j] = float((contrasts[k][j] + lifted[k][j]) * scales[j]);
    }
  }
}

void weaken_rare_columns(Dense& contrasts, const Vector& variances) {
  std::vector<float> factors;
  for (double variance : variances) {
    factors.push_back(float(1 / (1 + kRareShrinkage * std::max(1 - variance, 0.0))));
  }
  for (Index k = 0; k < contrasts.rows; ++k) {
    for (Index j = 0; j < contrasts.cols; ++j) contrasts[k][j] *= factors[j];
  }
}

// The rows that one copy learns from.
struct ClassMeans {
  Vector totals;              // The weight of each class.
  Dense means;                // (classes, features)
  std::vector<float> middle;  // The mean of those.
  Dense contrasts;            // The means less the middle.
};

// Both arrays are (classes, features + 1), as in Request::class_sums. `ignored` may be null.
void find_means(const double* all, const double* ignored, ClassMeans& out) {
  const Index classes = out.means.rows;
  const Index d = out.means.cols;
  out.middle.assign(d, 0);
  for (Index k = 0; k < classes; ++k) {
    const Index first = k * (d + 1);
    const auto seen = [&](Index j) { return all[first + j] - (ignored ? ignored[first + j] : 0); };
    out.totals[k] = std::max(seen(d), 1e-6 * all[first + d] + 1e-30);
    const double inverse = 1 / out.totals[k];
    for (Index j = 0; j < d; ++j) {
      out.means[k][j] = float(seen(j) * inverse);
      out.middle[j] += out.means[k][j] / float(classes);
    }
  }
  for (Index k = 0; k < classes; ++k) {
    for (Index j = 0; j < d; ++j) out.contrasts[k][j] = out.means[k][j] - out.middle[j];
  }
}

// Plain contrasts score the middle as 0. A discriminant also allows for the sizes of the classes.
double bias_of(const ClassMeans& found, Index k, bool is_discriminant) {
  const double largest = *std::max_element(found.totals.begin(), found.totals.end());
  double bias = is_discriminant ? std::log(found.totals[k] / largest) : 0;
  for (Index j = 0; j < found.means.cols; ++j) {
    const float origin =
        is_discriminant ? (found.means[k][j] + found.middle[j]) / 2 : found.middle[j];
    bias -= found.contrasts[k][j] * origin;
  }
  return bias;
}

// With two classes the contrasts are opposite, so the second stands for their difference.
void set_model(const ClassMeans& found, bool is_discriminant, bool has_bias, Index m,
               Weights& models) {
  const Index first = found.means.rows - models.heads;
  for (Index j = 0; j < models.features; ++j) {
    for (Index h = 0; h < models.heads; ++h) models.at(j, m, h) = found.contrasts[first + h][j];
  }
  for (Index h = 0; has_bias && h < models.heads; ++h) {
    models.at(models.features, m, h) = float(bias_of(found, first + h, is_discriminant));
  }
}

}  // namespace

CandidateGroup class_means(Training& training) {
  const Whitener& by = training.whitener();
  const Index d = training.features();
  const Index classes = training.census.n_classes();
  // For two classes, the whitener's own shrinkage already makes the means a discriminant.
  const Index count = by.is_sparse || (by.rotation.complete && classes > 2) ? 2 : 1;
  CandidateGroup group;
  group.members.assign(count, {"means", HUGE_VAL, 0});
  group.models = Weights(d, count * size_of(training.copies), training.census.heads());

  // The last set of sums is that of the rows in no fold. It becomes that of all rows.
  Vector sums = training.class_sums();
  const Index size = classes * (d + 1);
  double* all = &sums[training.folds.count * size];
  for (Index fold = 0; fold < training.folds.count; ++fold) {
    for (Index at = 0; at < size; ++at) all[at] += sums[fold * size + at];
  }

  const bool has_bias = training.has_bias();
  ClassMeans found{Vector(classes), Dense(classes, d), {}, Dense(classes, d)};
  Index m = 0;
  for (std::int32_t fold : training.copies) {
    find_means(all, fold >= 0 ? &sums[fold * size] : nullptr, found);
    set_model(found, false, has_bias, m++, group.models);
    if (count == 1) continue;
    if (by.is_sparse) {
      weaken_rare_columns(found.contrasts, by.variances);
    } else {
      discriminate(found.contrasts, found.totals, training);
    }
    set_model(found, !by.is_sparse, has_bias, m++, group.models);
  }
  group.models.normalise();
  return group;
}

}  // namespace halfspaces::fitting
