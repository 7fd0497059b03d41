// Each name here starts with "threads", which is how the ThreadSanitizer run selects them.
#include <atomic>
#include <future>

#include "halfspaces/score.hpp"
#include "inputs.hpp"

namespace halfspaces::tests {
namespace {

template <class Body>
void in_four_threads(Body body) {
  std::vector<std::future<void>> results;
  for (int i = 0; i < 4; ++i) results.push_back(std::async(std::launch::async, body, i));
  for (auto& result : results) result.get();
}

PROPERTY(threads_with_their_own_learners_agree, 10) {
  const Task<T> task(random);
  std::vector<Learner> learners;
  for (int i = 0; i < 5; ++i) learners.emplace_back(task.options);
  in_four_threads([&](int i) {
    Random own(i);
    task.feed(own, learners[i], 0, task.n);
  });
  task.feed(random, learners[4], 0, task.n);
  for (int i = 0; i < 4; ++i) CHECK(identical(learners[i], learners[4]));
}

PROPERTY(threads_sharing_a_learner_take_turns_or_are_refused, 6) {
  const Task<T> task(random, Rows::dense, 40, 9);
  Learner shared(task.options);
  Learner alone(task.options);
  std::atomic<int> accepted{0};
  in_four_threads([&](int i) {
    Random own(i);
    for (int attempt = 0; attempt < 25; ++attempt) {
      accepted += !throws(Errc::busy, [&] { task.feed(own, shared, 0, task.n); });
      throws(Errc::busy, [&] { shared.state(); });
    }
  });
  for (int i = 0; i < accepted; ++i) task.feed(random, alone, 0, task.n);
  CHECK(accepted > 0 && identical(shared, alone));
}

PROPERTY(threads_score_the_same_bits_and_report_the_first_bad_row, 4) {
  const Index d = random.integer(60, 70);
  const Index n = 14000;  // Four blocks.
  auto x = random.reals<float>(n * d, -1, 1);
  const auto weights = random.reals<T>(d, -1, 1);
  const auto scores = [&](const Execution& how) {
    std::vector<T> out(n);
    score<T>(row_major(x.data(), n, d), {weights.data(), nullptr, 1}, out.data(), how);
    return out;
  };
  CHECK(scores({1, {}}) == scores({3, [] {}}));
  const Index row = random.integer(0, n / 2);
  x[row * d] = x.back() = not_finite_value<float>(random);
  CHECK(throws(Errc::not_finite, [&] { scores({4, {}}); }, "row " + std::to_string(row) + ","));
}

}  // namespace
}  // namespace halfspaces::tests
