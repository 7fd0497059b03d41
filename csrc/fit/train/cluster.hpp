// What stands in for SGD where the rows are on a cluster.
//
// SGD goes astray in a part of the rows that holds one class. A sum of gradients does not care how
// the rows are spread, so each round takes the exact gradient of every model, and quasi-Newton
// steps make up for there being few rounds.
//
// SGD follows the gradient flow for a limited time T, which keeps it from overfitting. A penalty
// stands in for that: over w = v / |v|, a model minimises
//   mean loss((w, b) / sigma) + |(w, b) - start|^2 / (2 T).
#pragma once

#include <functional>

#include "fit/train/training.hpp"

namespace halfspaces::fitting {

// After each round, `count_visits` is told what part of the stage's visits it stands for.
void descend_on_cluster(Training& training, const Stage& stage, Weights& models,
                        const std::function<void(Index)>& count_visits);

}  // namespace halfspaces::fitting
