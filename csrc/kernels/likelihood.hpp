// The noise-matrix loss of halfspaces/passes.hpp, for a vector of rows at a time.
#pragma once

#include "kernels/log_trig.hpp"
#include "kernels/panel.hpp"

namespace halfspaces {
namespace {

// Log-odds are cut off here, so that a product of two chances is not denormal.
constexpr float kLeastLogChance = -40;

// Writes the batch's weights, folds and classes to work.row_facts, and to work.targets[i][r] either
// the soft target or base[i][label]. Rows that pad the batch get weight 0.
inline void read_labels(const Labels& labels, Selection batch, const float* base,
                        const Workspace& work) {
  const Index n = work.rows, classes = labels.n_classes;
  float *weight = work.row_facts, *fold = weight + n, *label = fold + n;
  for (Index r = 0; r < n; ++r) {
    const Index row = batch.rows[r < batch.count ? r : 0];
    weight[r] = r >= batch.count ? 0 : labels.weights ? labels.weights[row] : 1;
    fold[r] = labels.folds ? float(labels.folds[row]) : -1;
    label[r] = float(labels.classes[row]);
    if (labels.soft) {
      for (Index i = 0; i < classes; ++i) work.targets[i * n + r] = labels.soft[row * classes + i];
    } else if (base) {
      const float* column = base + labels.classes[row];
      for (Index i = 0; i < classes; ++i) work.targets[i * n + r] = column[i * classes];
    }
  }
  for (Index i = 0; !labels.soft && !base && i < classes; ++i) {
    for (Index r = 0; r < n; r += kFloats) {
      store(work.targets + i * n + r,
            load<Floats>(label + r) == float(i) ? splat<Floats>(1) : Floats{});
    }
  }
}

// The weights of rows r onward for a model that ignores a fold; a negative fold is none.
HALFSPACES_INLINE Floats weights_outside(const Workspace& work, Index r, std::int32_t fold) {
  const Floats weight = load<Floats>(work.row_facts + r);
  if (fold < 0) return weight;
  return load<Floats>(work.row_facts + work.rows + r) == float(fold) ? Floats{} : weight;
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

  // Takes the scores score(h) of rows r onward, and returns their losses if they are `Wanted`.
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
  HALFSPACES_INLINE Floats pull(Index h) const {
    const Index i = Classes == 2 ? 1 : h;
    const Floats own = soft_ ? load<Floats>(scratch_ + (classes() + i) * kFloats) : target(i);
    const Floats value = gain_ * chance(i) * (own - agreement_);
    return abs(value) > 1e-10f ? value : Floats{};
  }

  HALFSPACES_INLINE Floats chance(Index i) const {
    return Classes == 2 ? two_[i] : load<Floats>(scratch_ + i * kFloats) * inverse_;
  }
  // For hard labels: sum_i p[i] base[i][label], and kept / m.
  HALFSPACES_INLINE Floats agreement() const { return agreement_; }
  HALFSPACES_INLINE Floats gain() const { return gain_; }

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
    const Floats least = splat<Floats>(kLeastLogChance);
    if constexpr (Classes == 2) {
      const Floats odds = exp(min(max(score(0), least), -least));
      two_[0] = 1 / (1 + odds), two_[1] = odds * two_[0];
    } else {
      Floats top = splat<Floats>(-kLargest<float>), total{};
      for (Index i = 0; i < classes_; ++i) {
        const Floats value = score(i);
        store(scratch_ + i * kFloats, value), top = max(top, value);
      }
      for (Index i = 0; i < classes_; ++i) {
        const Floats odds = exp(max(load<Floats>(scratch_ + i * kFloats) - top, least));
        store(scratch_ + i * kFloats, odds), total += odds;
      }
      inverse_ = 1 / total;
    }
  }

  // Each label j adds q[j] gain(b[j]) base[i][j] to what stands in for class i's target.
  template <bool Wanted>
  HALFSPACES_INLINE Floats read_soft() {
    float* own = scratch_ + classes() * kFloats;
    Floats total{};
    agreement_ = Floats{}, gain_ = splat<Floats>(1);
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
  Floats two_[2] = {}, inverse_{}, agreement_{}, gain_{};
};

}  // namespace
}  // namespace halfspaces
