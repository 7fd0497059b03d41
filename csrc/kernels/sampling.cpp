#include "kernels/variates.hpp"

namespace halfspaces {
namespace {

// Marsaglia and Tsang: with k = shape - 1/3, z normal and v = (1 + z / sqrt(9 k))^3, k v is
// Gamma(shape) given that log U < z^2 / 2 + k (1 - v + log v). Over 95% of proposals pass.
void chi_square(BitSource& source, double dof, double numerator, double* out, Index count) {
  using V = Vec<double>;
  const double k = dof / 2 - 1.0 / 3;
  const double spread = 1 / (3 * __builtin_sqrt(k));
  const double factor = 2 * k / numerator;
  alignas(64) double value[kBatch];
  alignas(64) double slack[kBatch];
  for (Index done = 0; done < count;) {
    const Index batch = batch_for(count - done);
    fill<Gaussian>(source, value, batch);
    fill<Uniform>(source, slack, batch);
    for (Index i = 0; i < batch; i += kLanes<V>) store(slack + i, log(load<V>(slack + i)));
    for (Index i = 0; i < batch; i += kLanes<V>) {
      // A negative root is clamped to a value that never passes.
      const V z = load<V>(value + i);
      const V root = max(z * spread + 1, splat<V>(1e-50));
      const V v = root * root * root;
      store(slack + i, z * z * 0.5 + (1 - v + log(v)) * k - load<V>(slack + i));
      store(value + i, v * factor);
    }
    for (Index i = 0; i < batch && done < count; ++i) {
      out[done] = value[i];
      done += slack[i] > 0;
    }
  }
}

// The commonest case needs no rejection: chi2(3) = z^2 - 2 log U.
void chi_square_3(BitSource& source, double numerator, double* out, Index count) {
  using V = Vec<double>;
  alignas(64) double uniform[kBatch];
  fill<Gaussian>(source, out, count);
  for (Index done = 0; done < count; done += kBatch) {
    const Index batch = batch_for(count - done);
    fill<Uniform>(source, uniform, batch);
    for (Index i = 0; i < batch && done + i < count; i += kLanes<V>) {
      const V z = load<V>(out + done + i);
      store(out + done + i, (z * z - 2 * log(load<V>(uniform + i))) * (1 / numerator));
    }
  }
}

void chi(BitSource& source, double dof, double numerator, bool inverse, double* out, Index count) {
  using V = Vec<double>;
  if (dof == 3) {
    chi_square_3(source, numerator, out, count);
  } else {
    chi_square(source, dof, numerator, out, count);
  }
  for (Index i = 0; i < count; i += kLanes<V>) {
    const V square = load<V>(out + i);
    store(out + i, sqrt(inverse ? 1 / square : square));
  }
}

void ball(BitSource& source, double radius, double dimension, double* out, Index count) {
  using V = Vec<double>;
  fill<Uniform>(source, out, count);
  for (Index i = 0; i < count; i += kLanes<V>) {
    store(out + i, exp(log(load<V>(out + i)) * (1 / dimension)) * radius);
  }
}

template <class T>
HALFSPACES_INLINE T length(const T* row, Index features) {
  using V = Vec<T>;
  V squares{};
  Index j = 0;
  for (; j + kWidth<T> <= features; j += kWidth<T>) {
    squares = fma(load<V>(row + j), load<V>(row + j), squares);
  }
  T total = sum(squares);
  for (; j < features; ++j) total += row[j] * row[j];
  // A lone entry can round to zero.
  return static_cast<T>(__builtin_sqrt(total + 1e-60));
}

// Fixed, unless it is 0, is the number of features: loop overhead would dominate a narrow row.
template <class T, int Fixed = 4>
void scale_rows(T* rows, Index count, Index given, const double* factors, bool normalise) {
  if constexpr (Fixed > 0) {
    if (given != Fixed) return scale_rows<T, Fixed - 1>(rows, count, given, factors, normalise);
  }
  const Index features = Fixed > 0 ? Fixed : given;
  for (Index i = 0; i < count; ++i, rows += features) {
    T factor = static_cast<T>(factors[i]);
    if (normalise) factor /= length(rows, features);
    if (features < kWidth<T>) {
      for (Index j = 0; j < features; ++j) rows[j] *= factor;
      continue;
    }
    // The last vector may overlap the one before, so it is read before that is written.
    const Index last = features - kWidth<T>;
    const Vec<T> end = load<Vec<T>>(rows + last);
    for (Index j = 0; j < last; j += kWidth<T>) store(rows + j, load<Vec<T>>(rows + j) * factor);
    store(rows + last, end * factor);
  }
}

template <class T>
void mark(const RegionTest<T>& given, const T* first, const T* second, T* keep, Index count) {
  using V = Vec<T>;
  const RegionTest<T> region = given;
  for (Index i = 0; i < count; i += kWidth<T>) {
    const V a = load<V>(first + i);
    const V b = load<V>(second + i);
    const V before = load<V>(keep + i);
    const auto along = [&](Normal<T> normal) { return a * normal.a + b * normal.b; };
    auto inside = (a * a + b * b >= region.radius2) & (along(region.band) >= region.band_low) &
                  (along(region.band) < region.band_high);
    if (region.has_wedge) {
      inside &= (along(region.wedge_start) >= 0) ^ (along(region.wedge_end) >= 0);
    }
    store(keep + i, inside ? before * region.keep : before);
  }
}

template <class T>
void label(T* a, const T* keep, const T* draw, Index count) {
  using V = Vec<T>;
  for (Index i = 0; i < count; i += kWidth<T>) {
    const auto positive = (load<V>(a + i) >= 0) ^ (load<V>(draw + i) > load<V>(keep + i));
    store(a + i, positive ? splat<V>(1) : splat<V>(-1));
  }
}

template <class T>
constexpr SamplingKernels<T> kTable{fill<Uniform, T>, fill<Gaussian, T>, fill<Laplace, T>,
                                    scale_rows<T>,    mark<T>,           label<T>};

}  // namespace

const BothPrecisions<SamplingKernels> HALFSPACES_ISA::sampling_kernels{kTable<float>,
                                                                       kTable<double>};
const RadialKernels HALFSPACES_ISA::radial_kernels{chi, ball, fill_words};

}  // namespace halfspaces
