#include "halfspaces/sampler.hpp"

#include <algorithm>
#include <cmath>
#include <string>

#include "core/dispatch.hpp"
#include "core/parallel.hpp"
#include "core/rows.hpp"
#include "halfspaces/learner.hpp"
#include "sampling/streams.hpp"

namespace halfspaces {
namespace {

// These two numbers define the streams: changing either changes every row.
constexpr Index kBlockValues = 4096;
constexpr Index kMostBlockRows = 512;

void require(bool condition, const std::string& message) {
  if (!condition) throw Error(Errc::invalid_argument, message);
}

const Marginal& checked(const Marginal& marginal) {
  require(marginal.family >= Family::gaussian && marginal.family <= Family::laplace,
          "unknown family of marginal");
  const Index least = marginal.family == Family::uniform_sphere ? 2 : 1;
  require(marginal.n_features >= least && marginal.n_features <= Index{1} << 31,
          "n_features must be in [" + std::to_string(least) + ", 2^31]; got " +
              std::to_string(marginal.n_features));
  require(marginal.family != Family::student_t || (marginal.dof > 2 && std::isfinite(marginal.dof)),
          "dof must be in (2, inf); got " + describe(marginal.dof));
  return marginal;
}

void check_labelling(const Labelling& labelling, Index features) {
  for (const auto* axis : {&labelling.w_star, &labelling.u}) {
    require(axis->empty() || static_cast<Index>(axis->size()) == features,
            "w_star and u must have n_features entries");
    require(std::all_of(axis->begin(), axis->end(), [](double x) { return std::fabs(x) < 2; }),
            "w_star and u must be unit vectors");
  }
  require(!labelling.w_star.empty() || (labelling.u.empty() && labelling.flips.empty()),
          "u and flips need w_star");
  for (const FlipRegion& r : labelling.flips) {
    require(r.probability >= 0 && r.probability <= 1,
            "a flip probability must be in [0, 1]; got " + describe(r.probability));
    require(r.radius >= 0 && r.wedge_width >= 0 && r.wedge_width <= FlipRegion::kHalfTurn &&
                std::isfinite(r.wedge_start + r.band_angle) && r.band_low <= r.band_high,
            "a flip region needs radius >= 0, finite angles, wedge_width in [0, pi] and "
            "band_low <= band_high");
  }
}

// A multiple of 32 rows where possible, since variates come in groups of 32.
Index rows_per_block(Index features) {
  const Index rows = std::min(rows_holding(kBlockValues, features), kMostBlockRows);
  return rows < 32 ? rows : rows / 32 * 32;
}

Index padded(Index count) { return (count + kPadding - 1) / kPadding * kPadding; }

// A marginal other than Laplace is a normal vector, perhaps normalised, times one of these.
void draw_radii(const Marginal& marginal, BitSource source, double* out, Index count) {
  const RadialKernels& kernels = HALFSPACES_KERNELS(radial_kernels);
  const auto d = static_cast<double>(marginal.n_features);
  std::fill_n(out, padded(count), 1.0);
  switch (marginal.family) {
    case Family::log_concave:
      return kernels.chi(source, d + 1, d + 1, false, out, count);
    case Family::exponential_tail:
      return kernels.chi(source, 3, 3, false, out, count);
    case Family::student_t:
      return kernels.chi(source, marginal.dof, marginal.dof - 2, true, out, count);
    case Family::uniform_ball:
      return kernels.ball(source, std::sqrt(d + 2), d, out, count);
    case Family::uniform_sphere:
      std::fill_n(out, count, std::sqrt(d));
      return;
    case Family::gaussian:
    case Family::laplace:
      return;
  }
}

template <class T>
RegionTest<T> test_of(const FlipRegion& region) {
  const auto normal = [](double angle) {
    return Normal<T>{static_cast<T>(std::cos(angle)), static_cast<T>(std::sin(angle))};
  };
  return {static_cast<T>(1 - region.probability),
          static_cast<T>(region.radius * region.radius),
          region.wedge_width < FlipRegion::kHalfTurn,
          normal(region.wedge_start),
          normal(region.wedge_start + region.wedge_width),
          normal(region.band_angle),
          static_cast<T>(region.band_low),
          static_cast<T>(region.band_high)};
}

void check_range(Index first, Index count) {
  constexpr Index kLast = Index{1} << 62;
  if (first < 0 || count < 0 || count > kLast - first) {
    throw Error(Errc::invalid_argument, "rows must lie in [0, 2^62); got " + std::to_string(count) +
                                            " from row " + std::to_string(first));
  }
}

}  // namespace

template <class T>
Sampler<T>::Sampler(const Marginal& marginal, const Stream& stream, const Labelling& labelling)
    : marginal_(checked(marginal)),
      stream_(stream),
      flips_(labelling.flips),
      block_rows_(rows_per_block(marginal.n_features)),
      rows_(block_rows_ * marginal.n_features) {
  check_labelling(labelling, marginal.n_features);
  plane_.assign(labelling.w_star.begin(), labelling.w_star.end());
  plane_.insert(plane_.end(), labelling.u.begin(), labelling.u.end());
  if (!plane_.empty()) labels_.resize(block_rows_);
}

template <class T>
void Sampler<T>::make_rows(Index block, T* rows) const {
  const auto& kernels = in_precision<T>(HALFSPACES_KERNELS(sampling_kernels));
  const Family family = marginal_.family;
  BitSource entries = bit_source<T>(stream_, block, Purpose::entries);
  const auto fill = family == Family::laplace ? kernels.laplace : kernels.normal;
  fill(entries, rows, block_rows_ * marginal_.n_features);
  if (family == Family::laplace || family == Family::gaussian) return;
  double radii[kMostBlockRows];
  draw_radii(marginal_, bit_source<double>(stream_, block, Purpose::radii), radii, block_rows_);
  kernels.scale_rows(rows, block_rows_, marginal_.n_features, radii,
                     family == Family::uniform_ball || family == Family::uniform_sphere);
}

template <class T>
void Sampler<T>::make_labels(Index block, const T* rows, T* labels) const {
  const auto& kernels = in_precision<T>(HALFSPACES_KERNELS(sampling_kernels));
  const auto score = in_precision<T>(HALFSPACES_KERNELS(row_kernels)).score;
  const Index d = marginal_.n_features;
  const Index count = block_rows_;
  T a[kMostBlockRows], b[kMostBlockRows], keep[kMostBlockRows], draw[kMostBlockRows];
  std::fill_n(a, padded(count), T(0));
  std::fill_n(b, padded(count), T(0));
  std::fill_n(keep, padded(count), T(1));
  std::fill_n(draw, padded(count), T(0.5));
  score({rows, d, count, d, plane_.data(), nullptr, 1, a});
  if (static_cast<Index>(plane_.size()) > d) score({rows, d, count, d, &plane_[d], nullptr, 1, b});
  bool random = false;
  for (const FlipRegion& region : flips_) {
    kernels.mark(test_of<T>(region), a, b, keep, count);
    random |= region.probability < 1;
  }
  if (random) {
    BitSource source = bit_source<T>(stream_, block, Purpose::flips);
    kernels.uniform(source, draw, count);
  }
  kernels.label(a, keep, draw, count);
  std::copy_n(a, count, labels);
}

template <class T>
Index Sampler<T>::remember(Index row) {
  const Index block = row / block_rows_;
  if (block != remembered_) {
    make_rows(block, rows_.data());
    if (!plane_.empty()) make_labels(block, rows_.data(), labels_.data());
    remembered_ = block;
  }
  return row - block * block_rows_;
}

template <class T>
void Sampler<T>::draw(Index first, Index count, T* rows, T* labels, const Execution& how) {
  check_range(first, count);
  if (labels && plane_.empty()) throw Error(Errc::invalid_argument, "labels need w_star");
  if (count > 0 && !rows) throw Error(Errc::invalid_argument, "the output array is null");
  const Index d = marginal_.n_features;
  // Copies output rows [at, at + n), which lie in one block.
  const auto copy = [&](Index at, Index n) {
    if (n == 0) return;
    const Index offset = remember(first + at);
    std::copy_n(&rows_[offset * d], n * d, rows + at * d);
    if (labels) std::copy_n(&labels_[offset], n, labels + at);
  };
  const Index head = std::min(count, (block_rows_ - first % block_rows_) % block_rows_);
  const Index blocks = (count - head) / block_rows_;
  const Index end = head + blocks * block_rows_;
  copy(0, head);
  if (blocks > 0) {
    // A task of a few megabytes keeps threads from faulting in the same huge page.
    const Index per_task = rows_holding(1 << 20, block_rows_ * d);
    const auto task = [&](Index i, int) {
      for (Index k = i * per_task; k < std::min(blocks, (i + 1) * per_task); ++k) {
        const Index at = head + k * block_rows_;
        const Index block = (first + at) / block_rows_;
        make_rows(block, rows + at * d);
        if (labels) make_labels(block, rows + at * d, labels + at);
      }
    };
    parallel_for((blocks + per_task - 1) / per_task, how, std::cref(task));
  }
  copy(end, count - end);
}

template <class T>
void Sampler<T>::train(Learner& learner, Index n_steps, const Poll& poll) {
  const LearnerOptions& options = learner.options();
  require(!plane_.empty(), "training needs labels; give w_star");
  require(options.n_features == marginal_.n_features,
          "the problem has " + std::to_string(marginal_.n_features) +
              " features, but the learner has n_features=" + std::to_string(options.n_features));
  require(options.heads == 1, "a problem has labels -1 and +1; use a learner without n_classes");
  require(options.dtype == DtypeOf<T>::value, "the sampler and the learner differ in precision");

  struct Source final : RowSource {
    Sampler& sampler;
    const Index start;
    Source(Sampler& from, Index row) : sampler(from), start(row) {}
    Block read(Index first, Index limit) override {
      const Index offset = sampler.remember(start + first);
      return {&sampler.rows_[offset * sampler.marginal_.n_features],
              {&sampler.labels_[offset]},
              std::min(limit, sampler.block_rows_ - offset)};
    }
  } source(*this, learner.n_seen());
  check_range(source.start, n_steps);
  learner.update(source, n_steps, poll);
}

template class Sampler<float>;
template class Sampler<double>;

}  // namespace halfspaces
