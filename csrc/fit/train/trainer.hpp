// Runs the descents of a fit, on the sample or on all rows, and reports their progress.
#pragma once

#include "fit/train/training.hpp"

namespace halfspaces::fitting {

class Trainer {
 public:
  explicit Trainer(Training& training) : training_(training), table_(training.rows.at_hand()) {}

  // Progress is reported as a share of so many visits to rows.
  void plan(double visits) { planned_visits_ = visits; }

  void descend(const Stage& stage, Weights& models);

 private:
  void descend_in_sample(const Stage& stage, Weights& models);
  void descend_through_table(const Stage& stage, Weights& models);
  void count_visits(Index visits);

  Training& training_;
  const Table* table_;  // Null if the rows are on a cluster.
  double planned_visits_ = 1;
  double visits_ = 0;
};

}  // namespace halfspaces::fitting
