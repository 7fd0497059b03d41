// The candidates of a fit so far, with their scores on the rows that judge them.
#pragma once

#include "fit/blend/judge.hpp"
#include "fit/train/candidates.hpp"

namespace halfspaces::fitting {

class Pool {
 public:
  explicit Pool(Training& training);

  void add(Family family);
  const Family& last() const { return families_.back(); }
  const Judge& judge() const { return judge_; }

  // The blend as one model for each copy.
  Weights blended(const Blend& blend) const;
  // The blend as one model: the copy that saw all rows, or else the mean of the copies.
  Weights final_model(const Blend& blend) const;
  std::vector<Candidate> describe(const Blend& blend) const;

  // What a logistic model gains over the blend, in nats, if it is also given the normal scores of
  // the most skewed columns. The effect of such a column often levels off, as it would under noise.
  double gain_of_a_curve(const Blend& blend) const;

 private:
  // Model `to[copy]` of the result holds that copy's blend times `share`; -1 leaves the copy out.
  Weights combined(const Blend& blend, const Indices& to, double share) const;

  Training& training_;
  std::vector<Indices> folds_;  // The positions in the sample of each fold's judging rows.
  Indices positions_;           // The same, joined.
  Judge judge_;
  std::vector<Family> families_;
};

}  // namespace halfspaces::fitting
