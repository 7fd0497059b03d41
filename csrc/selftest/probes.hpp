// Tiny calls that between them run every kernel table, for comparing instruction sets.
#pragma once

#include <functional>
#include <string>
#include <vector>

#include "halfspaces/execution.hpp"

namespace halfspaces {

struct Probe {
  const char* name;
  // Uses one thread. The results must depend on the instruction set through rounding alone.
  std::function<std::vector<double>()> run;
};

std::vector<Probe> kernel_probes();

struct IsaChoice {
  Isa isa;
  std::string warning;  // Empty unless a higher set was passed over.
};

// The highest available set, up to `highest`, on which every probe agrees with the baseline.
IsaChoice choose_isa(Isa highest, const std::vector<Probe>& probes);

}  // namespace halfspaces
