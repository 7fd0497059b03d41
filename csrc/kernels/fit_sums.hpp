// Sums over rows that change no model: gradients, scores, and the likelihood of a blend.
#pragma once

#include "kernels/likelihood.hpp"

namespace halfspaces {
namespace {

// What the loss of rows r onward has beyond the cut-off of their log-odds, if no uniform noise
// bounds it. Its gradient still pulls there, so a line search must see the loss fall.
template <int Classes>
HALFSPACES_INLINE Floats loss_beyond_cutoff(const float* column, const float* bias,
                                            const Labels& labels, const Workspace& work, Index r) {
  const Index classes = Classes == 2 ? 2 : labels.n_classes;
  const auto score = [&](Index i) __attribute__((always_inline)) {
    if (Classes == 2) return i == 0 ? Floats{} : load<Floats>(column + r) + bias[0];
    return load<Floats>(column + i * work.rows + r) + bias[i];
  };
  Floats top = score(0);
  for (Index i = 1; i < classes; ++i) top = max(top, score(i));
  Floats mean{};                                  // Over a soft target.
  Floats least = splat<Floats>(kLargest<float>);  // Over the classes that can give a hard label.
  for (Index i = 0; i < classes; ++i) {
    const Floats beyond = max(top + kLeastLogChance - score(i), Floats{});
    const Floats target = load<Floats>(work.targets + i * work.rows + r);
    mean = fma(target, beyond, mean);
    least = target > 0 ? min(least, beyond) : least;
  }
  if (labels.soft) return mean;
  return least < kLargest<float> ? least : Floats{};
}

// Turns model m's products with the rows into the derivatives of its loss.
template <int Classes>
HALFSPACES_INLINE void differentiate(const Labels& labels, const Panel& panel, Index m,
                                     const Workspace& work, double* loss, double* bias_gradient) {
  Likelihood<Classes> rows(labels, work, panel.noise[m], panel.noise_matrix);
  const Index n = work.rows;
  const Index heads = rows.heads();
  float* column = work.by_column + m * heads * n;
  const float* bias = panel.bias + m * heads;
  Floats total{};
  const bool is_unbounded = panel.noise[m] == 0 && !(labels.soft && panel.noise_matrix);
  for (Index r = 0; is_unbounded && r < n; r += kFloats) {
    const Floats beyond = loss_beyond_cutoff<Classes>(column, bias, labels, work, r);
    total = fma(weights_outside(work, r, panel.held_out[m]), beyond, total);
  }
  if constexpr (Classes == 2) find_odds(column, n, 1, bias[0], column);
  for (Index r = 0; r < n; r += kFloats) {
    const Floats losses = rows.template read<true>(r, [&](Index h) __attribute__((always_inline)) {
      return load<Floats>(column + h * n + r) + (Classes == 2 ? 0 : bias[h]);
    });
    const Floats weight = weights_outside(work, r, panel.held_out[m]);
    total = fma(weight, losses, total);
    for (Index h = 0; h < heads; ++h) store(column + h * n + r, -weight * rows.residual(h));
  }
  loss[m] += sum(total);
  for (Index h = 0; h < heads; ++h) {
    total = Floats{};
    for (Index r = 0; r < n; r += kFloats) total += load<Floats>(column + h * n + r);
    bias_gradient[m * heads + h] += sum(total);
  }
}

inline void add_gradients(const Block& block, const Labels& labels, Selection rows,
                          const Panel& panel, const Workspace& work, double* loss, float* gradient,
                          double* bias_gradient) {
  for (Index first = 0; first < rows.count; first += work.rows) {
    Batches batches(block, rows, first, work.rows, panel.columns);
    score_rows(block, batches, panel, work);
    lay_by_column(batches.now.count, panel, work);
    read_labels(labels, batches.now, panel.noise_matrix, work);
    for (Index m = 0; m < panel.models; ++m) {
      panel.heads == 1 ? differentiate<2>(labels, panel, m, work, loss, bias_gradient)
                       : differentiate<0>(labels, panel, m, work, loss, bias_gradient);
    }
    lay_by_row(panel, work);
    add_batch(block, batches, panel, work, gradient, work.per_column);
  }
}

inline void evaluate(const Block& block, Selection rows, const Panel& panel, const Workspace& work,
                     float* scores, Index scores_stride) {
  for (Index first = 0; first < rows.count; first += work.rows) {
    // Half the products of a step, so rows are wanted twice as fast.
    Batches batches(block, rows, first, work.rows, (panel.columns + 1) / 2);
    score_rows(block, batches, panel, work);
    lay_by_column(batches.now.count, panel, work);
    for (Index c = 0; c < panel.columns; ++c) {
      const float* from = work.by_column + c * work.rows;
      float* to = scores + c * scores_stride + first;
      for (Index r = 0; r < batches.now.count; ++r) to[r] = from[r] + panel.bias[c];
    }
  }
}

// One batch of a blend's likelihood. Its scores are (candidates, heads, work.rows).
template <int Classes>
void blend_batch(const BlendTask& task, const float* scores, const Labels& labels,
                 const Workspace& work, const BlendGradient& out) {
  Likelihood<Classes> rows(labels, work, task.noise, task.noise_matrix);
  const Index n = work.rows;
  const Index heads = rows.heads();
  const Index classes = labels.n_classes;
  float* logits = work.by_column;
  for (Index h = 0; h < heads; ++h) {
    for (Index at = h * n; at < (h + 1) * n; at += 2 * kFloats) {
      Floats even = splat<Floats>(task.offsets[h]);
      Floats odd = even;
      for (Index c = 0; c < task.candidates; ++c) {
        if (task.slopes[c] == 0) continue;
        const float* own = scores + c * heads * n + at;
        const Floats slope = splat<Floats>(task.slopes[c]);
        even = fma(slope, load<Floats>(own), even);
        odd = fma(slope, load<Floats>(own + kFloats), odd);
      }
      store(logits + at, even);
      store(logits + at + kFloats, odd);
    }
  }

  if constexpr (Classes == 2) find_odds(logits, n, 1, 0, logits);
  Floats loss{};
  Floats by_noise{};
  for (Index r = 0; r < n; r += kFloats) {
    const Floats weight = load<Floats>(work.row_facts + r);
    const Floats losses = rows.template read<true>(r, [&](Index h) __attribute__((always_inline)) {
      return load<Floats>(logits + h * n + r);
    });
    loss = fma(weight, losses, loss);
    const Floats gain = weight * rows.gain();
    by_noise = fma(gain, rows.surplus(), by_noise);
    // Where the log-odds are cut off, the loss is flat.
    const Floats has_slope = losses < -kLeastLogChance - 0.5f ? weight : Floats{};
    for (Index h = 0; h < heads; ++h) store(logits + h * n + r, has_slope * rows.residual(h));
    if (!task.noise_matrix) continue;
    const Floats label = load<Floats>(work.row_facts + 2 * n + r);
    const bool alike = all(label == label[0]);  // As they mostly are, if sorted by label.
    for (Index i = 0; i < classes; ++i) {
      const Floats term = gain * rows.chance(i);
      double* sums = out.noise_matrix + i * classes;
      if (alike) sums[Index(label[0])] -= sum(term);
      for (int k = 0; !alike && k < kFloats; ++k) sums[Index(label[k])] -= term[k];
    }
  }
  *out.loss += sum(loss);
  *out.noise += sum(by_noise) / (1 - task.noise);

  for (Index h = 0; h < heads; ++h) {
    Floats total{};
    for (Index r = 0; r < n; r += kFloats) total += load<Floats>(logits + h * n + r);
    out.offsets[h] -= sum(total);
  }
  for (Index c = 0; c < task.candidates; ++c) {
    if (task.slopes[c] == 0) continue;
    const float* own = scores + c * heads * n;
    Floats even{};
    Floats odd{};
    for (Index at = 0; at < heads * n; at += 2 * kFloats) {
      even = fma(load<Floats>(logits + at), load<Floats>(own + at), even);
      odd = fma(load<Floats>(logits + at + kFloats), load<Floats>(own + at + kFloats), odd);
    }
    out.slopes[c] -= sum(even + odd);
  }
}

inline void blend(const BlendTask& task, const Labels& labels, Selection rows,
                  const Workspace& work, const BlendGradient& out) {
  Labels unfolded = labels;
  unfolded.folds = nullptr;
  for (Index first = 0; first < rows.count; first += work.rows) {
    read_labels(unfolded, part_of(rows, first, work.rows), task.noise_matrix, work);
    const float* scores = task.scores + first * task.candidates * task.heads;
    task.heads == 1 ? blend_batch<2>(task, scores, labels, work, out)
                    : blend_batch<0>(task, scores, labels, work, out);
  }
}

}  // namespace
}  // namespace halfspaces
