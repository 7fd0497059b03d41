#include "fit/whiten/rounding.hpp"

#include <cmath>

namespace halfspaces::fitting {
namespace {

// A column may be rounding error if it is this much smaller than 1, and than the largest column.
constexpr double kRoundingSize = 1e-4;
// In standard deviations of a chi-square: high enough that no column passes by chance.
constexpr double kSignificance = 8;
// In the column's sizes. Entries are clipped to this, or one of them could pass the test alone.
constexpr double kLargestTerm = 4;

// Whether the classes' means of some quantity differ by far more than chance would make them.
bool classes_differ(const double* sums, double squares, const Vector& counts) {
  double n = 0;
  double total = 0;
  double between = 0;
  for (Index k = 0; k < size_of(counts); ++k) {
    n += counts[k];
    total += sums[k];
    between += sums[k] * sums[k] / std::max(counts[k], 1.0);
  }
  const double chi_square = n * (between - total * total / n) / (squares - total * total / n);
  const double freedom = size_of(counts) - 1.0;
  return chi_square > freedom + kSignificance * std::sqrt(2 * freedom);
}

}  // namespace

void ignore_rounding_errors(const Sample& sample, const Indices& columns, const Vector& sizes,
                            Vector& factors) {
  const double tiny = kRoundingSize * std::min(1.0, *std::max_element(sizes.begin(), sizes.end()));
  Indices suspects;
  for (Index k = 0; k < size_of(sizes); ++k) {
    if (sizes[k] > 0 && sizes[k] < tiny) suspects.push_back(k);
  }
  if (suspects.empty()) return;
  const Index n = sample.size();
  const Index classes = sample.labels.n_classes;
  std::vector<std::int32_t> places(sample.table.X.cols(), -1);
  for (Index s = 0; s < size_of(suspects); ++s) {
    places[columns.empty() ? suspects[s] : columns[suspects[s]]] = static_cast<std::int32_t>(s);
  }
  Vector sums(size_of(suspects) * classes);
  Vector squares(suspects.size());
  Vector nonzeros(squares);
  Vector counts(classes);
  const auto add = [&](Index i, Index j, double value) {
    if (places[j] < 0) return;
    const double z = std::clamp(value / sizes[suspects[places[j]]], -kLargestTerm, kLargestTerm);
    sums[places[j] * classes + sample.labels.classes[i]] += z;
    squares[places[j]] += z * z;
    ++nonzeros[places[j]];
  };
  sample.table.X.each_entry(selection_of(sample.rows), add,
                            [&](Index i) { ++counts[sample.labels.classes[i]]; });
  for (Index s = 0; s < size_of(suspects); ++s) {
    if (nonzeros[s] < n && !classes_differ(&sums[s * classes], squares[s], counts)) {
      factors[suspects[s]] = 0;
    }
  }
}

}  // namespace halfspaces::fitting
