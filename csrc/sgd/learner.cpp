#include "halfspaces/learner.hpp"

#include "sgd/engine.hpp"

namespace halfspaces {
namespace {

// Refusing, where a lock would wait, cannot deadlock in a signal handler or after a fork.
class Exclusive {
 public:
  explicit Exclusive(Learner::Engine& engine) : engine_(engine) {
    if (engine_.busy.exchange(true, std::memory_order_acquire)) {
      throw Error(Errc::busy,
                  "the learner is in use by another thread; give each thread its own learner, or "
                  "share one under a lock");
    }
  }
  Exclusive(const Exclusive&) = delete;
  Exclusive& operator=(const Exclusive&) = delete;
  ~Exclusive() { engine_.busy.store(false, std::memory_order_release); }
  Learner::Engine* operator->() const { return &engine_; }

 private:
  Learner::Engine& engine_;
};

}  // namespace

Learner::Learner(const LearnerOptions& options) {
  check_options(options);
  if (options.dtype == Dtype::f32) {
    engine_ = std::make_unique<TypedEngine<float>>(options);
  } else {
    engine_ = std::make_unique<TypedEngine<double>>(options);
  }
}

Learner::Learner(Learner&&) noexcept = default;
Learner& Learner::operator=(Learner&&) noexcept = default;
Learner::~Learner() = default;

void Learner::update(const Matrix& rows, const Targets& targets, const Poll& poll) {
  Exclusive(*engine_)->update(rows, targets, poll);
}

void Learner::update(const CsrMatrix& rows, const Targets& targets, const Poll& poll) {
  Exclusive(*engine_)->update(rows, targets, poll);
}

void Learner::update(RowSource& source, Index n_rows, const Poll& poll) {
  Exclusive(*engine_)->update(source, n_rows, poll);
}

void Learner::restart_average() { Exclusive(*engine_)->restart_average(); }
const LearnerOptions& Learner::options() const { return engine_->options; }
Index Learner::n_seen() const { return Exclusive(*engine_)->n_seen; }
Halfspaces Learner::current() const { return Exclusive(*engine_)->current(); }
Halfspaces Learner::averaged() const { return Exclusive(*engine_)->averaged(); }
Halfspaces Learner::kept() const { return Exclusive(*engine_)->kept; }
LearnerState Learner::state() const { return Exclusive(*engine_)->state(); }
LearnerState Learner::state_without_rows() const {
  return Exclusive(*engine_)->state_without_rows();
}
void Learner::restore(const LearnerState& state) { Exclusive(*engine_)->restore(state); }

}  // namespace halfspaces
