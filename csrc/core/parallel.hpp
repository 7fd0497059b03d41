// Threads that live for one call, so that nothing is left running at a fork.
#pragma once

#include <functional>

#include "halfspaces/execution.hpp"
#include "halfspaces/matrix.hpp"

namespace halfspaces {

// Runs task(i, worker) for i in [0, count), where worker < worker_count(count, how) numbers the
// thread. Keep a task to a few milliseconds: the calling thread polls between its own. If tasks
// throw, the exception of the lowest i is rethrown.
void parallel_for(Index count, const Execution& how, const std::function<void(Index, int)>& task);

int worker_count(Index count, const Execution& how);

}  // namespace halfspaces
