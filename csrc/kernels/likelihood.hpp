// The noise-matrix loss of halfspaces/passes.hpp, for a vector of rows at a time.
#pragma once

#include "kernels/log_trig.hpp"
#include "kernels/panel.hpp"

namespace halfspaces {
namespace {

// Log-odds are cut off here, so that a product of two chances is not denormal.
constexpr float kLeastLogChance = -40;

HALFSPACES_INLINE bool are_consecutive(Selection batch) {
  Index gaps = 0;
  for (Index r = 0; r < batch.count; ++r) gaps |= batch.rows[r] - r - batch.rows[0];
  return gaps == 0;
}

// to[r] = from[row r of the batch], and `filler` for the rest of the n rows, or for all without
// `from`.
template <class T>
HALFSPACES_INLINE void read_per_row(const T* from, Selection batch, bool is_consecutive, Index n,
                                    float filler, float* to) {
  using Values = Pack<T, kFloats>;
  Index r = 0;
  for (; from && r + kFloats <= batch.count; r += kFloats) {
    Values values;
    if (is_consecutive) {
      values = load<Values>(from + batch.rows[r]);
    } else {
      for (int k = 0; k < kFloats; ++k) values[k] = from[batch.rows[r + k]];
    }
    store(to + r, __builtin_convertvector(values, Floats));
  }
  for (Index at = r; at < n; at += kFloats) store(to + at, splat<Floats>(filler));
  for (; from && r < batch.count; ++r) to[r] = float(from[batch.rows[r]]);
}

// Writes the batch's weights, folds and classes to work.row_facts, and to work.targets[i][r] either
// the soft target or base[i][label]. Rows that pad the batch get weight 0.
inline void read_labels(const Labels& labels, Selection batch, const float* base,
                        const Workspace& work) {
  const Index n = work.rows;
  const Index classes = labels.n_classes;
  float* weight = work.row_facts;
  float* fold = weight + n;
  float* label = fold + n;
  float* targets = work.targets;
  const bool is_consecutive = are_consecutive(batch);
  read_per_row(labels.weights, batch, is_consecutive, n, 1, weight);
  for (Index r = batch.count; r < n; ++r) weight[r] = 0;
  read_per_row(labels.folds, batch, is_consecutive, n, -1, fold);
  read_per_row(labels.classes, batch, is_consecutive, n, 0, label);
  for (Index r = 0; r < n; r += kFloats) {
    const Floats own = load<Floats>(label + r);
    // Rows that are sorted by label mostly share one.
    const bool alike = base && all(own == own[0]);
    for (Index i = 0; i < classes; ++i) {
      float* to = targets + i * n + r;
      if (labels.soft) {
        for (Index k = r; k < r + kFloats; ++k) {
          to[k - r] = labels.soft[batch.rows[k < batch.count ? k : 0] * classes + i];
        }
      } else if (!base) {
        store(to, own == float(i) ? splat<Floats>(1) : Floats{});
      } else if (const float* chances = base + i * classes; classes == 2) {
        store(to, own == 0 ? splat<Floats>(chances[0]) : splat<Floats>(chances[1]));
      } else if (alike) {
        store(to, splat<Floats>(chances[Index(own[0])]));
      } else {
        for (int k = 0; k < kFloats; ++k) to[k] = chances[Index(own[k])];
      }
    }
  }
}

// The weights of rows r onward for a model that ignores a fold; a negative fold is none.
HALFSPACES_INLINE Floats weights_outside(const Workspace& work, Index r, std::int32_t fold) {
  const Floats weight = load<Floats>(work.row_facts + r);
  if (fold < 0) return weight;
  return load<Floats>(work.row_facts + work.rows + r) == float(fold) ? Floats{} : weight;
}

// Of class 1, from its log-odds.
HALFSPACES_INLINE Floats odds_of(Floats score) {
  const Floats least = splat<Floats>(kLeastLogChance);
  return exp(min(max(score, least), -least));
}

// odds[r] = odds_of(slope * products[r] + bias). A row's loss is one long chain of operations. In a
// loop for each part of that chain, the processor can work on several rows' chains at once.
HALFSPACES_INLINE void find_odds(const float* products, Index n, float slope, float bias,
                                 float* odds) {
  for (Index r = 0; r < n; r += kFloats) {
    const Floats score = fma(load<Floats>(products + r), splat<Floats>(slope), splat<Floats>(bias));
    store(odds + r, odds_of(score));
  }
}

// One model's loss on one vector of rows. `Classes` is 2, or 0 for any larger number.
template <int Classes>
class Likelihood {
 public:
  HALFSPACES_INLINE Likelihood(const Labels& labels, const Workspace& work, float noise,
                               const float* base)
      : classes_(labels.n_classes),
        stride_(work.rows),
        targets_(work.targets),
        scratch_(work.per_class),
        base_(base),
        soft_(labels.soft != nullptr),
        sigmoid_(noise == 1),
        kept_(splat<Floats>(1 - noise)),
        floor_(splat<Floats>(noise / float(labels.n_classes) + 1e-30f)) {}

  HALFSPACES_INLINE Index heads() const { return Classes == 2 ? 1 : classes_; }

  // Takes the scores score(h) of rows r onward, or for two classes their odds. Returns their losses
  // if they are `Wanted`.
  template <bool Wanted, class Score>
  HALFSPACES_INLINE Floats read(Index r, Score score) {
    softmax(score);
    row_ = targets_ + r;
    if (soft_) return read_soft<Wanted>();
    // With m the chance of the label, -d loss / d score[i] = p[i] (base[i][label] - b) kept / m.
    agreement_ = Floats{};
    for (Index i = 0; i < classes(); ++i) agreement_ = fma(chance(i), target(i), agreement_);
    gain_ = gain(agreement_);
    return Wanted ? loss(agreement_) : Floats{};
  }

  // -d loss / d score[h].
  HALFSPACES_INLINE Floats residual(Index h) const {
    const Index i = Classes == 2 ? 1 : h;
    const Floats own = soft_ ? load<Floats>(scratch_ + (classes() + i) * kFloats) : target(i);
    const Floats value = gain_ * chance(i) * (own - agreement_);
    return abs(value) > 1e-10f ? value : Floats{};
  }

  HALFSPACES_INLINE Floats chance(Index i) const {
    return Classes == 2 ? two_[i] : load<Floats>(scratch_ + i * kFloats) * inverse_;
  }
  // For hard labels: kept / m.
  HALFSPACES_INLINE Floats gain() const { return gain_; }
  // With the gain, and over 1 - noise, this is d loss / d noise, for soft targets too.
  HALFSPACES_INLINE Floats surplus() const {
    return agreement_ - (soft_ ? mass_ : splat<Floats>(1)) / float(classes());
  }

 private:
  HALFSPACES_INLINE Index classes() const { return Classes == 2 ? 2 : classes_; }
  HALFSPACES_INLINE Floats target(Index i) const { return load<Floats>(row_ + i * stride_); }
  HALFSPACES_INLINE Floats gain(Floats b) const {
    return sigmoid_ ? splat<Floats>(1) : kept_ / fma(kept_, b, floor_);
  }
  HALFSPACES_INLINE Floats loss(Floats b) const {
    return sigmoid_ ? 1 - b : -log(fma(kept_, b, floor_));
  }

  template <class Score>
  HALFSPACES_INLINE void softmax(Score score) {
    if constexpr (Classes == 2) {
      const Floats odds = score(0);
      two_[0] = 1 / (1 + odds);
      two_[1] = odds * two_[0];
    } else {
      const Floats least = splat<Floats>(kLeastLogChance);
      Floats top = splat<Floats>(-kLargest<float>);
      Floats total{};
      for (Index i = 0; i < classes_; ++i) {
        const Floats value = score(i);
        store(scratch_ + i * kFloats, value);
        top = max(top, value);
      }
      for (Index i = 0; i < classes_; ++i) {
        const Floats odds = exp(max(load<Floats>(scratch_ + i * kFloats) - top, least));
        store(scratch_ + i * kFloats, odds);
        total += odds;
      }
      inverse_ = 1 / total;
    }
  }

  // Each label j adds q[j] gain(b[j]) base[i][j] to what stands in for class i's target.
  template <bool Wanted>
  HALFSPACES_INLINE Floats read_soft() {
    float* own = scratch_ + classes() * kFloats;
    Floats total{};
    mass_ = Floats{};
    agreement_ = Floats{};
    gain_ = splat<Floats>(1);
    for (Index i = 0; base_ && i < classes(); ++i) store(own + i * kFloats, Floats{});
    for (Index j = 0; j < classes(); ++j) {
      Floats b = base_ ? Floats{} : chance(j);
      for (Index i = 0; base_ && i < classes(); ++i) b += chance(i) * base_[i * classes() + j];
      const Floats share = target(j) * gain(b);
      if (!base_) store(own + j * kFloats, share);
      for (Index i = 0; base_ && i < classes(); ++i) {
        store(own + i * kFloats,
              load<Floats>(own + i * kFloats) + share * base_[i * classes() + j]);
      }
      agreement_ = fma(share, b, agreement_);
      mass_ += share;
      if (Wanted) total = fma(target(j), loss(b), total);
    }
    return total;
  }

  const Index classes_, stride_;
  const float *const targets_, *row_ = nullptr;
  float* const scratch_;
  const float* const base_;
  const bool soft_, sigmoid_;
  const Floats kept_, floor_;
  Floats two_[2] = {}, inverse_{}, agreement_{}, gain_{}, mass_{};
};

}  // namespace
}  // namespace halfspaces
