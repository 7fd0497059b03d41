// Makes one allocation fail. The linker sends the program's calls of new and calloc through here.
#pragma once

#include "halfspaces/matrix.hpp"

namespace halfspaces::tests {

// While it lives, the allocations of all threads are counted, and number `failing` fails.
class FailingAllocation {
 public:
  static constexpr Index kNone = -1;

  explicit FailingAllocation(Index failing);
  FailingAllocation(const FailingAllocation&) = delete;
  ~FailingAllocation();

  Index count() const;
};

}  // namespace halfspaces::tests
