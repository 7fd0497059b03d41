#include <pybind11/stl.h>

#include <string>

#include "bindings/common.hpp"

namespace halfspaces::bindings {
namespace {

void register_errors(py::module_& module) {
  // Never released: the translator can run as long as the interpreter does.
  static const py::handle unsorted =
      py::exception<Error>(module, "UnsortedError", PyExc_ValueError).release();
  py::register_local_exception_translator([](std::exception_ptr thrown) {
    try {
      std::rethrow_exception(thrown);
    } catch (const Error& error) {
      PyErr_SetString(error.code() == Errc::busy       ? PyExc_RuntimeError
                      : error.code() == Errc::unsorted ? unsorted.ptr()
                                                       : PyExc_ValueError,
                      error.what());
    }
  });
}

void register_config(py::module_& module) {
  module.attr("isa") = isa_name(active_isa());
  module.attr("isa_warning") = isa_warning();
  std::vector<std::string> names;
  for (Isa isa : available_isas()) names.emplace_back(isa_name(isa));
  module.attr("available_isas") = names;
#if defined(__clang__)
  module.attr("compiler") = "Clang " __clang_version__;
#else
  module.attr("compiler") = "GCC " __VERSION__;
#endif
}

}  // namespace

// No binding relies on the GIL: a Learner refuses overlapping calls, and all else that outlives a
// call is immutable or belongs to one thread.
PYBIND11_MODULE(_core, module, py::mod_gil_not_used()) {
  register_errors(module);
  register_config(module);
  register_learner(module);
  register_rows(module);
  register_audit(module);
  register_classifier(module);
  register_stream(module);
  register_descent(module);
  register_sampling(module);
  register_svm(module);
  register_capi(module);
}

}  // namespace halfspaces::bindings
