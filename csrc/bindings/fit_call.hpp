// The arguments and the result of a fit, between their Python and C++ forms.
#pragma once

#include "bindings/eigensolver.hpp"
#include "bindings/fit_state.hpp"

namespace halfspaces::bindings {

// The values of the array `data.name`, or null if that is None.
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

inline void read_noise(const py::handle& settings, FitOptions& options) {
  options.estimate_noise = settings.attr("estimate_noise").cast<bool>();
  const py::object matrix = settings.attr("noise_matrix");
  if (!matrix.is_none()) options.noise_matrix = copied_from<double>(matrix);
}

// The options of one fit, from a Python `Settings`, the classes' weights, a seed and perhaps a
// progress function.
struct Call {
  Call(const py::handle& settings, const py::handle& factors, std::uint64_t seed,
       py::handle progress = py::none()) {
    const py::object sigma = settings.attr("sigma");
    const py::object whiten = settings.attr("whiten");
    options.sigma = sigma.is_none() ? 0 : sigma.cast<double>();
    options.fit_intercept = settings.attr("fit_intercept").cast<bool>();
    if (!whiten.is_none()) {
      options.decorrelate = whiten.cast<bool>() ? Decorrelate::always : Decorrelate::never;
    }
    options.class_weights = copied_from<double>(factors);
    options.seed = seed;
    options.out_of_fold = settings.attr("audit").cast<bool>();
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

inline py::dict model_as_dict(Model model) {
  DictWriter write;
  write("coef", model.coef);
  write("intercept", model.intercept);
  write("scores", model.out_of_fold);
  write("noise_rate", model.noise.rate);
  write("noise_matrix", model.noise.matrix);
  write("noise_weight", model.noise_weight);
  write("n_rows", model.n_rows);
  write("held_out", model.held_out);
  write("is_constant", model.is_constant);
  write("is_counted", model.is_counted);
  py::list candidates;
  for (const Candidate& each : model.candidates) {
    candidates.append(py::make_tuple(each.sigma, each.loss, each.error, each.share));
  }
  write.dict["candidates"] = candidates;
  py::list codes;
  for (const CostlyCode& code : model.costly_codes) {
    codes.append(py::make_tuple(code.column, code.value));
  }
  write.dict["costly_codes"] = codes;
  return write.dict;
}

}  // namespace halfspaces::bindings
