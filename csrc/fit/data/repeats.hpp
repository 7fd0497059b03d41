// Rows that are not independent: copies of a row, and the caller's groups.
//
// Rows that have to share a fold form a unit. Units are given by the position, for each row, of the
// first row of its unit.
#pragma once

#include "fit/data/sample.hpp"

namespace halfspaces::fitting {

struct Repeats {
  Indices units;
  double effective_size;    // Of all rows, allowing for their copies.
  bool by_chance = false;   // Equal rows are separate observations.
  bool is_counted = false;  // The rows are a table of counts.
};

// Identical rows are mostly one observation that was entered several times, and a model that has
// seen one must not be judged on another. But where rows take few values, as a category does,
// repeats are separate observations, and a model that has seen none of them has no chance.
Repeats read_repeats(const Sample& sample, const Census& census);

// Makes each group a unit, and joins those that share a unit of `copies`.
Indices join_groups(const Keys& groups, const Indices& copies);

// How many rows are worth one independent row, going by how often labels agree within units.
double design_effect(const Indices& units, const LabelStore& labels);

}  // namespace halfspaces::fitting
