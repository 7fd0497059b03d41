#include "core/parallel.hpp"

#include <algorithm>
#include <atomic>
#include <exception>
#include <mutex>
#include <thread>
#include <vector>

namespace halfspaces {

int worker_count(Index count, const Execution& how) {
  return static_cast<int>(std::max<Index>(1, std::min<Index>(how.threads, count)));
}

void parallel_for(Index count, const Execution& how, const std::function<void(Index, int)>& task) {
  std::atomic<Index> next{0};
  std::mutex failure_mutex;
  std::exception_ptr failure;
  Index failed_at = count;

  const auto work = [&](int worker) {
    for (Index i = next++; i < count; i = next++) {
      try {
        if (worker == 0 && i > 0 && how.poll) how.poll();
        task(i, worker);
      } catch (...) {
        next = count;
        const std::lock_guard<std::mutex> lock(failure_mutex);
        if (i < failed_at) {
          failed_at = i;
          failure = std::current_exception();
        }
      }
    }
  };

  const int workers = worker_count(count, how);
  std::vector<std::thread> threads;
  threads.reserve(workers - 1);
  try {
    for (int worker = 1; worker < workers; ++worker) threads.emplace_back(work, worker);
  } catch (const std::exception&) {
    // The system has no more threads, or no memory for one; those running share all the tasks.
  }
  work(0);
  for (std::thread& thread : threads) thread.join();
  if (failure) std::rethrow_exception(failure);
}

}  // namespace halfspaces
