// The candidates of a fit so far, with their scores on the rows that judge them.
#pragma once

#include "fit/blend/judge.hpp"
#include "fit/train/candidates.hpp"
#include "fit/train/training.hpp"

namespace halfspaces::fitting {

// An entry of a judging row that lies beyond its column's limit, and so was missing in training.
struct FarEntry {
  Index row;    // Among the judging rows.
  Index place;  // In the whitener.
  double value;
};

// A model is judged as it will predict, which is on entries as they are.
enum class FarEntries { as_they_are, missing };

class CandidatePool {
 public:
  explicit CandidatePool(Training& training, FarEntries judged = FarEntries::as_they_are);

  void add(CandidateGroup group);
  const CandidateGroup& last() const { return groups_.back(); }
  // The number of the last candidate with this role.
  std::optional<Index> latest(Role role) const;
  const Judge& judge() const { return judge_; }
  const std::vector<FarEntry>& far_entries() const { return far_entries_; }

  // The blend as one model for each copy.
  Weights blended(const Blend& blend) const { return combined(blend, false); }
  // The blend as one model. That is a mean of the copies, unless it fails to live up to them.
  Weights final_model(const Blend& blend) const;
  std::vector<Candidate> describe(const Blend& blend) const;

 private:
  Weights combined(const Blend& blend, bool as_one) const;
  std::vector<bool> rightly_labelled(const Weights& model) const;  // For each judging row.
  // Row-major (candidates, heads, judging rows), each from the copy that did not see the row.
  std::vector<float> held_out_scores(const CandidateGroup& group) const;

  // `scores` is (models, heads, judging rows), and these models gave those of rows [first, end).
  void add_far_entries(const Weights& models, Index first, Index end, float* scores) const;

  Training& training_;
  const FarEntries judged_;
  Indices positions_;  // In the sample, of the judging rows of one fold after another.
  std::vector<FarEntry> far_entries_;
  Judge judge_;
  std::vector<CandidateGroup> groups_;
};

}  // namespace halfspaces::fitting
