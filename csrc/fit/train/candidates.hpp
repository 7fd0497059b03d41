// The candidates of a fit: which there are, and how each is trained.
#pragma once

#include "fit/train/training.hpp"

namespace halfspaces::fitting {

// Candidates that were trained together.
struct Family {
  std::vector<std::string> losses;
  Vector sigma;        // NaN where the width is to be read from the spread of the scores.
  Weights models;      // Every candidate's first copy, then every candidate's second...
  Vector slopes = {};  // They turn each one's scores into the log-odds that it was trained on.
  bool is_regression = false;  // Whether they were fitted by L-BFGS.

  Index size() const { return size_of(losses); }
  // All copies of one candidate.
  Weights member(Index number) const;
};

// Each class's mean against the others'; then a discriminant, or less of the rare columns. Having
// little to fit, these are hard to mislead.
Family class_means(Training& training);

struct Rung {
  float rate;            // As in Losses.
  double width;          // In standard deviations of the score.
  const Weights* start;  // Of norm 1, with a model for each copy.
};

// The candidates that descend on the sphere: their steps, and how many rows they visit.
class Schedule {
 public:
  // `unit` is the standard deviation of the scores of weights of norm 1.
  Schedule(Training& training, double unit);

  // With the classes weighted equally, or a wide loss would give up a small one.
  Family warm_up(Rung rung);
  Family first_round(const std::vector<Rung>& rungs);
  Family second_round(const std::vector<Rung>& rungs, const Noise& noise);

  // The width of the sigmoid loss that suits so many rows.
  double sigmoid_width(double n_rows) const;
  // The width at which models of norm 1 are as steep as these; at most 1.
  double width_of(const Weights& calibrated) const;
  bool leaves_rows_unread() const { return first_visits < training_.census.rows; }

  const double unit;
  Index warm_up_visits, first_visits, second_visits;

 private:
  Family train(const std::vector<Rung>& rungs, Stage stage, bool thorough);

  Training& training_;
  std::uint64_t stages_ = 0;
};

}  // namespace halfspaces::fitting
