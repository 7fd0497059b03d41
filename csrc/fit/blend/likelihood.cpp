#include "fit/blend/likelihood.hpp"

#include <algorithm>
#include <numeric>

#include "core/dispatch.hpp"
#include "core/parallel.hpp"
#include "core/rows.hpp"

namespace halfspaces {
namespace {

Index batch_rows(Index n_classes) { return n_classes > 8 ? 32 : 128; }

}  // namespace

BlendLikelihood::BlendLikelihood(const float* scores, Index candidates, const Labels& labels,
                                 Index rows, int threads)
    : candidates_(candidates), labels_(labels), threads_(threads), order_(rows) {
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
  for (Index i : order_) {
    classes_.push_back(labels.classes[i]);
    weights_.push_back(labels.weights ? labels.weights[i] : 1);
  }
  if (labels.soft) return;  // Those stay where they are.
  labels_ = {labels.n_classes, classes_.data(), nullptr, weights_.data()};
  std::iota(order_.begin(), order_.end(), 0);
}

void BlendLikelihood::add(const BlendView& blend, const BlendGradient& out) const {
  const Index classes = labels_.n_classes;
  const Index heads = scores_per_model(classes);
  const Index rows = static_cast<Index>(order_.size());
  const Index batch = batch_rows(classes);
  // Each share of the rows has sums of its own, so the total does not depend on the threads.
  const Index share = round_up(rows_holding(1 << 19, candidates_ * heads), batch);
  const Index tasks = (rows + share - 1) / share;
  const Index entries = blend.noise_matrix ? classes * classes : 0;
  const Index size = round_up(2 + candidates_ + heads + entries, 16);
  std::vector<double> sums(tasks * size);
  const auto sums_of = [&](Index task) {
    double* own = &sums[task * size];
    return BlendGradient{own, own + 2, own + 2 + candidates_, own + 1,
                         own + 2 + candidates_ + heads};
  };
  parallel_for(tasks, {threads_, {}}, [&](Index task, int) {
    const Scratch scratch(batch, heads, classes);
    const float* scores = scores_.at<float>() + task * share * candidates_ * heads;
    HALFSPACES_KERNELS(fit_kernels)
        .blend({scores, candidates_, heads, blend.slopes, blend.offsets, blend.noise,
                blend.noise_matrix},
               labels_, {&order_[task * share], std::min(share, rows - task * share)},
               scratch.work(), sums_of(task));
  });
  for (Index task = 0; task < tasks; ++task) {
    const BlendGradient own = sums_of(task);
    *out.loss += *own.loss;
    *out.noise += *own.noise;
    for (Index c = 0; c < candidates_; ++c) out.slopes[c] += own.slopes[c];
    for (Index h = 0; h < heads; ++h) out.offsets[h] += own.offsets[h];
    for (Index at = 0; at < entries; ++at) out.noise_matrix[at] += own.noise_matrix[at];
  }
}

}  // namespace halfspaces
