// Conversions and the GIL, shared by every area of the module.
#pragma once

#include <pybind11/numpy.h>
#include <pybind11/pybind11.h>

#include <string>
#include <vector>

#include "halfspaces/error.hpp"
#include "halfspaces/execution.hpp"
#include "halfspaces/matrix.hpp"

namespace halfspaces::bindings {

namespace py = pybind11;

template <class T>
using Array = py::array_t<T, py::array::c_style | py::array::forcecast>;

void register_learner(py::module_& module);
void register_rows(py::module_& module);
void register_audit(py::module_& module);
void register_classifier(py::module_& module);
void register_stream(py::module_& module);
void register_descent(py::module_& module);
void register_sampling(py::module_& module);
void register_svm(py::module_& module);
void register_capi(py::module_& module);

[[noreturn]] inline void refuse(const std::string& message) {
  throw Error(Errc::invalid_argument, message);
}

Dtype dtype_of(const py::dtype& dtype);

// Views; the Python object must outlive them.
Matrix matrix_of(const py::array& array);
CsrMatrix csr_of(const py::handle& matrix);

// The data of a contiguous 1-D array with exactly this dtype and length; null for None.
const void* vector_of(const py::handle& array, Dtype dtype, Index length, const char* name);

// Use without_gil(), never pybind11's guards: with those, a daemon thread that comes back while the
// interpreter shuts down aborts the process. Here it sleeps until the process ends.
class ReleasedGil {
 public:
  ReleasedGil();
  ReleasedGil(const ReleasedGil&) = delete;
  ReleasedGil& operator=(const ReleasedGil&) = delete;
  ~ReleasedGil();
};

// For calling Python from inside without_gil(), on the thread that called it.
class RetakenGil {
 public:
  RetakenGil();
  RetakenGil(const RetakenGil&) = delete;
  RetakenGil& operator=(const RetakenGil&) = delete;
  ~RetakenGil();
};

// Returns function(), which must not touch Python objects.
template <class Function>
decltype(auto) without_gil(Function&& function) {
  const ReleasedGil released;
  return function();
}

// A Poll for use inside without_gil(): it runs Python's signal handlers about ten times a second.
Poll signal_poll();

// Drops a reference from any thread, with or without the GIL, even during shutdown.
void drop_reference(py::object& object);

template <class T>
py::array_t<T> to_array(const std::vector<T>& values) {
  return py::array_t<T>(static_cast<py::ssize_t>(values.size()), values.data());
}

}  // namespace halfspaces::bindings
