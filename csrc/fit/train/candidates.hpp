// The candidates of a fit.
#pragma once

#include <string>

#include "fit/data/weights.hpp"

namespace halfspaces::fitting {

// What a candidate is to the choice among them.
enum class Role {
  ordinary,
  guide,           // It has the wide sigmoid loss, and so assumes nothing about the noise.
  regression,      // It was fitted by L-BFGS.
  previous_model,  // A stream's model so far.
};

struct CandidateFacts {
  std::string loss;
  double sigma;  // NaN if the width is to be read from the spread of the scores.
  double slope;  // It turns the scores into the log-odds that they were trained on; 0 if none.
  Role role = Role::ordinary;
};

// Candidates that were trained together.
struct CandidateGroup {
  std::vector<CandidateFacts> members;
  Weights models;  // Every candidate's first copy, then every candidate's second, and so on.

  Index size() const { return size_of(members); }

  Weights copies_of(Index member) const {
    Indices copies;
    for (Index m = member; m < models.count; m += size()) copies.push_back(m);
    return models.picked(copies);
  }
};

}  // namespace halfspaces::fitting
