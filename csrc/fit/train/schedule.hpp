// The candidates that descend on the sphere: their steps, and how many rows they visit.
#pragma once

#include "fit/train/candidates.hpp"
#include "fit/train/trainer.hpp"

namespace halfspaces::fitting {

// A step is this times sigma^2 over the mean squared norm of a row.
constexpr double kPace = 1.3;
// In widths a pass. Longer steps only add noise.
constexpr double kMostTravel = 100;

struct DescentPlan {
  float noise_rate;      // It picks the loss, from kLogistic to kSigmoid.
  double width;          // In standard deviations of the score.
  const Weights* start;  // Of norm 1, with a model for each copy.
  Role role = Role::ordinary;
};

enum class Rounds { first_only, second_only, both };

class Schedule {
 public:
  // `unit` is the standard deviation of the scores of weights of norm 1.
  Schedule(Training& training, double unit);

  // For the progress report: which rounds will follow the warm-up.
  void expect(Rounds rounds);

  // With the classes weighted equally, or a wide loss would give up a small one.
  CandidateGroup warm_up(const DescentPlan& plan);
  CandidateGroup first_round(const std::vector<DescentPlan>& plans);
  CandidateGroup second_round(const std::vector<DescentPlan>& plans, const Noise& noise);

  // The widths of the sigmoid loss that suit the rows of the first round, and all rows.
  double first_width() const { return sigmoid_width(first_visits_); }
  double final_width() const { return sigmoid_width(training_.census.rows); }
  // The width at which models of norm 1 are as steep as these; at most 1.
  double width_of(const Weights& calibrated) const;
  bool leaves_rows_unread() const { return first_visits_ < training_.census.rows; }

  const double unit;

 private:
  double sigmoid_width(double n_rows) const;
  double step_of(const DescentPlan& plan, Index visits, double thoroughness) const;
  CandidateGroup train(const std::vector<DescentPlan>& plans, Stage stage, double thoroughness);
  double early_thoroughness() const;

  Training& training_;
  Trainer trainer_;
  Index warm_up_visits_, first_visits_, second_visits_;
  std::uint64_t n_stages_ = 0;
};

}  // namespace halfspaces::fitting
