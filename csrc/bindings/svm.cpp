#include "bindings/common.hpp"
#include "core/rows.hpp"
#include "svm/coordinate_descent.hpp"

namespace halfspaces::bindings {
namespace {

// Returns the multipliers, the bias, the passes made and whether the tolerance was met.
py::tuple descend_svm_dual(py::handle signed_rows, py::handle signs, py::handle costs,
                           py::handle start, double bias, bool fit_intercept, double tolerance,
                           double passes) {
  const auto run = [&](const auto& rows) {
    const auto per_row = [&](py::handle array, const char* name) {
      if (array.is_none()) refuse(std::string(name) + " must be a NumPy array");
      return static_cast<const double*>(vector_of(array, Dtype::f64, rows.rows, name));
    };
    const svm::DualProblem problem{per_row(signs, "signs"), per_row(costs, "costs"), fit_intercept};
    py::array_t<double> multipliers(rows.rows, per_row(start, "start"));
    double* moved = multipliers.mutable_data();
    const svm::Outcome outcome = without_gil([&] {
      return svm::descend(rows, problem, {tolerance, passes}, moved, bias, signal_poll());
    });
    return py::tuple(py::make_tuple(multipliers, outcome.bias, outcome.passes, outcome.converged));
  };

  if (py::isinstance<py::array>(signed_rows)) {
    const auto contiguous = signed_rows.cast<Array<double>>();
    return run(matrix_of(contiguous));
  }
  const CsrMatrix rows = csr_of(signed_rows);
  if (rows.dtype != Dtype::f64) refuse("sparse rows must be float64");
  without_gil([&] { check_csr(rows, signal_poll()); });
  return run(rows);
}

}  // namespace

void register_svm(py::module_& module) {
  module.def("descend_svm_dual", descend_svm_dual, py::arg("signed_rows"), py::arg("signs"),
             py::arg("costs"), py::kw_only(), py::arg("start"), py::arg("bias"),
             py::arg("fit_intercept"), py::arg("tolerance"), py::arg("passes"));
}

}  // namespace halfspaces::bindings
