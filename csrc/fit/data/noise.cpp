#include "fit/data/noise.hpp"

#include <cmath>
#include <numeric>
#include <sstream>

namespace halfspaces::fitting {
namespace {

// How far from 1 the sum of a stated row may be, as it is when its entries have been rounded.
constexpr double kRowRounding = 2e-3;
// A row is a mixture of others if this little is left of it once they are taken out.
constexpr double kLeastPivot = 1e-6;

template <class... Parts>
[[noreturn]] void refuse_matrix(const Parts&... parts) {
  std::ostringstream message;
  message << "noise_matrix ";
  (message << ... << parts);
  throw Error(Errc::invalid_argument, message.str());
}

struct StatedRow {
  double total = 0;  // Of the stated entries.
  Index open = 0;    // How many are NaN.

  StatedRow(const double* row, Index n_classes) {
    for (Index j = 0; j < n_classes; ++j) {
      open += std::isnan(row[j]);
      total += std::isnan(row[j]) ? 0 : row[j];
    }
  }
  double left() const { return std::max(1 - total, 0.0); }
  bool is_determined() const { return open < 2 || left() < kLeastPivot; }
};

Vector start_matrix(const Vector& stated, Index n_classes) {
  const std::vector<float> uniform = dense_matrix({kStartRate, {}}, n_classes);
  return with_stated_entries({uniform.begin(), uniform.end()}, stated, n_classes);
}

// Gram and Schmidt's method, on the rows that have no entry left to estimate.
void check_rank(const Vector& stated, Index n_classes) {
  const Vector matrix = start_matrix(stated, n_classes);
  std::vector<Vector> basis;
  for (Index i = 0; i < n_classes; ++i) {
    if (!StatedRow(&stated[i * n_classes], n_classes).is_determined()) continue;
    Vector row(&matrix[i * n_classes], &matrix[i * n_classes] + n_classes);
    for (const Vector& unit : basis) {
      const double along = std::inner_product(row.begin(), row.end(), unit.begin(), 0.0);
      for (Index j = 0; along != 0 && j < n_classes; ++j) row[j] -= along * unit[j];
    }
    const double length = std::sqrt(std::inner_product(row.begin(), row.end(), row.begin(), 0.0));
    if (length < kLeastPivot) {
      refuse_matrix("is singular: row ", i, " is a combination of the rows before it, ",
                    "so the labels cannot tell that class from those");
    }
    for (double& entry : row) entry /= length;
    basis.push_back(std::move(row));
  }
  for (Index j = 0; j < n_classes; ++j) {
    double total = 0;
    for (Index i = 0; i < n_classes; ++i) total += matrix[i * n_classes + j];
    if (total < kLeastPivot) {
      refuse_matrix("is singular: column ", j, " is 0, so no row could get that label");
    }
  }
}

}  // namespace

void check_noise_matrix(const Vector& stated, Index n_classes) {
  if (stated.empty()) return;
  if (size_of(stated) != n_classes * n_classes) {
    refuse_matrix("has ", stated.size(), " entries; it needs a row and a column for each of ",
                  n_classes, " classes");
  }
  for (Index i = 0; i < n_classes; ++i) {
    const double* entries = &stated[i * n_classes];
    for (Index j = 0; j < n_classes; ++j) {
      if (entries[j] < 0 || entries[j] > 1) {
        refuse_matrix("has ", entries[j], " at [", i, ", ", j,
                      "]; an entry is a chance from 0 to 1, or NaN to have it estimated");
      }
    }
    const StatedRow row(entries, n_classes);
    if (row.total > 1 + kRowRounding || (row.open == 0 && row.total < 1 - kRowRounding)) {
      refuse_matrix("has the sum ", row.total, " in row ", i, "; entry [i, j] is the chance that ",
                    "class i is labelled j, so each row must sum to 1");
    }
  }
  check_rank(stated, n_classes);
}

NoiseBelief read_belief(const FitOptions& options, const Weighting& weighting,
                        bool labels_are_right) {
  const Vector& stated = options.noise_matrix;
  const auto is_open = [](double entry) { return std::isnan(entry); };
  NoiseBelief belief{NoiseBelief::stated, {}, {}};
  if (std::all_of(stated.begin(), stated.end(), is_open)) {
    const bool estimates = options.estimate_noise || !stated.empty();
    if (estimates) return {NoiseBelief::estimated, {}, {}};
    if (!labels_are_right) belief.kind = NoiseBelief::cautious;
    return belief;
  }
  // Weighting the labels scales the matrix's columns.
  const Index classes = size_of(weighting.numbers);
  const Vector start = start_matrix(stated, classes);
  bool is_identity = true;
  for (Index i = 0; i < classes; ++i) {
    if (weighting.numbers[i] < 0) continue;
    const bool is_determined = StatedRow(&stated[i * classes], classes).is_determined();
    Vector row;
    for (Index j = 0; j < classes; ++j) {
      if (weighting.numbers[j] < 0) continue;
      const Index at = i * classes + j;
      row.push_back(start[at] * weighting.factors[j] + (i == j) * 1e-30);
      const bool is_free = is_open(stated[at]) && !is_determined;
      belief.counts.push_back(is_free * ((i == j) * kRightLabels + kWrongLabels));
      is_identity &= i == j || start[at] == 0;
    }
    const double total = std::accumulate(row.begin(), row.end(), 0.0);
    for (double entry : row) belief.noise.matrix.push_back(static_cast<float>(entry / total));
  }
  return is_identity ? NoiseBelief{NoiseBelief::stated, {}, {}} : belief;
}

Vector with_stated_entries(Vector estimate, const Vector& stated, Index n_classes) {
  for (Index first = 0; first < size_of(stated); first += n_classes) {
    const double left = StatedRow(&stated[first], n_classes).left();
    double open = 0;
    for (Index at = first; at < first + n_classes; ++at) {
      estimate[at] += 1e-30;  // Open entries that are all 0 share equally.
      if (std::isnan(stated[at])) open += estimate[at];
    }
    for (Index at = first; at < first + n_classes; ++at) {
      estimate[at] = std::isnan(stated[at]) ? left * estimate[at] / open : stated[at];
    }
  }
  return estimate;
}

Noise in_callers_terms(const Noise& noise, const Weighting& weighting, const Vector& stated) {
  if (noise.matrix.empty() && stated.empty()) return noise;
  const Indices& numbers = weighting.numbers;
  const Index classes = size_of(numbers);
  const Index present = *std::max_element(numbers.begin(), numbers.end()) + 1;
  const std::vector<float> weighted = dense_matrix(noise, present);
  Vector matrix(classes * classes);
  for (Index i = 0; i < classes; ++i) {
    double* row = &matrix[i * classes];
    row[i] = 1;  // A class that had no weight keeps its label.
    for (Index j = 0; numbers[i] >= 0 && j < classes; ++j) {
      if (numbers[j] >= 0) {
        row[j] = weighted[numbers[i] * present + numbers[j]] / weighting.factors[j];
      }
    }
    const double total = std::accumulate(row, row + classes, 0.0);
    for (Index j = 0; j < classes; ++j) row[j] /= total;
  }
  matrix = with_stated_entries(std::move(matrix), stated, classes);
  return {0, {matrix.begin(), matrix.end()}};
}

std::vector<float> dense_matrix(const Noise& noise, Index n_classes) {
  if (!noise.matrix.empty()) return noise.matrix;
  std::vector<float> matrix(n_classes * n_classes, static_cast<float>(noise.rate / n_classes));
  for (Index i = 0; i < n_classes; ++i) {
    matrix[i * n_classes + i] += static_cast<float>(1 - noise.rate);
  }
  return matrix;
}

Noise between(const Noise& a, const Noise& b, double share, Index n_classes) {
  if (share == 0) return a;
  if (a.matrix.empty() && b.matrix.empty()) return {a.rate + share * (b.rate - a.rate), {}};
  Noise mean{0, dense_matrix(a, n_classes)};
  const std::vector<float> other = dense_matrix(b, n_classes);
  for (Index at = 0; at < size_of(other); ++at) {
    mean.matrix[at] += static_cast<float>(share) * (other[at] - mean.matrix[at]);
  }
  return mean;
}

}  // namespace halfspaces::fitting
