// Projected SGD for a panel of models, each with its own width, loss and fold. With G the sum of a
// batch's residuals times its rows, and c = step / sigma, a model takes Algorithm 1's step
//   w <- normalise(w + c (G - <w, G> w)).
#pragma once

#include "kernels/two_class_steps.hpp"

namespace halfspaces {
namespace {

// Turns model m's products with the rows into their residuals. Returns the sum of residual times
// product.
HALFSPACES_INLINE float find_residuals(const Labels& labels, const Panel& panel, Index m,
                                       const SphereState& state, const Workspace& work) {
  Likelihood<0> rows(labels, work, panel.noise[m], panel.noise_matrix);
  const Index n = work.rows;
  const Index heads = rows.heads();
  float* column = work.by_column + m * heads * n;
  const float* bias = panel.bias + m * heads;
  const float sharpness = float(1 / state.sigma[m]);
  const Floats slope = splat<Floats>(state.scale[m] * sharpness);
  Floats along{};
  for (Index r = 0; r < n; r += kFloats) {
    rows.read<false>(r, [&](Index h) __attribute__((always_inline)) {
      return fma(load<Floats>(column + h * n + r), slope, splat<Floats>(bias[h] * sharpness));
    });
    const Floats weight = weights_outside(work, r, panel.held_out[m]);
    for (Index h = 0; h < heads; ++h) {
      const Floats residual = weight * rows.residual(h);
      along = fma(residual, load<Floats>(column + h * n + r), along);
      store(column + h * n + r, residual);
    }
  }
  return sum(along);
}

// Turns model m's residuals into the multiples of the rows that its weights gain, and steps its
// bias. Returns the sum of those multiples times the rows' products with the weights.
HALFSPACES_INLINE double plan_step(const Panel& panel, Index m, double product, double pace,
                                   const SphereState& state, const Workspace& work) {
  const Index n = work.rows;
  const Index heads = panel.heads;
  float* column = work.by_column + m * heads * n;
  float* bias = panel.bias + m * heads;
  // A step that would shrink w by more than half is shortened, which rules out cancellation.
  const double radial = product * state.scale[m];
  double c = pace * state.step[m] * float(1 / state.sigma[m]);
  if (c * __builtin_fabs(radial) > 0.5) c = 0.5 / __builtin_fabs(radial);
  const float factor = float(c / (state.scale[m] * (1 - c * radial)));
  for (Index h = 0; h < heads; ++h) {
    Floats total{};
    for (Index r = 0; r < n; r += kFloats) {
      const Floats residual = load<Floats>(column + h * n + r);
      total += residual;
      store(column + h * n + r, residual * factor);
    }
    if (state.free_bias) bias[h] += float(c) * sum(total);
  }
  return factor * product;
}

// As TwoClassSteps, for more classes, with a row in each lane of a vector.
struct ManyClassSteps {
  void plan(const Labels& labels, Selection batch, double pace, float* cross) const {
    lay_by_column(batch.count, panel, work);
    read_labels(labels, batch, panel.noise_matrix, work);
    // In two loops, so that one model's divisions do not hold up the next one's loss.
    for (Index m = 0; m < panel.models; ++m) {
      cross[m] = find_residuals(labels, panel, m, state, work);
    }
    for (Index m = 0; m < panel.models; ++m) {
      cross[m] = float(plan_step(panel, m, cross[m], pace, state, work));
    }
    lay_by_row(panel, work);
  }
  void refresh(Index) const {}

  const Panel& panel;
  const SphereState& state;
  const Workspace& work;
};

// out = matrix * in, for `in` and `out` laid out as the panel is, but with so many features.
inline void transform(RowMajor matrix, Index rows, const Panel& panel, const float* in,
                      float* out) {
  const Index depth = matrix.stride;
  if (!panel.by_column) return multiply(matrix, rows, {in, out, panel.stride, 0, depth, false});
  const auto step = [&](Index n) { return n == panel.features ? panel.column_step : n; };
  dots<float>({{in, step(depth)}, panel.columns, depth}, {matrix.values, depth}, rows,
              {out, step(rows)});
}

// Stepping along P G, and measuring norms by the inverse of P, is descent on whitened rows without
// the cost of whitening them. growth[c] becomes G' P G.
inline void add_preconditioned(const Block& block, Batches& batches, const Panel& panel,
                               const SphereState& state, const Workspace& work, float* growth) {
  const Preconditioner& by = state.preconditioner;
  float* gradient = state.scratch;
  float* move = gradient + panel.size;
  float* reduced = move + panel.size;
  for (Index at = 0; at < panel.size; ++at) gradient[at] = 0;
  add_batch(block, batches, panel, work, gradient, growth);
  transform({by.first, panel.features}, by.rank, panel, gradient, by.second ? reduced : move);
  if (by.second) {
    transform({by.second, by.rank}, panel.features, panel, reduced, move);
    for (Index at = 0; at < panel.size; ++at) move[at] += gradient[at];
  }
  column_products(gradient, move, panel, growth);
  for (Index at = 0; at < panel.size; ++at) panel.weights[at] += move[at];
}

// Of model m, from the plain sum of its squared weights.
inline double preconditioned_squared_norm(const Panel& panel, Index m, const Preconditioner& by,
                                          double plain) {
  double total = by.second ? plain : 0;
  for (Index c = m * panel.heads; c < (m + 1) * panel.heads; ++c) {
    const float* weights = panel.weights + c * panel.column_step;
    for (Index k = 0; k < by.directions; ++k) {
      const float* direction = by.basis + k * panel.features;
      double along = 0;
      for (Index j = 0; j < panel.features; ++j) {
        along += double{direction[j]} * weights[j * panel.feature_step];
      }
      total += by.metric[k] * along * along;
    }
  }
  return total;
}

// Folding the scale into the weights touches them all. So it waits until float32 is about to run
// out of exponent, or until they have shrunk, which magnifies the rounding errors of a tracked
// norm. The norm is then measured afresh.
inline void project(const Panel& panel, Index m, const SphereState& state) {
  double& scale = state.scale[m];
  double& squared_norm = state.squared_norm[m];
  double& peak = state.peak[m];
  scale = 1 / __builtin_sqrt(squared_norm);
  if (squared_norm > peak) peak = squared_norm;
  if (scale > 0x1p-40 && squared_norm > peak / 16) return;
  double measured = 0;
  for (Index j = 0; j < panel.features; ++j) {
    for (Index c = m * panel.heads; c < (m + 1) * panel.heads; ++c) {
      float& weight = panel.weights[j * panel.feature_step + c * panel.column_step];
      const double value = weight * scale;
      weight = __builtin_fabs(value) > 1e-18 ? float(value) : 0;
      measured += value * value;
    }
  }
  if (state.preconditioner.first) {
    measured = preconditioned_squared_norm(panel, m, state.preconditioner, measured);
  }
  squared_norm = measured;
  peak = measured;
  scale = 1 / __builtin_sqrt(measured);
}

template <class Steps>
void descend_by(const Block& block, const Labels& labels, Selection rows, const double* pace,
                const Panel& panel, const SphereState& state, const Workspace& work) {
  const bool preconditioned = state.preconditioner.first != nullptr;
  const bool measured = !preconditioned && !block.offsets;  // Others track the norm's change.
  const Steps steps{panel, state, work};
  float* cross = work.per_column;
  float* growth = cross;
  for (Index first = 0; first < rows.count; first += work.rows, ++pace) {
    Batches batches(block, rows, first, work.rows, panel.columns);
    score_rows(block, batches, panel, work);
    steps.plan(labels, batches.now, *pace, cross);
    for (Index m = 0; m < panel.models; ++m) {
      if (preconditioned) state.squared_norm[m] += 2 * cross[m];
      if (measured) state.squared_norm[m] = 0;
    }
    for (Index c = 0; c < panel.stride; ++c) growth[c] = 0;
    if (preconditioned) {
      add_preconditioned(block, batches, panel, state, work, growth);
    } else {
      add_batch(block, batches, panel, work, panel.weights, growth);
      if (measured) column_products(panel.weights, panel.weights, panel, growth);
    }
    for (Index m = 0; m < panel.models; ++m) {
      double total = state.squared_norm[m];
      for (Index h = 0; h < panel.heads; ++h) total += growth[m * panel.heads + h];
      state.squared_norm[m] = total;
      project(panel, m, state);
      steps.refresh(m);
    }
  }
}

inline void descend(const Block& block, const Labels& labels, Selection rows, const double* pace,
                    const Panel& panel, const SphereState& state, const Workspace& work) {
  const auto run = panel.heads == 1 ? descend_by<TwoClassSteps> : descend_by<ManyClassSteps>;
  run(block, labels, rows, pace, panel, state, work);
}

}  // namespace
}  // namespace halfspaces
