#include "passes/columns.hpp"

#include <algorithm>
#include <cmath>
#include <cstring>

#include "core/dispatch.hpp"
#include "core/rows.hpp"

namespace halfspaces {

void check_selection(const Selection& selection, Index rows) {
  if (selection.count < 0 || (!selection.rows && selection.count > 0)) {
    throw Error(Errc::invalid_argument, "a selection needs its row numbers");
  }
  bool bad = false;
  for (Index i = 0; i < selection.count; ++i) {
    bad |= static_cast<std::uint64_t>(selection.rows[i]) >= static_cast<std::uint64_t>(rows);
  }
  if (bad) throw Error(Errc::invalid_argument, "a row number is out of range");
}

void column_quantiles(const Matrix& matrix, const Quantile& wanted) {
  if (matrix.rows < 1 || !(wanted.level > 0 && wanted.level <= 1)) {
    throw Error(Errc::invalid_argument, "a quantile needs rows, and a level in (0, 1]");
  }
  std::vector<double> buffer, scratch(2 * matrix.rows * kFitPadding);
  const Index strip = rows_holding(1 << 12, matrix.rows) / 8 * 8 + 8;
  for (Index j = 0; j < matrix.cols; j += strip) {
    Matrix part = matrix;
    part.data = static_cast<const char*>(matrix.data) + j * matrix.col_stride;
    part.cols = std::min(strip, matrix.cols - j);
    const RowSpan<double> span = read_rows(part, 0, part.rows, buffer);
    HALFSPACES_KERNELS(fit_kernels)
        .quantiles(span.values, span.stride, part.rows, part.cols,
                   {wanted.level, wanted.centre ? wanted.centre + j : nullptr, wanted.value + j,
                    wanted.count + j},
                   scratch.data());
  }
}

void add_column_sizes(const CsrMatrix& matrix, const Selection& selection, double* out) {
  check_selection(selection, matrix.rows);
  with_entries(matrix, [&](auto values, auto indices, auto indptr) {
    for (Index i = 0; i < selection.count; ++i) {
      for (Index e = indptr[selection.rows[i]]; e < indptr[selection.rows[i] + 1]; ++e) {
        const double size = std::fabs(double{values[e]});
        if (size == 0) continue;
        // The bits of a double, read as an integer, are a piecewise linear logarithm.
        std::int64_t bits;
        std::memcpy(&bits, &size, sizeof bits);
        double* sums = out + 2 * Index{indices[e]};
        sums[0] += 1;
        sums[1] += (static_cast<double>(bits) * 0x1p-52 - 1022.957) * 0.6931471805599453;
      }
    }
  });
}

void add_rows_by_set(const Block& block, const std::int32_t* sets, const float* weights,
                     Index n_sets, float* out) {
  for (Index i = 0; i < block.rows; ++i) {
    if (sets[i] < 0 || sets[i] >= n_sets) throw Error(Errc::bad_label, "a set is out of range");
    float* sum = out + sets[i] * block.cols;
    const float weight = weights[i];
    if (block.offsets) {
      for (Index e = block.offsets[i]; e < block.offsets[i + 1]; ++e) {
        sum[block.columns[e]] += weight * block.values[e];
      }
    } else {
      const float* row = block.values + i * block.cols;
      for (Index j = 0; j < block.cols; ++j) sum[j] += weight * row[j];
    }
  }
}

void fill_columns(const CsrMatrix& matrix, const Selection& selection, const std::int32_t* slots,
                  Index width, double* out) {
  check_selection(selection, matrix.rows);
  with_entries(matrix, [&](auto values, auto indices, auto indptr) {
    for (Index i = 0; i < selection.count; ++i) {
      for (Index e = indptr[selection.rows[i]]; e < indptr[selection.rows[i] + 1]; ++e) {
        const Index slot = slots[indices[e]];
        if (slot >= 0 && slot < width) out[i * width + slot] = values[e];
      }
    }
  });
}

}  // namespace halfspaces
