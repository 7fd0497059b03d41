// The classifier's fit: of arrays, and of rows that Python serves.
#include "bindings/fit_call.hpp"

namespace halfspaces::bindings {
namespace {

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
    // Dense rows are read unrotated, so the rotation need not be sent to the workers.
    if (!reader.whitener.is_sparse) reader.whitener.rotation = {};
    const RetakenGil held;
    DictWriter write;
    int kind = request.kind;
    bool damped = request.long_rows == fitting::LongRows::damped;
    write("kind", kind);
    write("folds", request.folds);
    write("damped", damped);
    members(write, reader);
    members(write, "models", request.models);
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
  members(read, *reader);
  members(read, "models", request.models);
  members(read, request.losses);
  request.kind = static_cast<fitting::Request::Kind>(kind);
  request.reader = reader;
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
  const fitting::Vector weights = copied_from<double>(factors);
  const fitting::Vector wanted = copied_from<double>(shares);
  if (fitting::size_of(wanted) != view.targets.n_classes) refuse("each class needs a share");
  fitting::Indices rows = without_gil(
      [&] { return fitting::Table(view.X, view.targets, weights).sample(wanted, seed).rows(); });
  return moved_to_array(rows);
}

// Returns the slope and offsets of the calibrated blend, the same of the noisy blend, the noise
// matrix of that blend, and how far the labels speak for it.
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
  module.def("calibrate", &calibrate_scores);
  module.def("check_noise_matrix", &check_stated);
  module.def("with_stated_entries", &with_stated);
}

}  // namespace halfspaces::bindings
