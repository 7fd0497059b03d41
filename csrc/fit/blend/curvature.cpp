#include "fit/blend/curvature.hpp"

#include <cmath>
#include <numeric>

namespace halfspaces::fitting {
namespace {

// Enough rows for a rough estimate.
constexpr double kCurvatureRows = 128;

struct DoubtfulRows {
  Indices rows;
  Vector weights;
  std::vector<float> chances;  // (rows, classes)
};

// A few rows that stand for all. They are a systematic sample in proportion to weight times doubt,
// which is roughly p (1 - p) for the likeliest class.
DoubtfulRows doubtful_rows(const Judge& judge, const Blend& blend) {
  const Index n = judge.labels.size();
  const Index classes = judge.labels.n_classes;
  const Index heads = judge.heads();
  const std::vector<float> logits = judge.logits(blend);
  // A row's doubt falls with the lead of its likeliest class; 1 / (1 + lead^4) is cheap, and close.
  std::vector<float> first(n);
  std::vector<float> second(n, heads == 1 ? 0 : -1e30f);
  std::vector<float> doubts(n);
  std::copy_n(logits.begin(), n, first.begin());
  for (Index h = 1; h < heads; ++h) {
    for (Index i = 0; i < n; ++i) {
      second[i] = std::max(second[i], std::min(first[i], logits[h * n + i]));
      first[i] = std::max(first[i], logits[h * n + i]);
    }
  }
  for (Index i = 0; i < n; ++i) {
    const float lead = std::min(std::fabs(first[i] - second[i]) / 2, 1e4f);
    doubts[i] = judge.labels.damped[i] / (1 + lead * lead * lead * lead);
  }
  // With the sums over short runs of rows, most runs can be passed over at once.
  constexpr Index kRun = 8;
  doubts.resize((n + kRun - 1) / kRun * kRun);
  std::vector<float> runs(doubts.size() / kRun);
  for (Index run = 0; run < size_of(runs); ++run) {
    runs[run] = std::accumulate(&doubts[run * kRun], &doubts[run * kRun] + kRun, 0.0f);
  }
  const double step = std::accumulate(runs.begin(), runs.end(), 1e-300) / kCurvatureRows;
  DoubtfulRows found;
  double passed = step / 2;
  for (Index i = 0; i < n; ++i) {
    if (i % kRun == 0 && passed + runs[i / kRun] < step) {
      passed += runs[i / kRun];
      i += kRun - 1;
      continue;
    }
    passed += doubts[i];
    if (passed < step || doubts[i] == 0) continue;
    const double draws = std::floor(passed / step);
    passed -= draws * step;
    found.rows.push_back(i);
    found.weights.push_back(draws * step / doubts[i] * judge.labels.damped[i]);
    const float top = std::max(first[i], second[i]);
    for (Index k = 0; k < classes; ++k) {
      const float logit = k < classes - heads ? 0 : logits[(k - classes + heads) * n + i];
      found.chances.push_back(std::exp(std::max(logit - top, -40.0f)));
    }
    const auto own = found.chances.end() - classes;
    const float total = std::accumulate(own, found.chances.end(), 0.0f);
    std::for_each(own, found.chances.end(), [&](float& chance) { chance /= total; });
  }
  return found;
}

}  // namespace

Curvature::Curvature(const Judge& judge, const Blend& blend, double floor)
    : centres(judge.count() * judge.heads()),
      offsets(judge.heads(), 1e-300),
      count_(judge.count()),
      lower_(count_ * count_) {
  const Index classes = judge.labels.n_classes;
  const Index heads = judge.heads();
  const DoubtfulRows some = doubtful_rows(judge, blend);
  const auto chances_of = [&](Index r) { return &some.chances[(r + 1) * classes - heads]; };
  for (Index r = 0; r < size_of(some.rows); ++r) {
    for (Index h = 0; h < heads; ++h) {
      const double chance = chances_of(r)[h];
      const double doubt = some.weights[r] * chance * (1 - chance);
      offsets[h] += doubt;
      for (Index c = 0; c < count_; ++c) {
        centres[c * heads + h] += doubt * judge.score(c, h, some.rows[r]);
      }
    }
  }
  for (Index at = 0; at < size_of(centres); ++at) {
    centres[at] *= judge.fit_intercept / offsets[at % heads];
  }

  // A row adds the covariance, under its chances, of the candidates' terms in its log-odds.
  Indices used;
  for (Index c = 0; c < count_; ++c) {
    if (blend.slopes[c] > 0) used.push_back(c);
  }
  Vector terms(count_);
  Vector means(count_);
  const auto add_outer = [&](const Vector& values, double factor) {
    for (Index a : used) {
      for (Index b = 0; b <= a; ++b) lower_[a * count_ + b] += factor * values[a] * values[b];
    }
  };
  for (Index r = 0; r < size_of(some.rows); ++r) {
    std::fill(means.begin(), means.end(), 0);
    for (Index h = 0; h < heads; ++h) {
      const double chance = chances_of(r)[h];
      for (Index c : used) {
        terms[c] = blend.slopes[c] * (judge.score(c, h, some.rows[r]) - centres[c * heads + h]);
        means[c] += chance * terms[c];
      }
      add_outer(terms, some.weights[r] * chance);
    }
    add_outer(means, -some.weights[r]);
  }
  factorise(floor);
}

// Cholesky's method.
void Curvature::factorise(double floor) {
  for (Index a = 0; a < count_; ++a) {
    double* row = &lower_[a * count_];
    for (Index b = 0; b <= a; ++b) {
      const double* other = &lower_[b * count_];
      const double rest = row[b] - std::inner_product(row, row + b, other, 0.0);
      row[b] = b < a ? rest / other[b] : std::sqrt(std::max(rest, 1e-6 * row[b]) + floor);
    }
  }
}

void Curvature::to_logarithms(double* move) const {
  for (Index a = count_ - 1; a >= 0; --a) {
    move[a] /= lower_[a * count_ + a];
    for (Index b = 0; b < a; ++b) move[b] -= lower_[a * count_ + b] * move[a];
  }
}

void Curvature::from_logarithms(double* gradient) const {
  for (Index a = 0; a < count_; ++a) {
    const double* row = &lower_[a * count_];
    gradient[a] = (gradient[a] - std::inner_product(row, row + a, gradient, 0.0)) / row[a];
  }
}

}  // namespace halfspaces::fitting
