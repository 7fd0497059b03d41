#include "math/linalg.hpp"

#include <cmath>
#include <numeric>

#include "core/dispatch.hpp"
#include "core/parallel.hpp"
#include "core/rows.hpp"
#include "passes/panels.hpp"

namespace halfspaces::fitting {
namespace {

// Householder's reflections make `a` tridiagonal. Its rows then become the basis in which it is so.
void tridiagonalise(Index n, double* a, double* diagonal, Vector& beside, const Poll& poll) {
  Vector image(n);
  Vector gains(n);
  for (Index k = 0; k + 1 < n; ++k) {
    if (poll) poll();
    // The reflection I - gain v v' clears row k beyond its first neighbour; v takes its place.
    double* v = a + k * n;
    const double length = std::sqrt(std::inner_product(v + k + 1, v + n, v + k + 1, 0.0));
    beside[k] = -std::copysign(length, v[k + 1]);
    if (length < 1e-150) continue;
    v[k + 1] -= beside[k];
    gains[k] = -1 / (beside[k] * v[k + 1]);
    std::fill(image.begin(), image.end(), 0);
    for (Index i = k + 1; i < n; ++i) {
      for (Index j = k + 1; j < n; ++j) image[j] += gains[k] * v[i] * a[i * n + j];
    }
    const double along = gains[k] / 2 * std::inner_product(v + k + 1, v + n, &image[k + 1], 0.0);
    for (Index j = k + 1; j < n; ++j) image[j] -= along * v[j];
    for (Index i = k + 1; i < n; ++i) {
      for (Index j = k + 1; j < n; ++j) a[i * n + j] -= v[i] * image[j] + image[i] * v[j];
    }
  }
  Vector basis(n * n);
  for (Index k = 0; k < n; ++k) {
    diagonal[k] = a[k * n + k];
    basis[k * n + k] = 1;
  }
  for (Index k = n - 2; k >= 0; --k) {
    const double* v = a + k * n;
    for (Index i = k + 1; i < n; ++i) {
      double* row = &basis[i * n];
      const double along = gains[k] * std::inner_product(v + k + 1, v + n, row + k + 1, 0.0);
      for (Index j = k + 1; j < n; ++j) row[j] -= along * v[j];
    }
  }
  std::copy(basis.begin(), basis.end(), a);
}

// Then QR steps with Wilkinson's shift clear the neighbours of the diagonal, from the last one up.
void solve_symmetric(Index n, double* a, double* values, const Poll& poll) {
  Vector beside(n);
  tridiagonalise(n, a, values, beside, poll);
  double size = 0;
  for (Index k = 0; k < n; ++k) size = std::max({size, std::fabs(values[k]), std::fabs(beside[k])});
  const auto is_cleared = [&](Index k) { return !(std::fabs(beside[k]) > 1e-15 * size); };
  for (Index last = n - 1; last > 0;) {
    if (is_cleared(last - 1)) {
      --last;
      continue;
    }
    if (poll) poll();
    Index first = last - 1;
    while (first > 0 && !is_cleared(first - 1)) --first;
    const double half = (values[last - 1] - values[last]) / 2;
    const double off = beside[last - 1];
    const double shift =
        values[last] - off * off / (half + std::copysign(std::hypot(half, off), half));
    double x = values[first] - shift;
    double bulge = beside[first];
    for (Index k = first; k < last; ++k) {
      const double r = std::hypot(x, bulge);
      const double c = r > 0 ? x / r : 1;
      const double s = r > 0 ? bulge / r : 0;
      if (k > first) beside[k - 1] = r;
      const double p = values[k];
      const double q = values[k + 1];
      const double b = beside[k];
      values[k] = c * c * p + 2 * c * s * b + s * s * q;
      values[k + 1] = p + q - values[k];
      x = beside[k] = c * s * (q - p) + (c * c - s * s) * b;
      if (k + 1 < last) {
        bulge = s * beside[k + 1];
        beside[k + 1] *= c;
      }
      for (double *u = a + k * n, *v = u + n, *end = v; u < end; ++u, ++v) {
        const double before = *u;
        *u = c * before + s * *v;
        *v = c * *v - s * before;
      }
    }
  }
  for (Index k = 0; k < n; ++k) {
    const Index least = std::min_element(values + k, values + n) - values;
    if (least == k) continue;
    std::swap(values[k], values[least]);
    std::swap_ranges(a + k * n, a + k * n + n, a + least * n);
  }
}

// Copies the matrix to rows that start `stride` apart.
void copy_rows(View from, float* to, Index stride) {
  if (from.col_step == 1) {
    for (Index i = 0; i < from.rows; ++i) {
      std::copy_n(from.values + i * from.row_step, from.cols, to + i * stride);
    }
    return;
  }
  // A few columns at a time use whole cache lines on both sides.
  for (Index first = 0; first < from.cols; first += 8) {
    const Index count = std::min<Index>(8, from.cols - first);
    for (Index i = 0; i < from.rows; ++i) {
      const float* row = from.values + i * from.row_step + first * from.col_step;
      for (Index j = 0; j < count; ++j) to[i * stride + first + j] = row[j * from.col_step];
    }
  }
}

constexpr Index kFewRows = 4;

void multiply_few_rows(View a, View b, float* out) {
  const auto add_row = HALFSPACES_KERNELS(row_kernels).f32.add_row;
  Dense sums(a.rows, round_up(b.cols, kFitPadding));
  for (Index k = 0; k < b.rows; ++k) {
    for (Index i = 0; i < a.rows; ++i) {
      add_row(sums[i], a.values[i * a.row_step + k * a.col_step], b.values + k * b.row_step,
              b.cols);
    }
  }
  for (Index i = 0; i < a.rows; ++i) std::copy_n(sums[i], b.cols, out + i * b.cols);
}

}  // namespace

void multiply(View a, View b, float* out, const Execution& how) {
  const Index depth = a.cols;
  const Index height = std::max<Index>(64, rows_holding(1 << 22, depth * b.cols));
  const auto in_strips = [&](auto strip) {
    parallel_for((a.rows + height - 1) / height, how,
                 [&](Index p, int) { strip(p * height, std::min(height, a.rows - p * height)); });
  };
  if (depth == 0 || b.cols == 0) return (void)std::fill_n(out, a.rows * b.cols, 0.0f);
  // Long inner products of contiguous vectors need no copy of b.
  if (a.col_step == 1 && b.row_step == 1 && b.col_step == depth && depth > 4 * b.cols) {
    return in_strips([&](Index first, Index count) {
      HALFSPACES_KERNELS(row_kernels)
          .f32.score({a.values + first * a.row_step, a.row_step, count, depth, b.values, nullptr,
                      b.cols, out + first * b.cols});
    });
  }
  // A few rows would not repay a copy of b either.
  if (b.col_step == 1 && a.rows <= kFewRows) return multiply_few_rows(a, b, out);
  // Otherwise b is copied in panels that stay in cache, each of whole vectors.
  const Index width = std::min<Index>(96, round_up(b.cols, HALFSPACES_KERNELS(fit_kernels).width));
  const Buffer panels(round_up(b.cols, width) * depth * Index{sizeof(float)});
  for (Index first = 0; first < b.cols; first += width) {
    const View part{b.values + first * b.col_step, depth, std::min(width, b.cols - first),
                    b.row_step, b.col_step};
    copy_rows(part, panels.at<float>() + first * depth, width);
  }
  in_strips([&](Index top, Index count) {
    const bool is_direct = width == b.cols;
    std::vector<float> tile(is_direct ? 0 : count * width);
    float* to = is_direct ? out + top * width : tile.data();
    for (Index first = 0; first < b.cols; first += width) {
      HALFSPACES_KERNELS(fit_kernels)
          .multiply({a.values + top * a.row_step, a.row_step, a.col_step, count, depth,
                     panels.at<float>() + first * depth, width, to});
      for (Index i = 0; !is_direct && i < count; ++i) {
        std::copy_n(&tile[i * width], std::min(width, b.cols - first),
                    out + (top + i) * b.cols + first);
      }
    }
  });
}

Dense product(View a, View b, const Execution& how) {
  Dense out(a.rows, b.cols);
  multiply(a, b, out.values.data(), how);
  return out;
}

// The rows of `a` go in strips. For a run of columns at a time, the strips are packed to stay in
// cache, and each is multiplied by those up to itself.
Dense gram(View a, const Execution& how) {
  constexpr Index kStrip = 48;
  constexpr Index kTile = kStrip * kStrip;
  const Index n_strips = (a.rows + kStrip - 1) / kStrip;
  const Index run = std::min(a.cols, std::max<Index>(192, rows_holding(1 << 17, a.rows)));
  const Buffer packed(n_strips * run * kStrip * Index{sizeof(float)});
  const Buffer tiles(n_strips * (n_strips + 1) / 2 * kTile * Index{sizeof(float)});
  const auto strip = [&](Index s) { return packed.at<float>() + s * run * kStrip; };
  const auto height = [&](Index s) { return std::min(kStrip, a.rows - s * kStrip); };
  const auto tile = [&](Index s, Index t) {
    return tiles.at<float>() + (s * (s + 1) / 2 + t) * kTile;
  };
  for (Index first = 0; first < a.cols; first += run) {
    const Index depth = std::min(run, a.cols - first);
    for (Index s = 0; s < n_strips; ++s) {
      const float* from = a.values + s * kStrip * a.row_step + first * a.col_step;
      copy_rows({from, depth, height(s), a.col_step, a.row_step}, strip(s), kStrip);
    }
    const bool is_small = a.rows * a.rows * depth < (1 << 22);
    parallel_for(n_strips, {is_small ? 1 : how.threads, how.poll}, [&](Index task, int) {
      const Index s = n_strips - 1 - task;
      for (Index t = 0; t <= s; ++t) {
        HALFSPACES_KERNELS(fit_kernels)
            .multiply({strip(s), 1, kStrip, height(s), depth, strip(t), kStrip, tile(s, t), true});
      }
    });
  }
  Dense out(a.rows, a.rows);
  for (Index i = 0; i < a.rows; ++i) {
    for (Index j = 0; j <= i; ++j) {
      out[i][j] = out[j][i] = tile(i / kStrip, j / kStrip)[i % kStrip * kStrip + j % kStrip];
    }
  }
  return out;
}

Eigenpairs eigenpairs(const Dense& matrix, const Eigensolver& solver, const Poll& poll) {
  const Index n = matrix.rows;
  Vector vectors(matrix.values.begin(), matrix.values.end());
  Eigenpairs found{Vector(n), Dense(n, n)};
  if (n == 0) return found;
  solver ? solver(n, vectors.data(), found.values.data())
         : solve_symmetric(n, vectors.data(), found.values.data(), poll);
  for (double& value : found.values) value = std::max(value, 0.0);
  std::copy(vectors.begin(), vectors.end(), found.vectors.values.begin());
  return found;
}

}  // namespace halfspaces::fitting
