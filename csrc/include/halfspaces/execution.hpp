// How a call runs: instruction set, threads and cancellation.
#pragma once

#include <functional>
#include <string>
#include <vector>

namespace halfspaces {

enum class Isa { baseline, avx2, avx512 };

const char* isa_name(Isa isa);

// The instruction sets that both this build and this CPU support, lowest first.
std::vector<Isa> available_isas();

// The best available set, capped by the environment variable HALFSPACES_ISA, whose kernels agree
// with the baseline's on a tiny input. Fixed at first use.
Isa active_isa();

// Says which kernels disagreed and were passed over; empty if none did.
const std::string& isa_warning();

// Called on the calling thread every few milliseconds of a long call. Throw to cancel the call.
using Poll = std::function<void()>;

struct Execution {
  int threads = 1;  // Results never depend on it.
  Poll poll;
};

}  // namespace halfspaces
