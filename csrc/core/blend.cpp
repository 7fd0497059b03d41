#include "core/blend.hpp"

#include <algorithm>
#include <numeric>

#include "core/dispatch.hpp"

namespace halfspaces {
namespace {

Index batch_rows(Index n_classes) { return n_classes > 8 ? 32 : 128; }

}  // namespace

BlendLikelihood::BlendLikelihood(const float* scores, Index candidates, const Labels& labels,
                                 Index rows)
    : candidates_(candidates), labels_(labels), order_(rows) {
  check_labels(labels, rows);
  std::vector<Index> next(labels.n_classes + 1);
  for (Index i = 0; i < rows; ++i) ++next[labels.classes[i] + 1];
  std::partial_sum(next.begin(), next.end(), next.begin());
  for (Index i = 0; i < rows; ++i) order_[next[labels.classes[i]]++] = i;

  const Index batch = batch_rows(labels.n_classes);
  const Index columns = candidates * scores_per_model(labels.n_classes);
  scores_ = Buffer(round_up(rows, batch) * columns * Index{sizeof(float)});
  for (Index c = 0; c < columns; ++c) {
    for (Index first = 0; first < rows; first += batch) {
      float* to = scores_.at<float>() + first * columns + c * batch;
      for (Index r = 0; r < std::min(batch, rows - first); ++r) {
        to[r] = scores[c * rows + order_[first + r]];
      }
    }
  }
}

void BlendLikelihood::add(const Blend& blend, const BlendGradient& out) const {
  const Index heads = scores_per_model(labels_.n_classes);
  const Scratch scratch(batch_rows(labels_.n_classes), heads, labels_.n_classes);
  const BlendTask task{scores_.at<float>(), candidates_,       heads, blend.slopes, blend.offsets,
                       blend.noise,         blend.noise_matrix};
  HALFSPACES_KERNELS(fit_kernels)
      .blend(task, labels_, {order_.data(), static_cast<Index>(order_.size())}, scratch.work(),
             out);
}

}  // namespace halfspaces
