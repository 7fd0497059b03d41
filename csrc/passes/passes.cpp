#include "halfspaces/passes.hpp"

#include <functional>
#include <numeric>

#include "core/dispatch.hpp"
#include "passes/columns.hpp"
#include "passes/slices.hpp"

namespace halfspaces {
namespace {

constexpr Index kBatch = 64;
constexpr char kNoOutput[] = "every output needs an array";

std::vector<PanelStore> checked_panels(const Block& block, const Labels& labels,
                                       const Models& models) {
  check_block(block);
  check_labels(labels, block.rows);
  check_models(models, labels.n_classes);
  return PanelStore::cut(models, block.cols, labels.n_classes, !block.offsets, 1);
}

// Into how many shares the rows of a sum are cut. Each share has sums of its own, so the total does
// not depend on the threads, but it must have enough entries to repay those.
Index share_count(const Block& block, Index columns) {
  const Index entries = block.offsets ? block.offsets[block.rows] : block.rows * block.cols;
  const Index affordable = entries / (64 * block.cols);
  const Index worthwhile = (entries + 16 * block.rows) * columns / (1 << 19);
  const Index most = std::min(affordable, worthwhile);
  return most >= 4 ? 4 : most >= 2 ? 2 : 1;
}

// The gradients of one panel over one share of the rows.
struct PartialSums {
  PartialSums(const Panel& panel, Index n_classes)
      : scratch(kBatch, panel.stride, n_classes),
        weights(panel.size * Index{sizeof(float)}),
        numbers((panel.models + panel.columns) * Index{sizeof(double)}) {}

  Scratch scratch;
  Buffer weights;
  Buffer numbers;  // The losses, and then the biases' gradients.
};

}  // namespace

void sum_gradients(const Block& block, const Labels& labels, const Models& models,
                   const Gradients& out, const Execution& how) {
  if (!out.loss || !out.weights || !out.bias) throw Error(Errc::invalid_argument, kNoOutput);
  const std::vector<PanelStore> stores = checked_panels(block, labels, models);
  const Index n_shares = share_count(block, models.count * scores_per_model(labels.n_classes));
  const Index share = round_up((block.rows + n_shares - 1) / n_shares, kBatch);
  std::vector<Index> rows(block.rows);
  std::iota(rows.begin(), rows.end(), 0);
  std::vector<PartialSums> parts;
  for (const PanelStore& store : stores) {
    for (Index s = 0; s < n_shares; ++s) parts.emplace_back(store.panel(), labels.n_classes);
  }
  const Index slice = slice_rows(block, stores[0].panel(), kBatch);
  in_slices(share, slice, Index(parts.size()), how, [&](Index task, Index first, Index count) {
    const Panel& panel = stores[task / n_shares].panel();
    first += task % n_shares * share;
    if (first >= block.rows) return;
    double* numbers = parts[task].numbers.at<double>();
    HALFSPACES_KERNELS(fit_kernels)
        .add_gradients(block, labels, {&rows[first], std::min(count, block.rows - first)}, panel,
                       parts[task].scratch.work(), numbers, parts[task].weights.at<float>(),
                       numbers + panel.models);
  });
  for (std::size_t p = 0; p < stores.size(); ++p) {
    const Panel& panel = stores[p].panel();
    float* weights = parts[p * n_shares].weights.at<float>();
    double* numbers = parts[p * n_shares].numbers.at<double>();
    for (Index s = 1; s < n_shares; ++s) {
      const PartialSums& other = parts[p * n_shares + s];
      std::transform(weights, weights + panel.size, other.weights.at<float>(), weights,
                     std::plus<>());
      std::transform(numbers, numbers + panel.models + panel.columns, other.numbers.at<double>(),
                     numbers, std::plus<>());
    }
    stores[p].write(weights, nullptr, models.count, out.weights);
    std::copy_n(numbers, panel.models, out.loss + stores[p].first());
    std::copy_n(numbers + panel.models, panel.columns, out.bias + stores[p].first() * panel.heads);
  }
}

void evaluate(const Block& block, const Labels& labels, const Selection& selection,
              const Models& models, const Evaluation& out, const Execution& how) {
  check_selection(selection, block.rows);
  if (!out.scores && selection.count > 0) throw Error(Errc::invalid_argument, kNoOutput);
  const std::vector<PanelStore> stores = checked_panels(block, labels, models);
  const Index n = selection.count;
  const Index share = round_up(slice_rows(block, stores[0].panel(), kBatch) / 32, kBatch);
  parallel_for((n + share - 1) / share, how, [&](Index task, int) {
    const Selection rows{selection.rows + task * share, std::min(share, n - task * share)};
    for (const PanelStore& store : stores) {
      const Panel& panel = store.panel();
      const Scratch scratch(kBatch, panel.stride, labels.n_classes);
      float* scores = out.scores + store.first() * panel.heads * n + task * share;
      HALFSPACES_KERNELS(fit_kernels).evaluate(block, rows, panel, scratch.work(), scores, n);
    }
  });
}

}  // namespace halfspaces
