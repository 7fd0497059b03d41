#include "bindings/common.hpp"

#include <chrono>
#include <string>
#include <thread>

namespace halfspaces::bindings {
namespace {

py::array as_array(const py::handle& object, const char* name) {
  if (!py::isinstance<py::array>(object)) refuse(std::string(name) + " must be a NumPy array");
  return py::reinterpret_borrow<py::array>(object);
}

// Before 3.14, Python ends a thread that asks for the GIL during shutdown by unwinding its stack.
// That calls std::terminate at the first destructor in progress, and would drop references without
// the GIL, so the unwinding stops here for good, as the thread does in later versions.
template <class Ask>
__attribute__((noinline)) void ask_for_gil(Ask ask) {
  struct Stop {
    bool unwinding = true;
    ~Stop() {
      while (unwinding) std::this_thread::sleep_for(std::chrono::hours(1));
    }
  } stop;
  ask();
  stop.unwinding = false;
}

// Kept here because Python's own record of it is gone after shutdown.
thread_local PyThreadState* released_state = nullptr;

void release_gil() { released_state = PyEval_SaveThread(); }

void retake_gil() {
  ask_for_gil([] { PyEval_RestoreThread(released_state); });
}

}  // namespace

ReleasedGil::ReleasedGil() { release_gil(); }
ReleasedGil::~ReleasedGil() { retake_gil(); }
RetakenGil::RetakenGil() { retake_gil(); }
RetakenGil::~RetakenGil() { release_gil(); }

void drop_reference(py::object& object) {
  PyObject* reference = object.release().ptr();
  if (reference == nullptr || !Py_IsInitialized()) return;
  ask_for_gil([&] {
    const PyGILState_STATE before = PyGILState_Ensure();
    Py_DECREF(reference);
    PyGILState_Release(before);
  });
}

Dtype dtype_of(const py::dtype& dtype) {
  const auto size = dtype.itemsize();
  if (dtype.byteorder() == '=' || dtype.byteorder() == '|' || dtype.attr("isnative").cast<bool>()) {
    switch (dtype.kind()) {
      case 'f':
        if (size > 8) break;
        return size == 4 ? Dtype::f32 : size == 8 ? Dtype::f64 : Dtype::f16;
      case 'i':
        return size == 8 ? Dtype::i64 : size == 4 ? Dtype::i32 : size == 2 ? Dtype::i16 : Dtype::i8;
      case 'u':
      case 'b':
        return size == 8 ? Dtype::u64 : size == 4 ? Dtype::u32 : size == 2 ? Dtype::u16 : Dtype::u8;
    }
  }
  refuse("unsupported dtype " + py::str(py::handle(dtype)).cast<std::string>());
}

Matrix matrix_of(const py::array& array) {
  if (array.ndim() != 2) refuse("X must have two dimensions");
  return {array.data(),   dtype_of(array.dtype()), array.shape(0),
          array.shape(1), array.strides(0),        array.strides(1)};
}

CsrMatrix csr_of(const py::handle& matrix) {
  const py::tuple shape = matrix.attr("shape");
  const py::array values = as_array(matrix.attr("data"), "X.data");
  const py::array indices = as_array(matrix.attr("indices"), "X.indices");
  CsrMatrix csr{};
  csr.dtype = dtype_of(values.dtype());
  csr.index_dtype = dtype_of(indices.dtype());
  csr.rows = shape[0].cast<Index>();
  csr.cols = shape[1].cast<Index>();
  csr.capacity = values.size();
  csr.values = vector_of(values, csr.dtype, csr.capacity, "X.data");
  csr.indices = vector_of(indices, csr.index_dtype, csr.capacity, "X.indices");
  csr.indptr = vector_of(matrix.attr("indptr"), csr.index_dtype, csr.rows + 1, "X.indptr");
  return csr;
}

const void* vector_of(const py::handle& object, Dtype dtype, Index length, const char* name) {
  if (object.is_none()) return nullptr;
  const py::array array = as_array(object, name);
  if (array.ndim() != 1 || array.size() != length) {
    refuse(std::string(name) + " has shape " + py::str(array.attr("shape")).cast<std::string>() +
           "; expected (" + std::to_string(length) + ",)");
  }
  if (dtype_of(array.dtype()) != dtype || !(array.flags() & py::array::c_style) ||
      reinterpret_cast<std::uintptr_t>(array.data()) % array.itemsize() != 0) {
    refuse(std::string(name) + " must be contiguous, aligned and of the expected dtype");
  }
  return array.data();
}

Poll signal_poll() {
  using Clock = std::chrono::steady_clock;
  // Taking the GIL can cost 5 ms when another thread holds it, hence the interval.
  return [last = Clock::time_point{}]() mutable {
    const auto now = Clock::now();
    if (last == Clock::time_point{}) last = now;
    if (now - last < std::chrono::milliseconds(100)) return;
    last = now;
    const RetakenGil held;
    if (PyErr_CheckSignals() != 0) throw py::error_already_set();
  };
}

}  // namespace halfspaces::bindings
