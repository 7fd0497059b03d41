#include "bindings/eigensolver.hpp"

#include <cstdint>
#include <stdexcept>

#include "bindings/common.hpp"

namespace halfspaces::bindings {
namespace {

template <class Int>
Eigensolver dsyevd_at(void* address) {
  using Dsyevd = void (*)(const char*, const char*, Int*, double*, Int*, double*, double*, Int*,
                          Int*, Int*, Int*);
  return [dsyevd = reinterpret_cast<Dsyevd>(address)](Index size, double* matrix, double* values) {
    Int n = static_cast<Int>(size);
    Int doubles = 1 + 6 * n + 2 * n * n;
    Int ints = 3 + 5 * n;
    Int status = 0;
    std::vector<double> work(doubles);
    std::vector<Int> more(ints);
    dsyevd("V", "L", &n, matrix, &n, values, work.data(), &doubles, more.data(), &ints, &status);
    if (status != 0) throw std::runtime_error("LAPACK could not decorrelate the columns of X");
  };
}

// The name that Cython gives to the capsule of dsyevd, with this type of integer.
std::string dsyevd_signature(const std::string& integer) {
  const std::string whole = ", " + integer + " *";
  const std::string real = ", __pyx_t_5scipy_6linalg_13cython_lapack_d *";
  return "void (char *, char *" + whole + real + whole + real + real + whole + whole + whole +
         whole + ")";
}

}  // namespace

Eigensolver lapack_eigensolver() {
  const py::capsule entry =
      py::module_::import("scipy.linalg.cython_lapack").attr("__pyx_capi__")["dsyevd"];
  const std::string signature = entry.name() ? entry.name() : "";
  if (signature == dsyevd_signature("int")) return dsyevd_at<int>(entry.get_pointer());

  // Any other integer has a name, such as blas_int, that need not say how wide it is. Where the low
  // bytes come first, a pointer to a small 64-bit number also points to that number in 32 bits.
  const std::size_t start = std::string("void (char *, char *, ").size();
  if (signature.size() < start || __BYTE_ORDER__ != __ORDER_LITTLE_ENDIAN__) return {};
  const std::string integer = signature.substr(start, signature.find(" *", start) - start);
  if (signature != dsyevd_signature(integer)) return {};
  return dsyevd_at<std::int64_t>(entry.get_pointer());
}

}  // namespace halfspaces::bindings
