#include <algorithm>
#include <cmath>
#include <cstdlib>
#include <optional>
#include <string>

#include "halfspaces/error.hpp"
#include "halfspaces/execution.hpp"
#include "selftest/probes.hpp"

namespace halfspaces {
namespace {

Isa highest_allowed() {
  const Isa best = available_isas().back();
  const char* wanted = std::getenv("HALFSPACES_ISA");
  if (wanted == nullptr || *wanted == '\0') return best;
  for (Isa isa : {Isa::baseline, Isa::avx2, Isa::avx512}) {
    if (std::string(wanted) == isa_name(isa)) return std::min(isa, best);
  }
  throw Error(Errc::invalid_argument, "HALFSPACES_ISA is '" + std::string(wanted) +
                                          "'; use baseline, avx2 or avx512, or unset it");
}

// The set that this thread is running a probe on.
thread_local std::optional<Isa> on_trial;

std::vector<double> run_on(Isa isa, const Probe& probe) {
  struct Trial {
    explicit Trial(Isa tried) { on_trial = tried; }
    ~Trial() { on_trial.reset(); }
  } const trial(isa);
  return probe.run();
}

bool agrees_with_baseline(Isa isa, const Probe& probe) {
  // Far above float32 rounding, and far below the effect of a wrong or missing term.
  const auto close = [](double a, double b) {
    return std::fabs(a - b) <= 1e-4 * (1 + std::fabs(a));
  };
  const std::vector<double> expected = run_on(Isa::baseline, probe);
  try {
    const std::vector<double> got = run_on(isa, probe);
    return std::equal(expected.begin(), expected.end(), got.begin(), got.end(), close);
  } catch (const Error&) {
    return false;
  }
}

const IsaChoice& choice() {
  static const IsaChoice made = choose_isa(highest_allowed(), kernel_probes());
  return made;
}

}  // namespace

IsaChoice choose_isa(Isa highest, const std::vector<Probe>& probes) {
  std::string faults;
  Isa isa = highest;
  for (; isa != Isa::baseline; isa = Isa(int(isa) - 1)) {
    const auto failed = std::find_if_not(probes.begin(), probes.end(), [&](const Probe& probe) {
      return agrees_with_baseline(isa, probe);
    });
    if (failed == probes.end()) break;
    faults += std::string("the ") + isa_name(isa) + " " + failed->name +
              " kernels disagree with the baseline ones on this processor; ";
  }
  return {isa, faults.empty() ? "" : faults + "using " + isa_name(isa) + " instead"};
}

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

Isa active_isa() { return on_trial ? *on_trial : choice().isa; }

const std::string& isa_warning() { return choice().warning; }

}  // namespace halfspaces
