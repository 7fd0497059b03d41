#include "core/rows.hpp"

#include <algorithm>
#include <cmath>
#include <cstdio>
#include <cstring>
#include <limits>

#include "core/dispatch.hpp"
#include "core/parallel.hpp"

namespace halfspaces {
namespace {

struct Half {
  std::uint16_t bits;
  explicit operator double() const {
    const int exponent = (bits >> 10) & 31, fraction = bits & 1023;
    const double size = exponent == 31  ? (fraction ? std::nan("") : HUGE_VAL)
                        : exponent == 0 ? fraction * 0x1p-24
                                        : (1024 + fraction) * 0x1p-25 * (1 << exponent);
    return bits & 0x8000 ? -size : size;
  }
};

template <class Function>
void with_dtype(Dtype dtype, Function function) {
  // clang-format off
  switch (dtype) {
    case Dtype::f32: return function(float{});
    case Dtype::f64: return function(double{});
    case Dtype::f16: return function(Half{});
    case Dtype::i8: return function(std::int8_t{});
    case Dtype::i16: return function(std::int16_t{});
    case Dtype::i32: return function(std::int32_t{});
    case Dtype::i64: return function(std::int64_t{});
    case Dtype::u8: return function(std::uint8_t{});
    case Dtype::u16: return function(std::uint16_t{});
    case Dtype::u32: return function(std::uint32_t{});
    case Dtype::u64: return function(std::uint64_t{});
  }
  // clang-format on
  throw Error(Errc::invalid_argument, "unknown dtype");
}

template <class T, class Source>
T convert(Source value) {
  if constexpr (std::is_same_v<T, float> && std::is_same_v<Source, double>) {
    constexpr double largest = std::numeric_limits<float>::max();
    // value - value is 0 unless value is infinite or NaN; infinity must stay one.
    return static_cast<float>(
        std::fabs(value) > largest && value - value == 0 ? std::copysign(largest, value) : value);
  } else {
    return static_cast<T>(static_cast<double>(value));
  }
}

template <class T>
bool readable_in_place(const Matrix& m) {
  constexpr Index size = sizeof(T);
  return m.dtype == DtypeOf<T>::value && (m.col_stride == size || m.cols == 1) &&
         m.row_stride % size == 0 && reinterpret_cast<std::uintptr_t>(m.data) % size == 0;
}

[[noreturn]] void throw_not_finite(double value, Index row, Index column) {
  throw Error(Errc::not_finite, std::string("X has ") + (std::isnan(value) ? "NaN" : "infinity") +
                                    " at row " + std::to_string(row) + ", column " +
                                    std::to_string(column) + "; impute or drop it first");
}

template <class T>
void check_finite_as(const Matrix& matrix, const Execution& how) {
  const auto all_finite = in_precision<T>(HALFSPACES_KERNELS(row_kernels)).all_finite;
  const Index block = rows_holding(1 << 18, matrix.cols);
  const Index blocks = (matrix.rows + block - 1) / block;
  std::vector<std::vector<T>> buffers(worker_count(blocks, how));
  parallel_for(blocks, how, [&](Index b, int worker) {
    const Index first = b * block, count = std::min(block, matrix.rows - first);
    const RowSpan<T> span = read_rows(matrix, first, count, buffers[worker]);
    if (span.stride == matrix.cols && all_finite(span.values, count * matrix.cols)) return;
    for (Index r = 0; r < count; ++r) {
      check_finite_row(span.values + r * span.stride, matrix.cols, first + r);
    }
  });
}

template <class T, class I>
void check_csr_as(const CsrMatrix& matrix, const Poll& poll) {
  const auto all_finite = in_precision<T>(HALFSPACES_KERNELS(row_kernels)).all_finite;
  const T* values = static_cast<const T*>(matrix.values);
  const I* indices = static_cast<const I*>(matrix.indices);
  const I* indptr = static_cast<const I*>(matrix.indptr);
  bool sorted = true;
  for (Index i = 0; i < matrix.rows; ++i) {
    if (poll && i % 4096 == 4095) poll();
    const Index start = indptr[i], end = indptr[i + 1];
    if (start < 0 || end < start || end > matrix.capacity) {
      throw Error(Errc::invalid_argument,
                  "X.indptr is inconsistent at row " + std::to_string(i) +
                      "; its offsets must not decrease or pass the end of X.data");
    }
    if (start == end) continue;
    int descents = 0;
    for (Index e = start + 1; e < end; ++e) descents |= indices[e] <= indices[e - 1];
    if (!descents && indices[start] >= 0 && indices[end - 1] < matrix.cols &&
        all_finite(values + start, end - start)) {
      continue;
    }
    sorted = false;
    for (Index e = start; e < end; ++e) {
      if (indices[e] < 0 || indices[e] >= matrix.cols) {
        throw Error(Errc::invalid_argument,
                    "X has sparse column index " + std::to_string(indices[e]) + " at row " +
                        std::to_string(i) + ", out of range for " + std::to_string(matrix.cols) +
                        " columns; rebuild the matrix");
      }
      if (!std::isfinite(values[e])) throw_not_finite(values[e], i, indices[e]);
    }
  }
  if (!sorted) {
    throw Error(Errc::unsorted, "X has unsorted or repeated column indices; sum and sort them");
  }
}

}  // namespace

template <class T>
RowSpan<T> read_rows(const Matrix& matrix, Index first, Index count, std::vector<T>& buffer) {
  const char* start = static_cast<const char*>(matrix.data) + first * matrix.row_stride;
  if (readable_in_place<T>(matrix)) {
    return {reinterpret_cast<const T*>(start), matrix.row_stride / Index{sizeof(T)}};
  }
  if (static_cast<Index>(buffer.size()) < count * matrix.cols) buffer.resize(count * matrix.cols);
  with_dtype(matrix.dtype, [&, m = matrix, out = buffer.data()](auto source) {
    const auto copy = [&](Index r, Index j) {
      std::memcpy(&source, start + r * m.row_stride + j * m.col_stride, sizeof source);
      out[r * m.cols + j] = convert<T>(source);
    };
    if (std::abs(m.col_stride) <= std::abs(m.row_stride)) {
      for (Index r = 0; r < count; ++r) {
        for (Index j = 0; j < m.cols; ++j) copy(r, j);
      }
      return;
    }
    // Column-major: transpose in strips that use whole cache lines on both sides.
    for (Index strip = 0; strip < m.cols; strip += 8) {
      const Index end = std::min(strip + 8, m.cols);
      for (Index r = 0; r < count; ++r) {
        for (Index j = strip; j < end; ++j) copy(r, j);
      }
    }
  });
  return {buffer.data(), matrix.cols};
}

std::string describe(double value) {
  if (std::isnan(value)) return "NaN";
  char text[32];
  std::snprintf(text, sizeof text, "%.8g", value);
  return text;
}

template <class T>
void check_finite_row(const T* row, Index cols, Index row_number) {
  if (in_precision<T>(HALFSPACES_KERNELS(row_kernels)).all_finite(row, cols)) return;
  for (Index j = 0; j < cols; ++j) {
    if (!std::isfinite(row[j])) throw_not_finite(row[j], row_number, j);
  }
}

void check_finite(const Matrix& matrix, const Execution& how) {
  if (matrix.dtype == Dtype::f64) check_finite_as<double>(matrix, how);
  if (matrix.dtype == Dtype::f32 || matrix.dtype == Dtype::f16) check_finite_as<float>(matrix, how);
}

void check_csr(const CsrMatrix& matrix, const Poll& poll) {
  const bool single = matrix.dtype == Dtype::f32, narrow = matrix.index_dtype == Dtype::i32;
  if ((!single && matrix.dtype != Dtype::f64) || (!narrow && matrix.index_dtype != Dtype::i64)) {
    throw Error(Errc::invalid_argument,
                "a sparse X needs float32 or float64 values and int32 or int64 indices");
  }
  using std::int32_t, std::int64_t;
  (single ? (narrow ? check_csr_as<float, int32_t> : check_csr_as<float, int64_t>)
          : (narrow ? check_csr_as<double, int32_t> : check_csr_as<double, int64_t>))(matrix, poll);
}

template RowSpan<float> read_rows(const Matrix&, Index, Index, std::vector<float>&);
template RowSpan<double> read_rows(const Matrix&, Index, Index, std::vector<double>&);
template void check_finite_row(const float*, Index, Index);
template void check_finite_row(const double*, Index, Index);

}  // namespace halfspaces
