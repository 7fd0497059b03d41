#include "property.hpp"
#include "selftest/probes.hpp"

namespace halfspaces::tests {
namespace {

PROPERTY(sound_kernels_pass_their_check, 2) {
  const std::vector<Isa> isas = available_isas();
  const Isa highest = isas[sizeof(T) == 4 ? isas.size() - 1 : random.integer(0, isas.size() - 1)];
  const IsaChoice choice = choose_isa(highest, kernel_probes());
  CHECK(choice.isa == highest && choice.warning.empty());
}

PROPERTY(faulty_kernels_are_passed_over_with_a_warning, 24) {
  const std::vector<Isa> isas = available_isas();
  const std::vector<Probe> probes = kernel_probes();
  const Probe& sound = probes[random.integer(0, probes.size() - 1)];
  const Index fault = random.integer(0, 3);
  const auto faulty = [&] {
    std::vector<double> results = sound.run();
    if (active_isa() != isas.back() || isas.size() == 1) return results;
    double& one = results[random.integer(0, results.size() - 1)];
    if (fault == 0) one += 0.001 * (1 + std::fabs(one));
    if (fault == 1) one = NAN;
    if (fault == 2) results.pop_back();
    if (fault == 3) throw Error(Errc::not_finite, "a kernel saw NaN where there is none");
    return results;
  };
  const Isa before = active_isa();
  const IsaChoice choice = choose_isa(isas.back(), {{sound.name, faulty}});
  CHECK(active_isa() == before);
  if (isas.size() == 1) return CHECK(choice.isa == Isa::baseline && choice.warning.empty());
  CHECK(choice.isa == isas[isas.size() - 2]);
  CHECK(choice.warning.find(isa_name(isas.back())) != std::string::npos);
  CHECK(choice.warning.find(sound.name) != std::string::npos);
}

}  // namespace
}  // namespace halfspaces::tests
