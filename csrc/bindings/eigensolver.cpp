#include "bindings/eigensolver.hpp"

#include <algorithm>
#include <cstdint>
#include <stdexcept>

#include "bindings/common.hpp"

namespace halfspaces::bindings {
namespace {

// The fit sums its matrices in float32, so a solver in float64 would only take longer.
template <class Int>
Eigensolver ssyevd_at(void* address) {
  using Ssyevd = void (*)(const char*, const char*, Int*, float*, Int*, float*, float*, Int*, Int*,
                          Int*, Int*);
  return [ssyevd = reinterpret_cast<Ssyevd>(address)](Index size, double* matrix, double* values) {
    Int n = static_cast<Int>(size);
    Int floats = 1 + 6 * n + 2 * n * n;
    Int ints = 3 + 5 * n;
    Int status = 0;
    std::vector<float> work(floats);
    std::vector<float> square(matrix, matrix + size * size);
    std::vector<float> found(size);
    std::vector<Int> more(ints);
    ssyevd("V", "L", &n, square.data(), &n, found.data(), work.data(), &floats, more.data(), &ints,
           &status);
    if (status != 0) throw std::runtime_error("LAPACK could not decorrelate the columns of X");
    std::copy(square.begin(), square.end(), matrix);
    std::copy(found.begin(), found.end(), values);
  };
}

// The name that Cython gives to the capsule of ssyevd, with this type of integer.
std::string ssyevd_signature(const std::string& integer) {
  const std::string whole = ", " + integer + " *";
  const std::string real = ", __pyx_t_5scipy_6linalg_13cython_lapack_s *";
  return "void (char *, char *" + whole + real + whole + real + real + whole + whole + whole +
         whole + ")";
}

}  // namespace

Eigensolver lapack_eigensolver() {
  const py::capsule entry =
      py::module_::import("scipy.linalg.cython_lapack").attr("__pyx_capi__")["ssyevd"];
  const std::string signature = entry.name() ? entry.name() : "";
  if (signature == ssyevd_signature("int")) return ssyevd_at<int>(entry.get_pointer());

  // Any other integer has a name, such as blas_int, that need not say how wide it is. Where the low
  // bytes come first, a pointer to a small 64-bit number also points to that number in 32 bits.
  const std::size_t start = std::string("void (char *, char *, ").size();
  if (signature.size() < start || __BYTE_ORDER__ != __ORDER_LITTLE_ENDIAN__) return {};
  const std::string integer = signature.substr(start, signature.find(" *", start) - start);
  if (signature != ssyevd_signature(integer)) return {};
  return ssyevd_at<std::int64_t>(entry.get_pointer());
}

}  // namespace halfspaces::bindings
