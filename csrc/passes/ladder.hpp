// The classifier's descent: Algorithm 1 in batches, for many widths, losses and folds in one pass.
//
// It differs from Learner in what a fit needs and a bare stream does not: every model has its own
// loss and fold, and in place of an average of iterates the step falls linearly to zero, which
// does the same job in half the memory.
#pragma once

#include "passes/panels.hpp"

namespace halfspaces {

struct LadderOptions {
  Index features = 0, n_classes = 2;
  Models start;  // Of norm 1. Its noise matrix must outlive the ladder.
  std::vector<double> sigma, step;
  Index batch = kFitPadding;  // Rounded up to a multiple of kFitPadding.
  bool free_bias = true;
  bool dense = false;  // A promise of dense rows only, which can make the descent faster.
  Preconditioner preconditioner;  // For dense rows; it must outlive the ladder.
  int threads = 1;
};

// The step's factor at the first row of an update and after its last; in between it is linear. A
// factor above 1 counts as 1.
struct Pace {
  double first, last;
};

class Ladder {
 public:
  explicit Ladder(const LadderOptions& options);

  // A cancelled update leaves the models part of the way.
  void update(const Block& block, const Labels& labels, const Selection& rows, Pace pace,
              const Poll& poll);

  // Shaped as the start.
  void read(float* weights, float* bias) const;

  const LadderOptions& options() const { return options_; }

 private:
  LadderOptions options_;
  std::vector<PanelStore> stores_;
  std::vector<Scratch> scratch_;
  std::vector<Buffer> preconditioned_;
  std::vector<double> scale_, squared_norm_, peak_;
};

}  // namespace halfspaces
