// The fit of a stream. Python holds its model as a `StreamModel`, which never changes.
#include "fit/stream.hpp"

#include "bindings/fit_call.hpp"
#include "fit/proximal.hpp"

namespace halfspaces::bindings {
namespace {

using fitting::StreamModel;

// The names are those in saved files. The model's shared parts are constant, so `whitener` and
// `fitted` stand in for them.
template <class Visit>
void stream_members(Visit& visit, StreamModel& model, fitting::Whitener& whitener,
                    fitting::Weights& fitted) {
  members(visit, whitener, model.rule);
  members(visit, model.losses);
  visit("numbers", model.numbers);
  visit("sigma", model.sigma);
  visit("norms", model.norms);
  members(visit, "current", model.current);
  members(visit, "mean", model.mean);
  members(visit, "fitted", fitted);
  visit("lead", model.lead);
  visit("lead_variance", model.lead_variance);
}

py::dict stream_state(StreamModel model) {
  fitting::Whitener whitener = *model.whitener;
  fitting::Weights fitted = *model.fitted;
  DictWriter write;
  stream_members(write, model, whitener, fitted);
  return write.dict;
}

StreamModel restored_stream(const py::dict& state) {
  StreamModel model;
  const auto whitener = std::make_shared<fitting::Whitener>();
  const auto fitted = std::make_shared<fitting::Weights>();
  DictReader read{state};
  stream_members(read, model, *whitener, *fitted);
  model.whitener = whitener;
  model.fitted = fitted;
  model.check();
  whitener->index_columns();
  return model;
}

bool have_equal_states(const StreamModel& left, const StreamModel& right) {
  const py::object equal = py::module_::import("numpy").attr("array_equal");
  const py::dict others = stream_state(right);
  const py::dict own = stream_state(left);
  if (own.size() != others.size()) return false;
  for (const auto& [name, value] : own) {
    if (!equal(value, others[name]).cast<bool>()) return false;
  }
  return true;
}

// From a `StreamModel`, a Python `Linear` or None.
fitting::Linear earlier_models(py::handle earlier, Index n_columns) {
  if (earlier.is_none()) return {};
  fitting::Linear models;
  if (py::isinstance<StreamModel>(earlier)) {
    models = earlier.cast<const StreamModel&>().copies();
  } else {
    models.columns = copied_from<Index>(earlier.attr("columns"));
    models.coef = copied_from<double>(earlier.attr("coef"));
    models.intercept = copied_from<double>(earlier.attr("intercept"));
    models.heads = earlier.attr("intercept").cast<py::array>().shape(1);
  }
  bool fits = models.coef.size() == models.columns.size() * models.intercept.size();
  for (Index j : models.columns) fits &= j >= 0 && j < n_columns;
  if (!fits) refuse("the earlier model does not match X");
  return models;
}

py::tuple renew_stream(py::handle data, py::handle settings, py::handle factors, std::uint64_t seed,
                       py::handle earlier) {
  const LabelledView view(data);
  const Call call(settings, factors, seed);
  fitting::check_options(call.options, view.targets.n_classes, false);
  const fitting::Linear before = earlier_models(earlier, view.X.cols());
  auto found = without_gil([&] {
    fitting::LocalRows rows({view.X, view.targets, call.options.class_weights}, call.how);
    return fitting::renew(rows, before, call.options, call.how);
  });
  return py::make_tuple(model_as_dict(std::move(found.first)), std::move(found.second));
}

// The rows of a Python `Batch`, which it keeps alive.
class BatchView {
 public:
  BatchView(py::handle batch, Index n_classes)
      : given_(batch.attr("X")),
        X_(LabelledView::features_of(given_)),
        codes_(batch.attr("codes").cast<Array<std::int32_t>>()),
        weights_(batch.attr("weights").cast<Array<double>>()) {
    if (codes_.size() != X_.rows() || weights_.size() != X_.rows()) {
      refuse("each row needs a class and a weight");
    }
    targets_.n_classes = n_classes;
    targets_.classes = codes_.data();
    targets_.weights = weights_.data();
  }

  fitting::Table table() const { return {X_, targets_, {}}; }

 private:
  const py::object given_;
  const fitting::Features X_;
  const Array<std::int32_t> codes_;
  const Array<double> weights_;
  FitTargets targets_;
};

// The weights of the rows are relative to the stream's. `judging` may be None.
StreamModel advanced_stream(const StreamModel& model, py::handle batch, py::handle judging,
                            py::handle settings, double n_rows, std::uint64_t seed) {
  const Index n_classes = fitting::size_of(model.numbers);
  const BatchView rows(batch, n_classes);
  std::optional<BatchView> judged;
  if (!judging.is_none()) judged.emplace(judging, n_classes);
  FitOptions options;
  options.fit_intercept = settings.attr("fit_intercept").cast<bool>();
  options.seed = seed;
  const Execution how{settings.attr("threads").cast<int>(), signal_poll()};
  return without_gil([&] {
    const auto table = judged ? std::optional(judged->table()) : std::nullopt;
    return model.advanced(rows.table(), table, n_rows, options, how);
  });
}

// The column that serves as the intercept, and its value, or None.
py::object constant_of_stream(const StreamModel& model) {
  const fitting::Whitener& by = *model.whitener;
  if (by.constant_place < 0) return py::none();
  return py::make_tuple(by.column(by.constant_place), by.centre[by.constant_place]);
}

// The columns in use, their coefficients and the intercepts.
py::tuple stream_linear(const StreamModel& model) {
  fitting::Linear linear = without_gil([&] { return model.model(); });
  return py::make_tuple(moved_to_array(linear.columns), moved_to_array(linear.coef),
                        moved_to_array(linear.intercept));
}

py::array_t<Index> stream_classes(const StreamModel& model) {
  fitting::Indices known;
  for (Index k = 0; k < fitting::size_of(model.numbers); ++k) {
    if (model.numbers[k] >= 0) known.push_back(k);
  }
  return to_array(known);
}

py::array_t<double> ranges_of_columns(const py::array& X) {
  const fitting::Features rows(matrix_of(X));
  return to_array(without_gil([&] { return fitting::column_ranges(rows); }));
}

py::array_t<Index> rows_outside(const py::array& X, py::handle bounds) {
  const fitting::Features rows(matrix_of(X));
  const fitting::Vector limits = copied_from<double>(bounds);
  return to_array(without_gil([&] { return fitting::count_outside(rows, limits); }));
}

py::array_t<double> keys_of_rows(std::uint64_t first, Index count) {
  fitting::Vector keys = fitting::sampling_keys(first, count);
  return moved_to_array(keys);
}

// From Python's `ScoredRows` and `Precision`.
py::tuple step_without_old_rows(py::handle scored, py::handle prior) {
  const py::object X = scored.attr("X");
  const fitting::ScoredRows rows{
      LabelledView::features_of(X), copied_from<double>(scored.attr("centre")),
      copied_from<double>(scored.attr("weights")), copied_from<double>(scored.attr("scores")),
      copied_from<double>(scored.attr("likelihoods"))};
  const fitting::Precision precision{copied_from<double>(prior.attr("root")),
                                     copied_from<double>(prior.attr("scales")),
                                     prior.attr("stiffness").cast<double>()};
  const Poll poll = signal_poll();
  fitting::ProximalStep step = without_gil([&] { return proximal_step(rows, precision, poll); });
  return py::make_tuple(moved_to_array(step.change), step.stretch);
}

}  // namespace

void register_stream(py::module_& module) {
  py::class_<StreamModel>(module, "StreamModel", py::module_local())
      .def(py::init(&restored_stream))
      .def("state", &stream_state)
      .def("__eq__", &have_equal_states, py::is_operator())
      .def("advanced", &advanced_stream)
      .def("linear", &stream_linear)
      .def_property_readonly("classes", &stream_classes)
      .def_property_readonly("n_columns",
                             [](const StreamModel& model) { return model.whitener->n_columns; })
      .def_property_readonly("constant", &constant_of_stream)
      .def_property_readonly("is_sparse",
                             [](const StreamModel& model) { return model.whitener->is_sparse; })
      .def_property_readonly("n_weights",
                             [](const StreamModel& model) { return model.mean.values.size(); });
  module.def("renew", &renew_stream);
  module.def("column_ranges", &ranges_of_columns);
  module.def("count_outside", &rows_outside);
  module.def("sampling_keys", &keys_of_rows);
  module.def("proximal_step", &step_without_old_rows);
}

}  // namespace halfspaces::bindings
