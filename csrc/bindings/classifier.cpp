// The classifier's fit: of arrays, of rows that Python serves, and of streams.
#include "bindings/eigensolver.hpp"
#include "bindings/fit_state.hpp"
#include "fit/proximal.hpp"

namespace halfspaces::bindings {
namespace {

template <class T>
const T* per_row(const py::handle& data, const char* name, Index size) {
  const py::object given = data.attr(name);
  if (given.is_none()) return nullptr;
  if (!py::isinstance<py::array_t<T, py::array::c_style>>(given) ||
      given.cast<py::array>().size() != size) {
    refuse(std::string(name) + " has the wrong type, layout or size");
  }
  return static_cast<const T*>(given.cast<py::array>().data());
}

// A view of a Python `Labelled`, which must outlive it.
struct LabelledView {
  explicit LabelledView(const py::handle& data) : X(features_of(data.attr("X"))) {
    targets.n_classes = data.attr("n_classes").cast<Index>();
    targets.classes = per_row<std::int32_t>(data, "codes", X.rows());
    targets.weights = per_row<double>(data, "weights", X.rows());
    targets.groups = per_row<std::uint64_t>(data, "groups", X.rows());
    targets.soft = per_row<float>(data, "soft", X.rows() * targets.n_classes);
  }

  static fitting::Features features_of(const py::object& x) {
    return py::isinstance<py::array>(x) ? fitting::Features(matrix_of(x))
                                        : fitting::Features(csr_of(x));
  }

  fitting::Features X;
  FitTargets targets;
};

void read_noise(const py::handle& settings, FitOptions& options) {
  options.estimate_noise = settings.attr("estimate_noise").cast<bool>();
  const py::object matrix = settings.attr("noise_matrix");
  if (!matrix.is_none()) options.noise_matrix = copied_from<double>(matrix);
}

// From a Python `Settings`, with the classes' weights, a seed and perhaps a progress function.
struct Call {
  Call(const py::handle& settings, const py::handle& factors, std::uint64_t seed,
       py::handle progress = py::none()) {
    const py::object sigma = settings.attr("sigma"), whiten = settings.attr("whiten");
    options.sigma = sigma.is_none() ? 0 : sigma.cast<double>();
    options.fit_intercept = settings.attr("fit_intercept").cast<bool>();
    if (!whiten.is_none())
      options.decorrelate = whiten.cast<bool>() ? Decorrelate::always : Decorrelate::never;
    options.class_weights = copied_from<double>(factors);
    options.seed = seed, options.out_of_fold = settings.attr("audit").cast<bool>();
    read_noise(settings, options);
    options.eigensolver = lapack_eigensolver();
    how = {settings.attr("threads").cast<int>(), signal_poll()};
    if (progress.is_none()) return;
    options.progress = [progress](double share) {
      const RetakenGil held;
      progress(share);
    };
  }

  FitOptions options;
  Execution how;
};

py::dict model_as_dict(Model model) {
  DictWriter write;
  write("coef", model.coef), write("intercept", model.intercept),
      write("scores", model.out_of_fold);
  write("noise_rate", model.noise.rate), write("noise_matrix", model.noise.matrix);
  write("noise_weight", model.noise_weight), write("n_rows", model.n_rows);
  write("held_out", model.held_out), write("is_constant", model.is_constant);
  write("is_counted", model.is_counted);
  py::list candidates;
  for (const Candidate& each : model.candidates) {
    candidates.append(py::make_tuple(each.sigma, each.loss, each.error, each.share));
  }
  write.dict["candidates"] = candidates;
  py::list codes;
  for (const CostlyCode& code : model.costly_codes)
    codes.append(py::make_tuple(code.column, code.value));
  write.dict["costly_codes"] = codes;
  return write.dict;
}

py::dict fit_labelled(py::handle data, py::handle settings, py::handle factors, std::uint64_t seed,
                      py::handle progress) {
  const LabelledView view(data);
  const Call call(settings, factors, seed, progress);
  return model_as_dict(
      without_gil([&] { return fitting::fit(view.X, view.targets, call.options, call.how); }));
}

// Rows that a Python object serves, with the methods `sample` and `total`.
class ServedRows : public fitting::Rows {
 public:
  ServedRows(py::handle server, const fitting::Vector& class_weights)
      : server_(server),
        class_weights_(class_weights),
        columns_(server.attr("n_features").cast<Index>()),
        largest_(server.attr("largest_weight").cast<double>()) {}

  Index columns() const override { return columns_; }
  double largest_weight() const override { return largest_; }

  fitting::Table sample(const fitting::Vector& shares, std::uint64_t seed) override {
    const RetakenGil held;
    sample_ = server_.attr("sample")(to_array(shares), seed);
    const LabelledView view(sample_);
    return {view.X, view.targets, class_weights_};
  }

  fitting::Vector total(const fitting::Request& given) override {
    fitting::Request request = given;
    fitting::Reader reader = request.reader ? *request.reader : fitting::Reader{};
    // Dense rows are read without the rotation, which need not travel.
    if (!reader.whitener.is_sparse) reader.whitener.rotation = {};
    const RetakenGil held;
    DictWriter write;
    int kind = request.kind;
    bool damped = request.long_rows == fitting::LongRows::damped;
    write("kind", kind);
    write("folds", request.folds);
    write("damped", damped);
    members(write, reader), members(write, "models", request.models),
        members(write, request.losses);
    return copied_from<double>(server_.attr("total")(write.dict));
  }

 private:
  py::handle server_;
  const fitting::Vector& class_weights_;
  Index columns_;
  double largest_;
  py::object sample_;
};

py::dict fit_served(py::handle server, py::handle settings, py::handle factors, std::uint64_t seed,
                    py::handle progress) {
  const Call call(settings, factors, seed, progress);
  fitting::check_options(call.options, fitting::size_of(call.options.class_weights), false);
  ServedRows rows(server, call.options.class_weights);
  return model_as_dict(without_gil([&] { return fitting::fit(rows, call.options, call.how); }));
}

py::array_t<double> answer_request(const py::dict& given, py::handle data, py::handle factors) {
  DictReader read{given};
  fitting::Request request;
  const auto reader = std::make_shared<fitting::Reader>();
  int kind;
  bool damped;
  read("kind", kind);
  read("folds", request.folds);
  read("damped", damped);
  request.long_rows = damped ? fitting::LongRows::damped : fitting::LongRows::as_they_are;
  members(read, *reader), members(read, "models", request.models), members(read, request.losses);
  request.kind = static_cast<fitting::Request::Kind>(kind), request.reader = reader;
  const LabelledView view(data);
  const fitting::Vector weights = copied_from<double>(factors);
  fitting::Vector sums = without_gil([&] {
    reader->whitener.index_columns();
    return answer(request, {view.X, view.targets, weights}, {});
  });
  return moved_to_array(sums);
}

py::array_t<Index> sample_rows(py::handle data, py::handle factors, py::handle shares,
                               std::uint64_t seed) {
  const LabelledView view(data);
  const fitting::Vector weights = copied_from<double>(factors),
                        wanted = copied_from<double>(shares);
  if (fitting::size_of(wanted) != view.targets.n_classes) refuse("each class needs a share");
  fitting::Indices rows = without_gil(
      [&] { return fitting::Table(view.X, view.targets, weights).sample(wanted, seed).rows(); });
  return moved_to_array(rows);
}

py::dict online_as_dict(fitting::Online& online) {
  DictWriter write;
  members(write, online);
  return write.dict;
}

fitting::Online online_of(const py::dict& state) {
  DictReader read{state};
  fitting::Online online;
  members(read, online);
  online.check();
  return online;
}

py::tuple linear_as_tuple(fitting::Linear linear) {
  return py::make_tuple(moved_to_array(linear.columns), moved_to_array(linear.coef),
                        moved_to_array(linear.intercept));
}

// `earlier` is a Python `Linear`, or None.
py::tuple renew_stream(py::handle data, py::handle settings, py::handle factors, std::uint64_t seed,
                       py::handle earlier) {
  const LabelledView view(data);
  const Call call(settings, factors, seed);
  fitting::check_options(call.options, view.targets.n_classes, false);
  fitting::Linear before;
  if (!earlier.is_none()) {
    before = {copied_from<Index>(earlier.attr("columns")),
              copied_from<double>(earlier.attr("coef")),
              copied_from<double>(earlier.attr("intercept")),
              earlier.attr("intercept").cast<py::array>().shape(1)};
    bool fits = before.coef.size() == before.columns.size() * before.intercept.size();
    for (Index j : before.columns) fits &= j >= 0 && j < view.X.cols();
    if (!fits) refuse("the earlier model does not match X");
  }
  auto found = without_gil([&] {
    fitting::LocalRows rows({view.X, view.targets, call.options.class_weights}, call.how);
    return fitting::renew(rows, before, call.options, call.how);
  });
  return py::make_tuple(model_as_dict(std::move(found.first)), online_as_dict(found.second));
}

py::tuple advance_stream(const py::dict& state, py::handle data, py::handle settings, double n_rows,
                         std::uint64_t seed) {
  fitting::Online online = online_of(state);
  const LabelledView view(data);
  const Call call(settings, py::tuple(), seed);
  fitting::Linear model = without_gil([&] {
    online.whitener.index_columns();
    online.advance({view.X, view.targets, {}}, n_rows, call.options, call.how);
    return online.model();
  });
  return py::make_tuple(online_as_dict(online), linear_as_tuple(std::move(model)));
}

py::tuple stream_copies(const py::dict& state) {
  const fitting::Online online = online_of(state);
  return linear_as_tuple(online.copies());
}

py::tuple stream_model(const py::dict& state) { return linear_as_tuple(online_of(state).model()); }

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

// The slope and offsets of the calibrated and of the noisy blend, the latter's noise, and its
// weight.
py::tuple calibrate_scores(py::handle data, py::handle settings) {
  const LabelledView view(data);
  FitOptions options;
  read_noise(settings, options);
  fitting::Calibration found = without_gil(
      [&] { return fitting::calibrate(view.X, view.targets, options, {1, signal_poll()}); });
  fitting::Blend& noisy = found.noisy.preferred;
  std::vector<float> noise = fitting::dense_matrix(noisy.noise, view.targets.n_classes);
  const auto line = [](fitting::Blend& blend) {
    return py::make_tuple(blend.slopes[0], moved_to_array(blend.offsets));
  };
  return py::make_tuple(line(found.calibrated), line(noisy), moved_to_array(noise),
                        found.noisy.weight());
}

void check_stated(py::handle matrix, Index n_classes) {
  fitting::check_noise_matrix(copied_from<double>(matrix), n_classes);
}

py::array_t<double> with_stated(py::handle estimate, py::handle stated, Index n_classes) {
  fitting::Vector matrix = copied_from<double>(estimate);
  const fitting::Vector entries = copied_from<double>(stated);
  if (fitting::size_of(matrix) != n_classes * n_classes || entries.size() != matrix.size()) {
    refuse("the noise matrices do not match the classes");
  }
  matrix = fitting::with_stated_entries(std::move(matrix), entries, n_classes);
  return moved_to_array(matrix);
}

}  // namespace

void register_classifier(py::module_& module) {
  module.def("fit", &fit_labelled);
  module.def("fit_served", &fit_served);
  module.def("answer", &answer_request);
  module.def("sample_rows", &sample_rows);
  module.def("renew", &renew_stream);
  module.def("advance", &advance_stream);
  module.def("stream_copies", &stream_copies);
  module.def("stream_model", &stream_model);
  module.def("proximal_step", &step_without_old_rows);
  module.def("calibrate", &calibrate_scores);
  module.def("check_noise_matrix", &check_stated);
  module.def("with_stated_entries", &with_stated);
}

}  // namespace halfspaces::bindings
