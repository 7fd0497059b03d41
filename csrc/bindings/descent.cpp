// Solvers on a block of rows: the audit's ridge, and for the benchmarks and tests the fit's
// descent.
#include "fit/train/descent.hpp"

#include "bindings/fit_state.hpp"
#include "core/rows.hpp"
#include "fit/train/tied_ridge.hpp"

namespace halfspaces::bindings {
namespace {

// A view of float32 rows. Sparse ones need `offsets` to outlive it.
Block block_of(const py::handle& x, std::vector<Index>& offsets) {
  if (py::isinstance<py::array_t<float, py::array::c_style>>(x)) {
    const Matrix rows = matrix_of(x.cast<py::array>());
    return {rows.rows, rows.cols, static_cast<const float*>(rows.data)};
  }
  const CsrMatrix rows = csr_of(x);
  check_csr(rows, {});
  if (rows.dtype != Dtype::f32 || rows.index_dtype != Dtype::i32) {
    refuse("X must be float32 and int32");
  }
  offsets = copied_from<Index>(x.attr("indptr"));
  return {rows.rows, rows.cols, static_cast<const float*>(rows.values),
          static_cast<const std::int32_t*>(rows.indices), offsets.data()};
}

// `start` is (features, models, scores). The other names are those of LadderOptions, Models and
// Rotation. Returns the weights and the biases.
py::tuple descend_alone(const py::handle& x, const Array<std::int32_t>& classes,
                        const Array<Index>& order, const Array<float>& start,
                        const py::kwargs& given) {
  std::vector<Index> offsets;
  const Block block = block_of(x, offsets);
  const auto floats = [&](const char* name) {
    return given.contains(name) ? copied_from<float>(given[name]) : std::vector<float>();
  };
  const std::vector<float> noise = floats("noise");
  const Index d = block.cols;
  const Index count = start.shape(1);
  const Index heads = start.shape(2);
  fitting::Rotation rotation;
  rotation.scales = floats("scales");
  rotation.basis = fitting::Dense(fitting::size_of(rotation.scales), d);
  rotation.basis.values = floats("basis");
  rotation.complete = rotation.basis.rows == d;
  if (d < 1 || classes.size() != block.rows || start.shape(0) != d || heads == 2 || heads < 1 ||
      fitting::size_of(noise) != count ||
      fitting::size_of(rotation.basis.values) != rotation.basis.rows * d) {
    refuse("the arguments of the descent do not match");
  }
  std::vector<float> weights(d * count * heads);
  std::vector<float> bias(count * heads);
  LadderOptions options;
  options.features = d;
  options.n_classes = std::max<Index>(heads, 2);
  options.start = {count, start.data(), bias.data(), noise.data()};
  options.sigma = copied_from<double>(given["sigma"]);
  options.step = copied_from<double>(given["step"]);
  options.batch = given["batch"].cast<Index>();
  options.free_bias = given["free_bias"].cast<bool>();
  options.dense = !block.offsets;
  std::optional<fitting::PreconditionerStore> preconditioner;
  if (rotation) options.preconditioner = preconditioner.emplace(rotation).view();
  Ladder ladder(options);
  const Labels labels{options.n_classes, classes.data()};
  const Selection visits{order.data(), order.size()};
  const Pace pace{1, given["last_pace"].cast<double>()};
  without_gil([&] { ladder.update(block, labels, visits, pace, signal_poll()); });
  ladder.read(weights.data(), bias.data());
  return py::make_tuple(moved_to_array(weights), moved_to_array(bias));
}

// The arguments are those of fit_tied_ridge, and the result is the values of its Weights.
py::array_t<float> tied_ridge(const py::handle& x, const Array<std::int32_t>& classes,
                              Index n_classes, const Array<std::int32_t>& folds,
                              py::handle held_out, py::handle slope_means,
                              py::handle slope_variances, py::handle variances) {
  std::vector<Index> offsets;
  const Block block = block_of(x, offsets);
  const fitting::TiedPrior prior{copied_from<double>(slope_means),
                                 copied_from<double>(slope_variances),
                                 copied_from<double>(variances)};
  const Index terms = fitting::size_of(prior.slope_means);
  if (classes.size() != block.rows || folds.size() != block.rows || n_classes < 2 ||
      fitting::size_of(prior.slope_variances) != terms ||
      terms * scores_per_model(n_classes) + fitting::size_of(prior.variances) != block.cols) {
    refuse("the arguments of the ridge do not match");
  }
  const Labels labels{n_classes, classes.data(), nullptr, nullptr, folds.data()};
  const std::vector<std::int32_t> ignored = copied_from<std::int32_t>(held_out);
  fitting::Weights found = without_gil(
      [&] { return fit_tied_ridge(block, labels, prior, ignored, {1, signal_poll()}); });
  return moved_to_array(found.values);
}

// Of a fit to so many dense standard rows.
Index rows_in_a_step(Index rows, Index features) {
  fitting::Whitener standard;
  standard.squared_norm = static_cast<double>(features);
  return round_up(fitting::rows_in_a_step(standard, rows), kFitPadding);
}

}  // namespace

void register_descent(py::module_& module) {
  module.def("descend", &descend_alone);
  module.def("tied_ridge", &tied_ridge);
  module.def("rows_in_a_step", &rows_in_a_step);
}

}  // namespace halfspaces::bindings
