// The likelihood of the labels under a blend of candidates' scores, for judging the candidates.
#pragma once

#include "passes/panels.hpp"

namespace halfspaces {

// The logits sum_c slopes[c] * scores[c] + offsets, and the noise model of halfspaces/passes.hpp.
struct BlendView {
  const double *slopes, *offsets;
  float noise;                // Below 1.
  const float* noise_matrix;  // Or null.
};

// Keeps a copy of the scores, laid out for repeated passes.
class BlendLikelihood {
 public:
  // `scores` is row-major (candidates, scores_per_model, rows). The labels must outlive this.
  BlendLikelihood(const float* scores, Index candidates, const Labels& labels, Index rows,
                  int threads = 1);

  // Adds the weighted sum of losses, and its derivatives but for those in slopes of 0.
  void add(const BlendView& blend, const BlendGradient& out) const;

 private:
  Index candidates_;
  Labels labels_;
  int threads_;
  std::vector<Index> order_;  // By class.
  std::vector<std::int32_t> classes_;
  std::vector<float> weights_;
  Buffer scores_;
};

}  // namespace halfspaces
