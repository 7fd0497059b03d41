#include "fit/data/sample.hpp"

#include <numeric>

namespace halfspaces::fitting {

LabelStore::LabelStore(const Table& table, const Indices& rows, const Weighting& weighting)
    : classes(rows.size()), folds(rows.size(), -1), weights(rows.size()) {
  const Indices& numbers = weighting.numbers;
  n_classes = *std::max_element(numbers.begin(), numbers.end()) + 1;
  soft.resize(table.targets.soft ? size() * n_classes : 0);
  for (Index i = 0; i < size(); ++i) {
    classes[i] = static_cast<std::int32_t>(numbers[table.targets.classes[rows[i]]]);
    weights[i] = weighting.of(table, rows[i]);
    for (Index k = 0; table.targets.soft && k < size_of(numbers); ++k) {
      if (numbers[k] < 0) continue;
      soft[i * n_classes + numbers[k]] = table.targets.soft[rows[i] * size_of(numbers) + k];
    }
  }
  damped = weights;
}

LabelStore LabelStore::picked(const Indices& rows) const {
  LabelStore some;
  some.n_classes = n_classes;
  for (Index i : rows) {
    some.classes.push_back(classes[i]);
    some.folds.push_back(folds[i]);
    some.weights.push_back(weights[i]);
    some.damped.push_back(damped[i]);
    for (Index k = 0; !soft.empty() && k < n_classes; ++k) {
      some.soft.push_back(soft[i * n_classes + k]);
    }
  }
  return some;
}

Labels LabelStore::view(const std::vector<float>& row_weights) const {
  return {n_classes, classes.data(), soft.empty() ? nullptr : soft.data(), row_weights.data(),
          folds.data()};
}

Sample::Sample(Table chosen, const Census& census, std::uint64_t seed, const Execution& how)
    : table(std::move(chosen)),
      rows(table.rows()),
      labels(table, rows, census.weighting),
      keys(table.X.hashes(selection_of(rows), census.is_sparse(), how)),
      distinct_keys(rows.size()),
      is_whole(size() == census.rows) {
  for (std::uint64_t& key : keys) key = mix(key, seed);
  firsts = first_occurrences(keys);
  Indices copies(size());
  for (Index i = 0; i < size(); ++i) {
    const Index earlier = copies[firsts[i]]++;
    distinct_keys[i] = earlier ? mix(keys[i], earlier) : keys[i];
  }
  // Folds follow the order of the keys, so this order comes from another hash.
  Keys places(distinct_keys);
  for (std::uint64_t& place : places) place = mix(place, 0);
  shuffled = order_of(places);
  if (is_whole) return;
  Vector totals(census.n_classes());
  for (Index i = 0; i < size(); ++i) totals[labels.classes[i]] += labels.weights[i];
  for (Index i = 0; i < size(); ++i) {
    const Index k = labels.classes[i];
    labels.weights[i] *= static_cast<float>(census.shares[k] * size() / totals[k]);
    labels.damped[i] = labels.weights[i];
  }
}

Indices Sample::some(double count) const {
  Indices positions(shuffled.begin(), shuffled.begin() + std::min(size(), Index(count)));
  if (size_of(positions) == size()) {
    std::iota(positions.begin(), positions.end(), 0);
  } else {
    std::sort(positions.begin(), positions.end());
  }
  return positions;
}

Indices Sample::rows_at(const Indices& positions) const {
  Indices numbers(positions);
  for (Index& number : numbers) number = rows[number];
  return numbers;
}

}  // namespace halfspaces::fitting
