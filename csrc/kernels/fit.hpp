// What the core hands to the kernels of the classifier's fit.
#pragma once

#include "halfspaces/passes.hpp"
#include "kernels/table.hpp"

namespace halfspaces {

// Rows of a batch, and columns of a panel, are padded to a multiple of this in scratch space.
constexpr Index kFitPadding = 16;

// Some models side by side. Column m * heads + h is score h of model m.
struct Panel {
  Index features, models, heads, columns;
  Index stride;  // The columns, padded to whole vectors.
  // Weights are (features, stride), or if `by_column`, (columns, padded features). Padding is 0.
  bool by_column;
  Index feature_step, column_step, size;
  float* weights;
  float* bias;  // (columns)
  const float* noise;
  const std::int32_t* held_out;
  const float* noise_matrix;
};

// Room for a batch of up to `rows` rows, a multiple of kFitPadding.
struct Workspace {
  Index rows;
  float* by_row;           // (rows, stride)
  float* by_column;        // (stride, rows)
  float* targets;          // (n_classes, rows)
  float* row_facts;        // (3, rows)
  float* per_class;        // (2 * n_classes, kFitPadding)
  float* per_column;       // (stride)
  const float** pointers;  // (rows)
};

// The step is G times `first` (rank, features); or, with `second`, G + second first G. The squared
// norm of w is the sum of metric[k] <basis[k], w>^2 over the directions, and with `second`, |w|^2
// more.
struct Preconditioner {
  const float* first = nullptr;
  const float* second = nullptr;
  Index rank = 0;
  const float* basis = nullptr;  // (directions, features)
  Index directions = 0;
  const double* metric = nullptr;
};

// Model m is scale[m] * panel.weights, of norm 1.
struct SphereState {
  double* scale;
  double *squared_norm,
      *peak;  // Of the panel's weights: now, and at most since they were rescaled.
  const double *sigma, *step;
  bool free_bias;
  Preconditioner preconditioner;
  float* scratch;  // For the preconditioner: twice the panel's size, and (rank, stride).
};

// The logits sum_c slopes[c] * scores[c] + offsets, judged under a noise model.
struct BlendTask {
  const float* scores;  // (batches, candidates, heads, rows of the workspace)
  Index candidates, heads;
  const double *slopes, *offsets;
  float noise;
  const float* noise_matrix;
};

// The loss, and its derivatives; the last only with a noise matrix. All are added to.
struct BlendGradient {
  double *loss, *slopes, *offsets, *noise, *noise_matrix;
};

// out (+)= a * right, where a(i, k) = left[i * row_step + k * depth_step]. The rows of `right` and
// of `out` hold `stride` values, in whole vectors.
struct ProductTask {
  const float* left;
  Index row_step, depth_step, rows, depth;
  const float* right;
  Index stride;
  float* out;
  bool adds = false;
};

struct FitKernels {
  Index width;  // Floats in a vector.
  // Rows `rows` in batches of the workspace's size; batch b's step is scaled by pace[b].
  void (*descend)(const Block&, const Labels&, Selection rows, const double* pace, const Panel&,
                  const SphereState&, const Workspace&);
  // Both add to their sums. `gradient` is laid out as the panel is.
  void (*add_gradients)(const Block&, const Labels&, Selection, const Panel&, const Workspace&,
                        double* loss, float* gradient, double* bias_gradient);
  // Writes a row of scores for each of the panel's columns.
  void (*evaluate)(const Block&, Selection, const Panel&, const Workspace&, float* scores,
                   Index scores_stride);
  void (*blend)(const BlendTask&, const Labels&, Selection, const Workspace&, const BlendGradient&);
  // Sorts each column of `size` rows, a power of two, that hold one vector of doubles each.
  void (*sort_columns)(double* values, Index size);
  void (*multiply)(const ProductTask&);
};

HALFSPACES_DECLARE_KERNELS(FitKernels, fit_kernels)

}  // namespace halfspaces
