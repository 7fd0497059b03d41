#include "passes/panels.hpp"

#include <algorithm>
#include <limits>

#include "core/dispatch.hpp"

namespace halfspaces {
namespace {

bool are_chances(const float* values, Index count) {
  int bad = 0;
  // A chance that was summed in float32 can come out just above 1.
  for (Index i = 0; values && i < count; ++i) bad |= !((values[i] >= 0) & (values[i] <= 1.001f));
  return !bad;
}

}  // namespace

void check_block(const Block& block) {
  if (block.rows < 0 || block.cols < 1) {
    throw Error(Errc::invalid_argument, "a block needs 0 or more rows, and 1 or more columns");
  }
  const Index entries = block.offsets ? block.offsets[block.rows] : block.rows;
  if (entries > 0 && (!block.values || (block.offsets && !block.columns))) {
    throw Error(Errc::invalid_argument, "a block needs its values, and if sparse their columns");
  }
}

void check_labels(const Labels& labels, Index rows) {
  // The kernels hold class numbers in float32.
  if (labels.n_classes < 2 || labels.n_classes > (1 << 24) || (!labels.classes && rows > 0)) {
    throw Error(Errc::invalid_argument, "labels need class numbers, and 2 to 2^24 classes");
  }
  const auto n_classes = static_cast<std::int32_t>(labels.n_classes);
  int bad = 0;
  for (Index i = 0; i < rows; ++i) {
    bad |= (labels.classes[i] < 0) | (labels.classes[i] >= n_classes);
  }
  if (bad) throw Error(Errc::bad_label, "a class number is out of range");
  for (Index i = 0; labels.weights && i < rows; ++i) {
    bad |= !((labels.weights[i] >= 0) & (labels.weights[i] <= std::numeric_limits<float>::max()));
  }
  if (bad) throw Error(Errc::bad_label, "weights must be finite and not negative");
  if (!are_chances(labels.soft, rows * labels.n_classes)) {
    throw Error(Errc::bad_label, "soft targets must be in [0, 1]");
  }
}

void check_models(const Models& models, Index n_classes) {
  if (models.count < 1 || !models.weights || !models.bias) {
    throw Error(Errc::invalid_argument, "give at least one model, with weights and biases");
  }
  for (Index m = 0; models.noise && m < models.count; ++m) {
    if (!(models.noise[m] >= 0 && models.noise[m] <= 1)) {
      throw Error(Errc::invalid_argument, "noise must be in [0, 1]");
    }
  }
  if (!are_chances(models.noise_matrix, n_classes * n_classes)) {
    throw Error(Errc::invalid_argument, "a noise matrix's entries must be in [0, 1]");
  }
}

Scratch::Scratch(Index rows, Index stride, Index n_classes) : pointers_(rows) {
  const Index floats = (2 * stride + n_classes + 3) * rows + 2 * n_classes * kFitPadding + stride;
  memory_ = Buffer(floats * Index{sizeof(float)});
  work_.rows = rows;
  work_.by_row = memory_.at<float>();
  work_.by_column = work_.by_row + rows * stride;
  work_.targets = work_.by_column + rows * stride;
  work_.row_facts = work_.targets + rows * n_classes;
  work_.per_class = work_.row_facts + 3 * rows;
  work_.per_column = work_.per_class + 2 * n_classes * kFitPadding;
  work_.pointers = pointers_.data();
}

std::vector<PanelStore> PanelStore::cut(const Models& models, Index features, Index n_classes,
                                        bool dense, int threads) {
  constexpr Index kMostColumns = 128;
  constexpr Index kLeastColumns = 16;
  const Index heads = scores_per_model(n_classes);
  const Index columns = models.count * heads;
  const Index busy = std::clamp<Index>(columns / kLeastColumns, 1, std::max(threads, 1));
  const Index parts =
      std::min(models.count, round_up((columns + kMostColumns - 1) / kMostColumns, busy));
  // A product along the features ends in a sum across a vector, which short rows do not repay.
  // A product along the columns wastes the lanes that they leave empty.
  const Index padded = round_up(columns, HALFSPACES_KERNELS(fit_kernels).width);
  const bool by_column =
      dense && columns < 2 * kLeastColumns && features * padded >= columns * (6 * columns + 40);
  std::vector<PanelStore> stores;
  for (Index part = 0; part < parts; ++part) {
    const Index first = part * models.count / parts;
    Panel shape{};
    shape.features = features;
    shape.heads = heads;
    shape.models = (part + 1) * models.count / parts - first;
    shape.columns = shape.models * heads;
    shape.stride = round_up(shape.columns, HALFSPACES_KERNELS(fit_kernels).width);
    shape.by_column = by_column;
    shape.feature_step = by_column ? 1 : shape.stride;
    shape.column_step = by_column ? round_up(features, kFitPadding) : 1;
    shape.size = by_column ? shape.columns * shape.column_step : features * shape.stride;
    stores.push_back(PanelStore(models, first, shape));
  }
  return stores;
}

PanelStore::PanelStore(const Models& models, Index first, Panel shape)
    : first_(first),
      weights_(shape.size * Index{sizeof(float)}),
      bias_(models.bias + first * shape.heads, models.bias + first * shape.heads + shape.columns),
      noise_(shape.models, 0),
      held_out_(shape.models, -1),
      panel_(shape) {
  if (models.noise) std::copy_n(models.noise + first, shape.models, noise_.begin());
  if (models.held_out) std::copy_n(models.held_out + first, shape.models, held_out_.begin());
  panel_.weights = weights_.at<float>();
  panel_.bias = bias_.data();
  panel_.noise = noise_.data();
  panel_.held_out = held_out_.data();
  panel_.noise_matrix = models.noise_matrix;
  for (Index j = 0; j < shape.features; ++j) {
    const float* from = models.weights + (j * models.count + first) * shape.heads;
    float* to = panel_.weights + j * shape.feature_step;
    for (Index c = 0; c < shape.columns; ++c) to[c * shape.column_step] = from[c];
  }
}

void PanelStore::write(const float* values, const double* factor, Index count, float* out) const {
  std::vector<float> factors(panel_.columns, 1);
  for (Index c = 0; factor && c < panel_.columns; ++c) {
    factors[c] = static_cast<float>(factor[c / panel_.heads]);
  }
  for (Index j = 0; j < panel_.features; ++j) {
    const float* from = values + j * panel_.feature_step;
    float* to = out + (j * count + first_) * panel_.heads;
    for (Index c = 0; c < panel_.columns; ++c) to[c] = from[c * panel_.column_step] * factors[c];
  }
}

}  // namespace halfspaces
