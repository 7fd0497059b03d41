#include "passes/ladder.hpp"

#include <cmath>

#include "core/dispatch.hpp"
#include "passes/columns.hpp"
#include "passes/slices.hpp"

namespace halfspaces {

Ladder::Ladder(const LadderOptions& options) : options_(options) {
  const Index count = options.start.count;
  if (options.features < 1 || options.n_classes < 2) {
    throw Error(Errc::invalid_argument, "a ladder needs a feature and two classes");
  }
  check_models(options.start, options.n_classes);
  for (const std::vector<double>* values : {&options.sigma, &options.step}) {
    const auto allowed = [](double value) { return value > 0 && std::isfinite(value); };
    if (static_cast<Index>(values->size()) != count ||
        !std::all_of(values->begin(), values->end(), allowed)) {
      throw Error(Errc::invalid_argument, "each model needs a positive width and step");
    }
  }
  options_.batch = round_up(std::max<Index>(options.batch, 1), kFitPadding);
  stores_ = PanelStore::cut(options.start, options.features, options.n_classes, options.dense,
                            options.threads);
  scale_.assign(count, 1);
  squared_norm_.assign(count, 1);
  peak_.assign(count, 1);
  const Preconditioner& by = options.preconditioner;
  for (const PanelStore& store : stores_) {
    const Index stride = store.panel().stride;
    scratch_.emplace_back(options_.batch, stride, options.n_classes);
    preconditioned_.emplace_back(by.first ? (2 * store.panel().size + by.rank * stride) * 4 : 0);
  }
}

void Ladder::update(const Block& block, const Labels& labels, const Selection& rows, Pace pace,
                    const Poll& poll) {
  if (block.cols != options_.features || labels.n_classes != options_.n_classes ||
      (options_.dense && block.offsets)) {
    throw Error(Errc::invalid_argument, "the rows do not match the models");
  }
  if (!std::isfinite(pace.first) || !std::isfinite(pace.last)) {
    throw Error(Errc::invalid_argument, "the pace must be finite");
  }
  check_block(block);
  check_labels(labels, block.rows);
  check_selection(rows, block.rows);
  const Index batch = options_.batch;
  std::vector<double> paces;
  for (Index first = 0; first < rows.count; first += batch) {
    const double done = (first + std::min(batch, rows.count - first) / 2.0) / rows.count;
    paces.push_back(std::clamp(pace.first + done * (pace.last - pace.first), 0.0, 1.0));
  }
  const Execution how{options_.threads, poll};
  const Index slice = slice_rows(block, stores_[0].panel(), batch);
  in_slices(rows.count, slice, Index(stores_.size()), how, [&](Index p, Index first, Index count) {
    const Panel& panel = stores_[p].panel();
    const Index m = stores_[p].first();
    // Copies, since neighbours in one array would have threads fight over a cache line.
    std::vector<double> own(3 * panel.models + 16);
    double* scale = own.data() + 8;
    double* squared_norm = scale + panel.models;
    double* peak = squared_norm + panel.models;
    std::copy_n(&peak_[m], panel.models, peak);
    std::copy_n(&scale_[m], panel.models, scale);
    std::copy_n(&squared_norm_[m], panel.models, squared_norm);
    const SphereState state{scale,
                            squared_norm,
                            peak,
                            &options_.sigma[m],
                            &options_.step[m],
                            options_.free_bias,
                            options_.preconditioner,
                            preconditioned_[p].at<float>()};
    HALFSPACES_KERNELS(fit_kernels)
        .descend(block, labels, {rows.rows + first, count}, &paces[first / batch], panel, state,
                 scratch_[p].work());
    std::copy_n(scale, panel.models, &scale_[m]);
    std::copy_n(squared_norm, panel.models, &squared_norm_[m]);
    std::copy_n(peak, panel.models, &peak_[m]);
  });
}

void Ladder::read(float* weights, float* bias) const {
  for (const PanelStore& store : stores_) {
    const Panel& panel = store.panel();
    store.write(panel.weights, &scale_[store.first()], options_.start.count, weights);
    std::copy_n(panel.bias, panel.columns, bias + store.first() * panel.heads);
  }
}

}  // namespace halfspaces
