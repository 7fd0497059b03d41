// The steps of two-class models, with a model in each lane of a vector. The sums over a batch's
// rows then need no transposition and no sum across lanes, which cost more than the loss itself.
#pragma once

#include "kernels/likelihood.hpp"

namespace halfspaces {
namespace {

// Keeps the models' numbers, padded to whole vectors, in work.by_column.
class TwoClassSteps {
 public:
  TwoClassSteps(const Panel& panel, const SphereState& state, const Workspace& work)
      : panel_(panel), state_(state), work_(work), numbers_{work.by_column, panel.stride} {
    for (Index m = 0; m < panel.stride; ++m) {
      const Index own = m < panel.models ? m : 0;
      const float noise = panel.noise[own];
      numbers_[kSharpness][m] = float(1 / state.sigma[own]);
      numbers_[kGain][m] = m < panel.models ? float(state.step[m] / state.sigma[m]) : 0;
      numbers_[kScale][m] = float(state.scale[own]);
      numbers_[kBias][m] = panel.bias[own];
      numbers_[kHeldOut][m] = panel.held_out[own] < 0 ? kNoFold : float(panel.held_out[own]);
      numbers_[kKept][m] = 1 - noise;
      numbers_[kFloor][m] = noise == 1 ? 1 : noise / 2 + 1e-30f;
    }
  }

  // Turns work.by_row from the rows' products with the weights into the multiples of the rows that
  // the weights gain, and steps the biases. cross[m] is the sum of those multiples times products.
  void plan(const Labels& labels, Selection batch, float pace, float* cross) const {
    for (Index c = 0; c < panel_.stride; c += kFloats) {
      const Strided<float> rows{work_.by_row + c, panel_.stride};
      const Sums sums = labels.soft ? find_residuals<true>(labels, batch, c)
                                    : find_residuals<false>(labels, batch, c);
      // A step that would shrink w by more than half is shortened, which rules out cancellation.
      const Floats scale = get(kScale, c);
      const Floats radial = sums.along * scale;
      const Floats step = min(0.5f / abs(radial), pace * get(kGain, c));
      const Floats factor = step / (scale * (1 - step * radial));
      for (Index r = 0; r < batch.count; ++r) store(rows[r], load<Floats>(rows[r]) * factor);
      if (state_.free_bias) store(numbers_[kBias] + c, fma(step, sums.residuals, get(kBias, c)));
      store(cross + c, factor * sums.along);
    }
  }

  // Call it after each projection.
  void refresh(Index m) const {
    numbers_[kScale][m] = float(state_.scale[m]);
    panel_.bias[m] = numbers_[kBias][m];
  }

 private:
  // For a model that ignores no rows. It must differ from -1, which rows in no fold have.
  static constexpr float kNoFold = -2;

  enum Number { kSharpness, kGain, kScale, kBias, kHeldOut, kKept, kFloor };

  struct Sums {
    Floats residuals{}, along{};
  };

  HALFSPACES_INLINE Floats get(Number number, Index c) const {
    return load<Floats>(numbers_[number] + c);
  }

  // With e the odds of class 1, a label has the chance (a + b e) / (1 + e), where a and b are its
  // chances under each class. Its residual is the derivative of the logarithm of that. For the
  // sigmoid loss, the same formula holds with 1 for a and b in the denominator.
  template <bool Soft>
  HALFSPACES_INLINE Sums find_residuals(const Labels& labels, Selection batch, Index c) const {
    constexpr Index kAtOnce = 16;
    const float identity[4] = {1, 0, 0, 1};
    const float* base = panel_.noise_matrix ? panel_.noise_matrix : identity;
    const Floats kept = get(kKept, c);
    const Floats floor = get(kFloor, c);
    const Floats held_out = get(kHeldOut, c);
    Floats a[2], b[2], gap[2];
    for (int label = 0; label < 2; ++label) {
      a[label] = kept * base[label] + floor;
      b[label] = kept * base[2 + label] + floor;
      gap[label] = (kept == 0 ? splat<Floats>(1) : kept) * (base[2 + label] - base[label]);
    }
    const Floats slope = get(kScale, c) * get(kSharpness, c);
    const Floats shift = get(kBias, c) * get(kSharpness, c);
    Sums sums;
    for (Index first = 0; first < batch.count; first += kAtOnce) {
      const Selection part = part_of(batch, first, kAtOnce);
      const Strided<float> rows{work_.by_row + first * panel_.stride + c, panel_.stride};
      Floats odds[kAtOnce];  // In a loop of their own, for the reason given at find_odds().
      for (Index r = 0; r < part.count; ++r) {
        odds[r] = odds_of(fma(load<Floats>(rows[r]), slope, shift));
      }
      for (Index r = 0; r < part.count; ++r) {
        const Index row = part.rows[r];
        const Floats e = odds[r];
        const auto under = [&](Index label) __attribute__((always_inline)) {
          return gap[label] * e / ((1 + e) * fma(b[label], e, a[label]));
        };
        Floats residual =
            Soft ? labels.soft[2 * row] * under(0) + labels.soft[2 * row + 1] * under(1)
                 : under(labels.classes[row]);
        const float fold = labels.folds ? float(labels.folds[row]) : -1;
        residual = only_where((abs(residual) > 1e-10f) & (held_out != fold), residual);
        if (labels.weights) residual *= labels.weights[row];
        sums.residuals += residual;
        sums.along = fma(residual, load<Floats>(rows[r]), sums.along);
        store(rows[r], residual);
      }
    }
    return sums;
  }

  const Panel& panel_;
  const SphereState& state_;
  const Workspace& work_;
  Strided<float> numbers_;
};

}  // namespace
}  // namespace halfspaces
