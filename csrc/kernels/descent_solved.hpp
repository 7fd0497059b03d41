// Sixteen steps at once, for one model with the sigmoid loss on rows of up to sixteen floats.
//
// Step i adds a[i] times its row to the direction v. That multiple is a function of p[i] = <v, x_i>
// and N[i] = |v|^2 just before the step, which in turn are sums over the earlier multiples:
//
//   p[i] = <v0, x_i> + sum of a[k] <x_k, x_i>,     N[i] = |v0|^2 + sum of a[k] (2 p[k] + a[k]
//   q[k]),
//
// with q[k] = |x_k|^2. Small steps barely affect each other, so going round these equations, for
// all rows side by side, reaches their solution to rounding in about four rounds.
#pragma once

#include "kernels/sphere.hpp"

namespace halfspaces {
namespace {

constexpr int kSolvedRows = 16;
constexpr int kSolvedFeatures = 16;
// With narrower vectors it is no faster than one step after another.
constexpr bool kSolvesSteps = kWidth<float> >= 8;

// The products of a block's rows with each other. They are worked out in pieces, which fill the
// waits in the rounds of the block before.
struct RowProducts {
  using V = Vec<float>;
  static constexpr int W = kWidth<float>;
  static constexpr int kParts = kSolvedRows / W;
  static constexpr int kPieces = 4;

  template <int Piece>
  HALFSPACES_INLINE void prepare(const DenseRows<float>& rows, Index first, int features) {
    if constexpr (Piece == 0) {
      transpose_rows(rows.values + first * rows.stride, rows.stride, features);
    }
    if constexpr (Piece == 1) multiply<0, 0>(features);
    if constexpr (Piece == 2) multiply<kParts - 1, 8>(features);
    if constexpr (Piece == 3 && kParts > 1) multiply<1, 0>(features);
  }

  // These are laid out along the rows. `overlaps[k]` is zero up to and including row k.
  V by_feature[kSolvedFeatures][kParts];
  V overlaps[kSolvedRows][kParts];
  V norm2[kParts];

 private:
  HALFSPACES_INLINE void transpose_rows(const float* rows, Index stride, int features) {
#pragma GCC unroll 16
    for (int part = 0; part < kParts; ++part) {
      V squares{};
      for (int j = 0; j < features; j += W) {
        V square[W];
#pragma GCC unroll 16
        for (int i = 0; i < W; ++i) {
          const float* row = rows + (part * W + i) * stride + j;
          if (j == 0) prefetch(row, 4096);
          square[i] = features - j < W ? load_first(row, features - j) : load<V>(row);
        }
        transpose(square);
#pragma GCC unroll 16
        for (int i = 0; i < W; ++i) {
          by_feature[j + i][part] = square[i];
          squares = fma(square[i], square[i], squares);
        }
      }
      norm2[part] = squares;
    }
  }

  // The products of one vector of rows with the eight rows from First on.
  template <int Part, int First>
  HALFSPACES_INLINE void multiply(int features) {
    V sums[8] = {};
    for (int j = 0; j < features; ++j) {
      const float* values = reinterpret_cast<const float*>(by_feature[j]);
#pragma GCC unroll 16
      for (int k = 0; k < 8; ++k) {
        sums[k] = fma(by_feature[j][Part], splat<V>(values[First + k]), sums[k]);
      }
    }
#pragma GCC unroll 16
    for (int k = 0; k < 8; ++k) {
      overlaps[First + k][Part] =
          only_where(lane_numbers<V>() > float(First + k - Part * W), sums[k]);
    }
  }
};

class BlockSolver {
  using V = Vec<float>;
  static constexpr int W = kWidth<float>;
  static constexpr int kParts = RowProducts::kParts;
  // Past this many rounds, the steps would have been taken sooner one by one.
  static constexpr int kMostRounds = 7;
  // On the squared change of a step in the last round, relative to |v|^2.
  static constexpr float kTolerance = 0x1p-40f;

 public:
  HALFSPACES_INLINE BlockSolver(const Lanes<float>& s, const DenseRows<float>& rows, Index first,
                                const RowProducts& products, float norm2)
      : products_(products), start_norm2_(norm2), sharpness2_(s.sharpness[0] * s.sharpness[0]) {
#pragma GCC unroll 16
    for (int part = 0; part < kParts; ++part) {
      V even{};
      V odd{};
      // Both arrays are padded with zeros.
      for (int j = 0; j < s.features; j += 2) {
        even = fma(products.by_feature[j][part], splat<V>(s.direction[j]), even);
        odd = fma(products.by_feature[j + 1][part], splat<V>(s.direction[j + 1]), odd);
      }
      start_[part] = even + odd;
      p_[part] = start_[part];
      norm2_[part] = splat<V>(norm2);
      residual_[part] = load<V>(rows.labels + first + part * W) * s.gain[0];
      if (rows.weights) residual_[part] *= load<V>(rows.weights + first + part * W);
    }
  }

  // Calls meanwhile(Count<piece>) for each of RowProducts' pieces. Returns whether the steps have
  // been found, and are all safe.
  template <class Meanwhile>
  HALFSPACES_INLINE bool solve(Meanwhile meanwhile) {
    find_steps();
    meanwhile(Count<0>{});
    next_round();
    meanwhile(Count<1>{});
    next_round();
    meanwhile(Count<2>{});
    next_round();
    meanwhile(Count<3>{});
    for (int round = RowProducts::kPieces; !all(is_final_); ++round) {
      if (round == kMostRounds) return false;
      next_round();
    }
    return true;
  }

  // Returns |v|^2 after the steps.
  HALFSPACES_INLINE float apply(const Lanes<float>& s, const float* rows, Index stride) {
    float along[kSolvedRows];
    float lag_along[kSolvedRows];
    V norm2_sum{};
    V scale_sum{};
#pragma GCC unroll 16
    for (int part = 0; part < kParts; ++part) {
      norm2_sum = continued(norm2_sum, part, growth(part));
      const V scales = 1 / sqrt(start_norm2_ + norm2_sum);
      scale_sum = continued(scale_sum, part, scales);
      store(along + part * W, along_[part]);
      store(lag_along + part * W, along_[part] * (s.scale_sum[0] + (scale_sum - scales)));
    }
    s.scale_sum[0] += scale_sum[W - 1];
    for (int j = 0; j < s.features; j += W) {
      V moves[2] = {};
      V lags[2] = {};
#pragma GCC unroll 16
      for (int i = 0; i < kSolvedRows; ++i) {
        const float* row = rows + i * stride + j;
        const V x = s.features - j < W ? load_first(row, int(s.features - j)) : load<V>(row);
        moves[i % 2] = fma(splat<V>(along[i]), x, moves[i % 2]);
        lags[i % 2] = fma(splat<V>(lag_along[i]), x, lags[i % 2]);
      }
      store(s.direction + j, load<V>(s.direction + j) + (moves[0] + moves[1]));
      store(s.lag + j, load<V>(s.lag + j) + (lags[0] + lags[1]));
    }
    return start_norm2_ + norm2_sum[W - 1];
  }

 private:
  // The running sums of a part's values, after those of the parts before it.
  static HALFSPACES_INLINE V continued(V before, int part, V values) {
    return part == 0 ? running_sums(values) : running_sums(values) + last_of(before);
  }

  HALFSPACES_INLINE V growth(int part) const {
    return along_[part] * fma(along_[part], products_.norm2[part], 2 * p_[part]);
  }

  // The multiples from p and N.
  HALFSPACES_INLINE void find_steps() {
    constexpr float kLength2 = kDenseLimits.length * kDenseLimits.length;
    is_final_ = V{} == 0;
#pragma GCC unroll 16
    for (int part = 0; part < kParts; ++part) {
      const V norm2 = norm2_[part];
      const V q = products_.norm2[part];
      const V share = p_[part] / norm2;
      const Slope<V> slope = Sigmoid::slope_at_square(share * (sharpness2_ * p_[part]));
      const V top = slope.top * (residual_[part] * sqrt(norm2));
      const V along = top / (slope.bottom - top * share);
      const V change = along - along_[part];
      along_[part] = along;
      is_final_ &= change * change * q <= kTolerance * start_norm2_;
      is_final_ &= top * top * q <= kLength2 * norm2 * slope.bottom * slope.bottom;
      is_final_ &= (norm2 < kDenseLimits.scale * kDenseLimits.scale) &
                   (norm2 > 1 / (kLargestScale * kLargestScale));
    }
  }

  HALFSPACES_INLINE void next_round() {
    float along[kSolvedRows];
    V sums{};
#pragma GCC unroll 16
    for (int part = 0; part < kParts; ++part) {
      store(along + part * W, along_[part]);
      const V own = growth(part);
      sums = continued(sums, part, own);
      norm2_[part] = (start_norm2_ - own) + sums;
    }
#pragma GCC unroll 16
    for (int part = 0; part < kParts; ++part) {
      V moved[4] = {start_[part]};
#pragma GCC unroll 16
      for (int k = 0; k < (part + 1) * W - 1; ++k) {
        moved[k % 4] = fma(splat<V>(along[k]), products_.overlaps[k][part], moved[k % 4]);
      }
      p_[part] = (moved[0] + moved[1]) + (moved[2] + moved[3]);
    }
    find_steps();
  }

  const RowProducts& products_;
  const float start_norm2_, sharpness2_;
  V start_[kParts], residual_[kParts];
  V p_[kParts], norm2_[kParts], along_[kParts] = {};
  MaskOf<V> is_final_;
};

// Returns the number of rows done. It stops at the first sixteen that it cannot solve.
inline Index solve_steps(const Lanes<float>& s, const DenseRows<float>& rows) {
  const int features = int(s.features);
  RowProducts products[2];
  products[0].prepare<0>(rows, 0, features);
  products[0].prepare<1>(rows, 0, features);
  products[0].prepare<2>(rows, 0, features);
  products[0].prepare<3>(rows, 0, features);
  float norm2 = 0;
  Index done = 0;
  for (int turn = 0; done + kSolvedRows <= rows.count; turn ^= 1) {
    // A call may start at any whole block, and then knows only the scale.
    if (done % kLargestBlock == 0) norm2 = 1 / (s.scale[0] * s.scale[0]);
    const Index next = done + 2 * kSolvedRows <= rows.count ? done + kSolvedRows : done;
    BlockSolver solver(s, rows, done, products[turn], norm2);
    const auto prepare_next = [&](auto piece) __attribute__((always_inline)) {
      products[turn ^ 1].prepare<piece.value>(rows, next, features);
    };
    if (!solver.solve(prepare_next)) break;
    norm2 = solver.apply(s, rows.values + done * rows.stride, rows.stride);
    s.scale[0] = 1 / __builtin_sqrtf(norm2);
    done += kSolvedRows;
  }
  return done;
}

}  // namespace
}  // namespace halfspaces
