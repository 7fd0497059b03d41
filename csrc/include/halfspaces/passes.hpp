// Passes of many linear models over a block of rows: summed gradients, and scores.
//
// With p = softmax(scores) the chance of each true class, and T[i][j] the chance that class i is
// labelled j, a row's loss is -log sum_i p[i] T[i][label]. A model's T is
//   (1 - noise) * base + noise / n_classes,
// where `base` is the identity unless a noise matrix is given. So noise = 0 is the logistic loss.
// As noise tends to 1 the loss becomes, up to scale, the sigmoid loss 1 - p[label], and noise = 1
// stands for that limit. With soft targets q the loss is the mean under q of each label's loss.
// A chance counts as at least exp(-40). Beyond that, a loss with noise = 0 goes on in a line.
#pragma once

#include "halfspaces/block.hpp"

namespace halfspaces {

// One entry for each row of a block.
struct Labels {
  Index n_classes = 2;
  const std::int32_t* classes = nullptr;
  const float* soft = nullptr;          // Row-major (rows, n_classes); if given, the losses use it.
  const float* weights = nullptr;       // Null means 1.
  const std::int32_t* folds = nullptr;  // Null means that no row is in a fold.
};

// Two classes share one score, the log-odds of class 1. More have one each.
constexpr Index scores_per_model(Index n_classes) { return n_classes == 2 ? 1 : n_classes; }

struct Models {
  Index count = 0;
  const float* weights = nullptr;          // Row-major (cols, count, scores_per_model).
  const float* bias = nullptr;             // Row-major (count, scores_per_model).
  const float* noise = nullptr;            // (count), in [0, 1]; null means 0.
  const std::int32_t* held_out = nullptr;  // (count): a fold that the model ignores; or null.
  const float* noise_matrix = nullptr;     // Row-major (n_classes, n_classes); or null.
};

// Weighted sums over the rows, shaped as the models are.
struct Gradients {
  double* loss;
  float* weights;
  float* bias;
};

void sum_gradients(const Block& block, const Labels& labels, const Models& models,
                   const Gradients& out, const Execution& how = {});

struct Evaluation {
  float* scores;  // Row-major (count, scores_per_model, selected rows).
};

void evaluate(const Block& block, const Labels& labels, const Selection& selection,
              const Models& models, const Evaluation& out, const Execution& how = {});

}  // namespace halfspaces
