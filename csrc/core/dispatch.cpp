#include <algorithm>
#include <cstdlib>
#include <string>

#include "halfspaces/error.hpp"
#include "halfspaces/execution.hpp"

namespace halfspaces {
namespace {

Isa choose_isa() {
  const Isa best = available_isas().back();
  const char* wanted = std::getenv("HALFSPACES_ISA");
  if (wanted == nullptr || *wanted == '\0') return best;
  for (Isa isa : {Isa::baseline, Isa::avx2, Isa::avx512}) {
    if (std::string(wanted) == isa_name(isa)) return std::min(isa, best);
  }
  throw Error(Errc::invalid_argument, "HALFSPACES_ISA is '" + std::string(wanted) +
                                          "'; use baseline, avx2 or avx512, or unset it");
}

}  // namespace

const char* isa_name(Isa isa) {
  return isa == Isa::avx512 ? "avx512" : isa == Isa::avx2 ? "avx2" : "baseline";
}

std::vector<Isa> available_isas() {
  std::vector<Isa> isas{Isa::baseline};
#if defined(HALFSPACES_HAS_AVX2)
  __builtin_cpu_init();
  if (__builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma")) {
    isas.push_back(Isa::avx2);
#if defined(HALFSPACES_HAS_AVX512)
    if (__builtin_cpu_supports("avx512f") && __builtin_cpu_supports("avx512dq") &&
        __builtin_cpu_supports("avx512vl") && __builtin_cpu_supports("avx512bw")) {
      isas.push_back(Isa::avx512);
    }
#endif
  }
#endif
  return isas;
}

Isa active_isa() {
  static const Isa isa = choose_isa();
  return isa;
}

}  // namespace halfspaces
