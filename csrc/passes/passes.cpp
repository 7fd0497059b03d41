#include "halfspaces/passes.hpp"

#include <numeric>

#include "core/dispatch.hpp"
#include "passes/columns.hpp"
#include "passes/slices.hpp"

namespace halfspaces {
namespace {

constexpr Index kBatch = 64;
constexpr char kNoOutput[] = "every output needs an array";

struct Pass {
  Pass(const Block& block, const Labels& labels, const Models& models, int threads) {
    check_block(block);
    check_labels(labels, block.rows);
    check_models(models, labels.n_classes);
    stores = PanelStore::cut(models, block.cols, labels.n_classes, !block.offsets, threads);
    for (const PanelStore& store : stores) {
      scratch.emplace_back(kBatch, store.panel().stride, labels.n_classes);
    }
  }
  std::vector<PanelStore> stores;
  std::vector<Scratch> scratch;
};

}  // namespace

void sum_gradients(const Block& block, const Labels& labels, const Models& models,
                   const Gradients& out, const Execution& how) {
  if (!out.loss || !out.weights || !out.bias) throw Error(Errc::invalid_argument, kNoOutput);
  const Pass pass(block, labels, models, how.threads);
  const Index heads = scores_per_model(labels.n_classes);
  std::vector<Index> rows(block.rows);
  std::iota(rows.begin(), rows.end(), 0);
  std::vector<double> bias(models.count * heads);
  std::vector<Buffer> sums;
  for (const PanelStore& store : pass.stores) {
    sums.emplace_back(store.panel().size * Index{sizeof(float)});
  }
  std::fill_n(out.loss, models.count, 0.0);
  in_slices(block, block.rows, kBatch, pass.stores, how, [&](Index p, Index first, Index count) {
    const Index m = pass.stores[p].first();
    HALFSPACES_KERNELS(fit_kernels)
        .add_gradients(block, labels, {rows.data() + first, count}, pass.stores[p].panel(),
                       pass.scratch[p].work(), out.loss + m, sums[p].at<float>(),
                       bias.data() + m * heads);
  });
  for (std::size_t p = 0; p < sums.size(); ++p) {
    pass.stores[p].write(sums[p].at<float>(), nullptr, models.count, out.weights);
  }
  std::copy(bias.begin(), bias.end(), out.bias);
}

void evaluate(const Block& block, const Labels& labels, const Selection& selection,
              const Models& models, const Evaluation& out, const Execution& how) {
  check_selection(selection, block.rows);
  if ((!out.scores && selection.count > 0) || !out.errors || !out.loss || !out.first ||
      !out.second) {
    throw Error(Errc::invalid_argument, kNoOutput);
  }
  const Pass pass(block, labels, models, how.threads);
  const Index heads = scores_per_model(labels.n_classes), n = selection.count;
  for (double* sums : {out.errors, out.loss}) std::fill_n(sums, models.count, 0.0);
  for (double* sums : {out.first, out.second}) std::fill_n(sums, models.count * heads, 0.0);
  in_slices(block, n, kBatch, pass.stores, how, [&](Index p, Index first, Index count) {
    const Index m = pass.stores[p].first(), c = m * heads;
    const Evaluation own{out.scores + c * n + first, out.errors + m, out.loss + m, out.first + c,
                         out.second + c};
    HALFSPACES_KERNELS(fit_kernels)
        .evaluate(block, labels, {selection.rows + first, count}, pass.stores[p].panel(),
                  pass.scratch[p].work(), own, n);
  });
}

}  // namespace halfspaces
