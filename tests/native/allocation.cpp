#include "allocation.hpp"

#include <atomic>
#include <cstddef>
#include <new>

namespace halfspaces::tests {
namespace {

std::atomic<Index> allocations_made{0};
std::atomic<Index> doomed_allocation{FailingAllocation::kNone};

// Relaxed, so that counting does not order the threads and hide a race from ThreadSanitizer.
bool fails() {
  return allocations_made.fetch_add(1, std::memory_order_relaxed) ==
         doomed_allocation.load(std::memory_order_relaxed);
}

}  // namespace

FailingAllocation::FailingAllocation(Index failing) {
  allocations_made = 0;
  doomed_allocation = failing;
}
FailingAllocation::~FailingAllocation() { doomed_allocation = kNone; }
Index FailingAllocation::count() const { return allocations_made; }

}  // namespace halfspaces::tests

// _Znwm is operator new(std::size_t).
extern "C" {
void* __real__Znwm(std::size_t size);
void* __real_calloc(std::size_t count, std::size_t size);

void* __wrap__Znwm(std::size_t size) {
  if (halfspaces::tests::fails()) throw std::bad_alloc();
  return __real__Znwm(size);
}

void* __wrap_calloc(std::size_t count, std::size_t size) {
  return halfspaces::tests::fails() ? nullptr : __real_calloc(count, size);
}
}
