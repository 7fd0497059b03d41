#include "fit/train/lifted.hpp"

#include <cmath>
#include <numeric>

namespace halfspaces::fitting {
namespace {

// With fewer rows than this for each column, chance makes directions as weak as any.
constexpr double kFewestRowsPerColumn = 1.6;
// With more than this, the regression's copies find a weak direction alone.
constexpr double kMostRowsPerColumn = 6;
// Fewer columns do not show how weak a direction can be by chance.
constexpr Index kFewestLiftedColumns = 32;

// So many more steps of conjugate gradients, each as costly as a pass of the regression. The rows'
// variance along the result must then be under this multiple of the least that chance gives.
struct LiftingStage {
  int steps;
  double most_variance;
};
// The short first stage saves most of the time on rows that have no weak direction.
constexpr LiftingStage kLiftingStages[] = {{5, 1.5}, {11, 0.5}};

double inner(const Dense& a, const Dense& b, Index row) {
  return std::inner_product(a[row], a[row] + a.cols, b[row], 0.0);
}

// Solves Z'Z x = b by conjugate gradients, for each row b of a matrix. Z is the whitened sample.
class GramSolver {
 public:
  GramSolver(const Training& training, const Dense& targets)
      : training_(training),
        targets_(targets),
        residuals_(targets),
        directions_(targets),
        solutions_(targets.rows, targets.cols) {}

  const Dense& solutions() const { return solutions_; }

  void step() {
    if (training_.how.poll) training_.how.poll();
    const Dense images = times_gram(directions_);
    for (Index c = 0; c < images.rows; ++c) {
      const double before = inner(residuals_, residuals_, c);
      const double curvature = inner(directions_, images, c);
      if (!(before > 0 && curvature > 0)) continue;
      const float length = static_cast<float>(before / curvature);
      for (Index j = 0; j < images.cols; ++j) {
        solutions_[c][j] += length * directions_[c][j];
        residuals_[c][j] -= length * images[c][j];
      }
      const float kept = static_cast<float>(inner(residuals_, residuals_, c) / before);
      for (Index j = 0; j < images.cols; ++j) {
        directions_[c][j] = residuals_[c][j] + kept * directions_[c][j];
      }
    }
  }

  // The rows' mean square along the solutions. After any step, x'Z'Z x equals x'b.
  double variance() const {
    double along = 0;
    double squares = 0;
    for (Index c = 0; c < solutions_.rows; ++c) {
      along += inner(solutions_, targets_, c);
      squares += inner(solutions_, solutions_, c);
    }
    return along / squares / training_.sample.size();
  }

 private:
  // A pending rotation must be incomplete, and so symmetric.
  Dense times_gram(const Dense& vectors) const {
    const Block& block = training_.batch.rows.block;
    const View rows = view_of(block.values, block.rows, block.cols);
    const Rotation* rotation = training_.pending();
    const Dense turned = rotation ? rotation->of_rows(vectors) : vectors;
    const Dense scores = product(rows, turned.transposed(), training_.how);
    const Dense images = product(scores.transposed(), rows, training_.how);
    return rotation ? rotation->of_rows(images) : images;
  }

  const Training& training_;
  const Dense targets_;
  Dense residuals_, directions_, solutions_;
};

// The lower edge of Marchenko and Pastur's law, for uncorrelated columns of the median variance.
double least_variance_by_chance(Vector variances, double rows_per_column) {
  const auto median = variances.begin() + size_of(variances) / 2;
  std::nth_element(variances.begin(), median, variances.end());
  return *median * std::pow(1 - 1 / std::sqrt(rows_per_column), 2);
}

}  // namespace

std::optional<CandidateGroup> lifted(const Weights& regression, const Training& training) {
  const Whitener& by = training.whitener();
  const Block& block = training.batch.rows.block;
  if (by.is_sparse || block.cols < kFewestLiftedColumns) return {};
  if (training.pending() && by.rotation.complete) return {};
  const double rows_per_column = double(block.rows) / block.cols;
  if (rows_per_column < kFewestRowsPerColumn || rows_per_column > kMostRowsPerColumn) return {};

  const Index width = regression.width();
  Dense by_score(width, block.cols);
  for (Index c = 0; c < width; ++c) {
    for (Index j = 0; j < block.cols; ++j) by_score[c][j] = regression.values[j * width + c];
  }
  GramSolver solver(training, by_score);
  const double by_chance = least_variance_by_chance(by.variances, rows_per_column);
  for (const LiftingStage& stage : kLiftingStages) {
    for (int step = 0; step < stage.steps; ++step) solver.step();
    if (!(solver.variance() < stage.most_variance * by_chance)) return {};
  }
  Weights models(regression.features, regression.count, regression.heads);
  for (Index c = 0; c < width; ++c) {
    for (Index j = 0; j < block.cols; ++j) models.values[j * width + c] = solver.solutions()[c][j];
  }
  models.normalise();
  return CandidateGroup{{{"lifted", NAN, 0}}, std::move(models)};
}

}  // namespace halfspaces::fitting
