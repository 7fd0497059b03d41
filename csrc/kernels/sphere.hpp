// One step on the unit sphere, w <- normalise(w + c (x - <w, x> w)): once in O(1) for ordinary
// steps, and once in O(features) for steps of any size.
#pragma once

#include "kernels/descent.hpp"
#include "kernels/losses.hpp"
#include "kernels/tiles.hpp"

namespace halfspaces {
namespace {

// Which steps may be taken in O(1).
struct Limits {
  // The sum of iterates loses precision in proportion to the range that the scale covers between
  // two calls of settle(), so the scale may fall by at most this factor.
  float scale;
  float length;  // The most that |c x| may be.
};

// The scale rises as the direction shrinks, which magnifies the rounding error of its length by the
// scale's square. Logistic and hinge losses do that on labels that they cannot fit.
constexpr float kLargestScale = 4;
constexpr float kLargestRadial = 0.7f;  // The most that |c m| may be.

constexpr Limits kDenseLimits{0x1p8f, 0.5f};

template <class T>
HALFSPACES_INLINE T weight_of(const DenseRows<T>& rows, Index i) {
  return rows.weights ? rows.weights[i] : 1;
}

template <class T>
HALFSPACES_INLINE Tile<T> tile_of(const Lanes<T>& s, const DenseRows<T>& rows) {
  return {{rows.values, rows.stride}, rows.count, s.features};
}

template <class V>
struct Step {
  V along;         // direction += along * x
  V scale;         // The new scale.
  V squared_norm;  // Of the iterate before it is normalised, times bottom^2.
  V norm;
  MaskOf<V> safe;  // Where false, ignore the above and use turn().
};

// A step of sgd/algorithm1.hpp. With w = scale * direction, c = top / bottom, m = <w, x> and q =
// |x|^2, the next iterate is ((1 - c m) w + c x) / sqrt(1 + c^2 (q - m^2)). `radial` is top * m.
template <class V>
HALFSPACES_INLINE Step<V> step_on_sphere(Slope<V> c, V radial, V q, V scale, Limits limits) {
  const V squared_length = c.top * c.top * q;
  const V squared_norm = fma(c.bottom, c.bottom, fma(-radial, radial, squared_length));
  const V norm = sqrt(squared_norm);
  const V kept = scale * (c.bottom - radial);
  // Small c x and c m rule out cancellation, overflow and NaN. The second is at most the first.
  auto safe = squared_length <= limits.length * limits.length * c.bottom * c.bottom;
  if (limits.length > kLargestRadial) safe &= abs(radial) <= kLargestRadial * c.bottom;
  safe &= squared_norm > 0;  // The caller's m may have overflowed on its own.
  safe &= (scale > 1 / limits.scale) & (scale < kLargestScale);
  return {c.top / kept, kept / norm, squared_norm, norm, safe};
}

HALFSPACES_INLINE double magnitude(double x) { return __builtin_fabs(x); }

// Clamps to [-limit, limit]; NaN, which here can only be infinity minus infinity, becomes 0.
HALFSPACES_INLINE double saturate(double x, double limit) {
  return magnitude(x) <= limit ? x : x > 0 ? limit : x < 0 ? -limit : 0;
}

// Leaves room to add up biases and to subtract scores.
template <class T>
constexpr double kScoreLimit = kLargest<T> * 0x1p-32;

// Calls function(head, feature, offset into direction) for every weight of a lane.
template <class T, class Function>
HALFSPACES_INLINE void for_weights(const Lanes<T>& s, Index lane, Function function) {
  const Layout layout = s.layout;
  for (Index h = 0; h < s.heads; ++h) {
    const Index first = column_offset(layout, lane * s.heads + h);
    for (Index j = 0; j < s.features; ++j) function(h, j, first + feature_offset(layout, j));
  }
}

// The part of settling that follows the pass over the weights, which has found their squared norm.
template <class T>
void finish_settling(const Lanes<T>& s, Index lane, double norm2) {
  s.scale[lane] = T(1 / __builtin_sqrt(norm2));
  s.scale_sum[lane] = 0;
  for (Index c = lane * s.heads; c < (lane + 1) * s.heads; ++c) {
    s.bias_total[c] = saturate(s.bias_total[c] + s.bias_sum[c], kLargest<double>);
    s.bias_sum[c] = 0;
  }
}

// Moves the running sums into the totals and the scale into the direction, and sets the scale,
// now 1 up to rounding, from the direction's true length.
template <class T>
void settle(const Lanes<T>& s, Index lane) {
  using Wide = Quad<double>;
  const double scale = s.scale[lane];
  const double scale_sum = s.scale_sum[lane];
  const Layout layout = s.layout;
  Wide norm2{};
  const auto visit = [&](auto count, Index column, Index j) __attribute__((always_inline)) {
    T* direction = s.direction + column_offset(layout, column);
    T* lags = s.lag + column_offset(layout, column);
    double* total = s.total + column * s.features + j;
    Wide u{};
    Wide lag{};
    for (int i = 0; i < count.value; ++i) {
      u[i] = direction[feature_offset(layout, j + i)];
      lag[i] = lags[feature_offset(layout, j + i)];
    }
    const Wide added = scale_sum * u - lag;
    const Wide w = scale * u;
    norm2 += w * w;
    // Weights that have decayed this far would soon be denormal, and slow. This also clears -0.
    const Quad<T> kept = __builtin_convertvector(w, Quad<T>);
    const Quad<T> flushed = abs(kept) > 1024 / kLargest<T> ? kept : Quad<T>{};
    for (int i = 0; i < count.value; ++i) {
      total[i] += added[i];
      direction[feature_offset(layout, j + i)] = flushed[i];
      lags[feature_offset(layout, j + i)] = 0;
    }
  };
  for (Index column = lane * s.heads; column < (lane + 1) * s.heads; ++column) {
    Index j = 0;
    for (; j + 4 <= s.features; j += 4) visit(Count<4>{}, column, j);
    for (; j < s.features; ++j) visit(Count<1>{}, column, j);
  }
  finish_settling(s, lane, sum(norm2));
}

// The step of a settled lane along c * x(head, feature), for |x| <= 1 and any c >= 0.
template <class T, class X>
void turn(const Lanes<T>& s, Index lane, double c, X x) {
  double m = 0;
  for_weights(s, lane, [&](Index h, Index j, Index at) { m += s.direction[at] * x(h, j); });
  const double of_w = c > 1 ? 1 / c : 1;
  const double of_tangent = c > 1 ? 1 : c;
  const auto next = [&](Index h, Index j, Index at) {
    return of_w * s.direction[at] + of_tangent * (x(h, j) - m * s.direction[at]);
  };
  double norm2 = 0;
  for_weights(s, lane,
              [&](Index h, Index j, Index at) { norm2 += next(h, j, at) * next(h, j, at); });
  if (norm2 > 1e-280) {  // Otherwise x lies along w, and there is nowhere to turn.
    const double inverse = 1 / __builtin_sqrt(norm2);
    for_weights(s, lane, [&](Index h, Index j, Index at) {
      s.direction[at] = T(next(h, j, at) * inverse) + T(0);
    });
    s.scale[lane] = 1;
  }
  s.scale_sum[lane] = s.scale[lane];
}

// Steps the biases of a lane by weight * residual[head].
template <class T>
HALFSPACES_INLINE void step_bias(const Lanes<T>& s, Index lane, double weight, const T* residual) {
  for (Index h = 0; h < s.heads; ++h) {
    T& bias = s.bias[lane * s.heads + h];
    bias = T(saturate(bias + saturate(weight * residual[h] * s.bias_gain[lane], kLargest<double>),
                      kScoreLimit<T>));
    s.bias_sum[lane * s.heads + h] += bias;
  }
}

template <class V>
HALFSPACES_INLINE V binary_residual(Loss loss, V sharpness, V score, ElementOf<V> label) {
  const Slope<V> slope = slope_of(loss, label * sharpness * score);
  return label * slope.top / slope.bottom;
}

// residual[c] = -sigma * d loss / d score[c], for every column c. Scores are finite.
template <class T>
HALFSPACES_INLINE void residuals(const Lanes<T>& s, Loss loss, const T* score, T label,
                                 T* residual) {
  using V = Vec<T>;
  if (s.heads == 1) {
    for (Index k = 0; k < s.lanes; k += kWidth<T>) {
      store(residual + k,
            binary_residual(loss, load<V>(s.sharpness + k), load<V>(score + k), label));
    }
    return;
  }
  for (Index k = 0, first = 0; k < s.lanes; ++k, first += s.heads) {
    T best = score[first];
    for (Index c = first; c < first + s.heads; ++c) best = score[c] > best ? score[c] : best;
    for (Index c = first; c < first + s.heads; ++c) {
      residual[c] = (score[c] - best) * s.sharpness[k];
    }
  }
  for (Index c = 0; c < s.columns; c += kWidth<T>) {
    const V t = load<V>(residual + c);
    const V limit = splat<V>(-kSaturation<V>);
    store(residual + c, one_where<V>(t > limit) * exp(max(t, limit)));
  }
  for (T* p = residual; p < residual + s.columns; p += s.heads) {
    T total = 0;
    for (Index h = 0; h < s.heads; ++h) total += p[h];
    const T inverse = 1 / total;
    const T size = loss == Loss::sigmoid ? p[Index(label)] * inverse : 1;
    for (Index h = 0; h < s.heads; ++h) p[h] *= -size * inverse;
    p[Index(label)] += size;
  }
}

// Scales wide_row to entries of at most 1, and returns the factor taken out: infinite or NaN if
// the row is not finite.
template <class T>
double shrink_wide_row(const Lanes<T>& s) {
  double largest = 1;
  for (Index j = 0; j < s.features; ++j) {
    const double size = magnitude(s.wide_row[j]);
    if (!(size <= kLargest<double>)) return size;
    if (size > largest) largest = size;
  }
  for (Index j = 0; j < s.features; ++j) s.wide_row[j] /= largest;
  return largest;
}

template <class T>
double widen(const Lanes<T>& s, const T* row) {
  for (Index j = 0; j < s.features; ++j) s.wide_row[j] = row[j];
  return shrink_wide_row(s);
}

// The scores of a lane on the row size * wide_row, without overflow.
template <class T>
void wide_scores(const Lanes<T>& s, Index lane, double size, T* score) {
  for (Index c = lane * s.heads; c < (lane + 1) * s.heads; ++c) {
    double total = 0;
    for (Index j = 0; j < s.features; ++j) {
      total +=
          s.direction[column_offset(s.layout, c) + feature_offset(s.layout, j)] * s.wide_row[j];
    }
    score[c] = T(saturate(total * s.scale[lane] * size + s.bias[c], kScoreLimit<T>));
  }
}

template <class T>
struct WideRow {
  double size;  // The row is size * wide_row.
  T label, weight;
};

// The whole step of one lane on one row, however large. Uses the last two rows of the scratch.
template <class T>
void step_on_wide_row(const Lanes<T>& s, Loss loss, Index lane, WideRow<T> row) {
  T* score = s.scratch + (kScratchRows - 2) * s.padded_columns;
  T* residual = score + s.padded_columns;
  settle(s, lane);
  wide_scores(s, lane, row.size, score);
  residuals(s, loss, score, row.label, residual);
  residual += lane * s.heads;
  turn(s, lane, double{s.gain[lane]} * row.weight * row.size,
       [&](Index h, Index j) { return residual[h] * s.wide_row[j]; });
  step_bias(s, lane, row.weight, residual);
}

}  // namespace
}  // namespace halfspaces
