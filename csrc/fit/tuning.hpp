// Constants that several files of the fit share, each with what goes wrong without it.
#pragma once

namespace halfspaces::fitting {

struct Tuning {
  // Scaling the columns.
  // Rows beyond this many typical lengths or weights are damped, or one would throw a descent.
  double bulk = 4;
  // Times the columns for each row. Without it, whitening lifts directions that are mere noise.
  double shrinkage = 6;
  // Below this it falls as its square, or many rows could not use nearly collinear columns.
  double slight_shrinkage = 0.03;

  // Folds.
  // With fewer rows than this, one fold is too few to judge by, and the widths do not narrow.
  double many_rows = 4000;
  // Equal rows are separate observations if the columns take so few values that rows would coincide
  // by chance: their entropy is at most `by_chance` times -log of the rate of coincidences. So are
  // those of a row with mixed labels that makes up more than `common_row` rows, and 1 / that of
  // all.
  double by_chance = 1.5, common_row = 32;
  // Weights from this mean up can be counts. A table of shares stands for this many rows each.
  double least_count = 4, assumed_count = 1000;
  // Uneven weights are flattened until the judging rows are worth this many, or a few would decide.
  double least_judging_rows = 200;

  // Candidates. Widths are in standard deviations of the score.
  // A narrow loss has false minima, so every descent starts with this width.
  double warm_up_width = 0.5;
  // The wide candidates resist an adversary, and those this many times narrower fit sharp
  // boundaries.
  double width = 1.0 / 3, narrowing = 4;
  // Rows for each parameter above which a descent need not stop short to avoid overfitting.
  double plenty = 50;
  // The discriminant is shrunk by this times the columns for each row, or it would overfit.
  double discriminant_shrinkage = 3;
  // The largest share of a direction's variance that may lie between classes; 1 would divide by 0.
  double most_between = 0.95;
  // A second set of class means weakens the rarest sparse columns so many times more, for text
  // whose rare words say no more than its common ones.
  double rare_shrinkage = 5;

  // A step is pace * sigma^2 / mean squared norm. Many classes and sparse rows learn too slowly at
  // the first of these.
  double pace = 1.3, multiclass_pace = 4, sparse_pace = 8;
  // With plenty of rows, steps grow until a model can travel this far, or narrow ones would stall.
  double least_travel = 4;
  // In widths a pass. Longer steps only add noise.
  double most_travel = 100;

  // The blend; judge.hpp has the priors' formula.
  // They keep the slopes finite on separable rows.
  double steep = 10, steep_power = 4;
  // It keeps a faint signal from being given a slope of 0, and so no ranking.
  double signal = 0.5;
  // It spreads the blend over candidates that the rows cannot tell apart, which steadies it.
  double evenness = 0.3;

  // The rest bound time or memory.
  static constexpr int folds = 3;
  // Columns are located from this many rows at most, and about this many values.
  double pilot_rows = 511, pilot_values = 1 << 18;
  // More columns than this are rotated only if their squared eigenvalues have this mean.
  double always_rotated = 64, correlated = 1.15;
  // Above so many columns, only so many directions are whitened, each from so many rows.
  double full_rank = 1024, low_rank = 128, rows_per_direction = 30;
  // Up to this many values are copied once. Of more, a sample is, with some rows of every class.
  double resident_values = 1 << 24, sample_rows = 20000, rows_per_class = 64;
  // Rows are held dense up to this many columns for each entry.
  double sparse_ratio = 8;
  // Values times classes up to which three folds are worth their time.
  double small_work = 1 << 22;
  // Enough rows for a rough estimate, as of a curvature.
  double few_rows = 128;
  // With this many rows for each parameter, the mean of three folds' copies is the final model.
  double ample = 1000;
  // A single fold holds about `held_out_scores` / classes rows. If that is under `spare_share` of
  // all rows, the final model is the one that was trained without them.
  double held_out_scores = 16000, spare_share = 0.101;
  // A stage visits at least this many rows, in at least so many steps.
  double visits = 8000, least_steps = 300;
  // The steepness from which a minimiser starts. It stops at gains of so many nats, or after so
  // many rounds; that of a blend runs up to so many such legs.
  double start_steepness = 2, tolerance = 0.002, rounds = 24, legs = 12;

  // Rounds of gradients in each stage on a cluster.
  double distributed_rounds = 12;
  // A stream's model is the mean of its iterates over about the last 1 / recency of its rows.
  double recency = 6;
};

inline constexpr Tuning kTuning;

}  // namespace halfspaces::fitting
