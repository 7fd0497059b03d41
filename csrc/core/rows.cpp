#include "core/rows.hpp"

#include <algorithm>
#include <atomic>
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
    const int exponent = (bits >> 10) & 31;
    const int fraction = bits & 1023;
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

// Writes the rows row_at(0) ... row_at(count - 1), row-major.
template <class T, class Source, class RowAt>
void convert_rows(const Matrix m, RowAt row_at, Index count, T* out) {
  const char* data = static_cast<const char*>(m.data);
  const auto read = [](const char* at) {
    Source source;
    std::memcpy(&source, at, sizeof source);
    return convert<T>(source);
  };
  if (std::abs(m.col_stride) <= std::abs(m.row_stride)) {
    for (Index r = 0; r < count; ++r) {
      const char* row = data + row_at(r) * m.row_stride;
      for (Index j = 0; j < m.cols; ++j) out[r * m.cols + j] = read(row + j * m.col_stride);
    }
    return;
  }
  // Column-major: transpose in strips that use whole cache lines on both sides. The runs down the
  // columns are too short for the processor to fetch ahead by itself.
  constexpr Index kStrip = 8;
  Index first = 0;
  for (; first + kStrip <= m.cols; first += kStrip) {
    const Index to_later = first + 2 * kStrip <= m.cols ? kStrip * m.col_stride : 0;
    for (Index r = 0; r < count; ++r) {
      const char* from = data + row_at(r) * m.row_stride + first * m.col_stride;
      const bool is_scattered = r > 0 && row_at(r) != row_at(r - 1) + 1;
      __builtin_prefetch(from + to_later + r % kStrip * m.col_stride);
      for (Index j = 0; is_scattered && j < kStrip; ++j) {
        __builtin_prefetch(from + to_later + j * m.col_stride);
      }
      for (Index j = 0; j < kStrip; ++j) {
        out[r * m.cols + first + j] = read(from + j * m.col_stride);
      }
    }
  }
  for (Index r = 0; first < m.cols && r < count; ++r) {
    const char* row = data + row_at(r) * m.row_stride;
    for (Index j = first; j < m.cols; ++j) out[r * m.cols + j] = read(row + j * m.col_stride);
  }
}

template <class T, class RowAt>
void convert_rows(const Matrix& matrix, RowAt row_at, Index count, std::vector<T>& buffer) {
  if (static_cast<Index>(buffer.size()) < count * matrix.cols) buffer.resize(count * matrix.cols);
  with_dtype(matrix.dtype, [&](auto source) {
    convert_rows<T, decltype(source)>(matrix, row_at, count, buffer.data());
  });
}

// Whether the matrix lies by columns, and those are finite.
template <class T>
bool has_finite_columns(const Matrix& matrix, const Execution& how) {
  Matrix turned = matrix;
  std::swap(turned.rows, turned.cols);
  std::swap(turned.row_stride, turned.col_stride);
  if (readable_in_place<T>(matrix) || !readable_in_place<T>(turned)) return false;
  const auto all_finite = in_precision<T>(HALFSPACES_KERNELS(row_kernels)).all_finite;
  std::atomic<bool> is_finite{true};
  const Index block = rows_holding(1 << 18, turned.cols);
  parallel_for((turned.rows + block - 1) / block, how, [&](Index b, int) {
    for (Index j = b * block; j < std::min((b + 1) * block, turned.rows); ++j) {
      const T* column =
          static_cast<const T*>(turned.data) + j * (turned.row_stride / Index{sizeof(T)});
      if (!all_finite(column, turned.cols)) is_finite = false;
    }
  });
  return is_finite;
}

[[noreturn]] void throw_not_finite(double value, Index row, Index column) {
  throw Error(Errc::not_finite, std::string("X has ") + (std::isnan(value) ? "NaN" : "infinity") +
                                    " at row " + std::to_string(row) + ", column " +
                                    std::to_string(column) + "; impute or drop it first");
}

template <class T>
void check_finite_as(const Matrix& matrix, const Execution& how) {
  if (has_finite_columns<T>(matrix, how)) return;
  const auto all_finite = in_precision<T>(HALFSPACES_KERNELS(row_kernels)).all_finite;
  const Index block = rows_holding(1 << 18, matrix.cols);
  const Index blocks = (matrix.rows + block - 1) / block;
  std::vector<std::vector<T>> buffers(worker_count(blocks, how));
  parallel_for(blocks, how, [&](Index b, int worker) {
    const Index first = b * block;
    const Index count = std::min(block, matrix.rows - first);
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
    const Index start = indptr[i];
    const Index end = indptr[i + 1];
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
  convert_rows(matrix, [first](Index r) { return first + r; }, count, buffer);
  return {buffer.data(), matrix.cols};
}

template <class T>
void read_rows(const Matrix& matrix, Selection chosen, std::vector<T>& buffer, const T** starts) {
  if (readable_in_place<T>(matrix)) {
    const Index stride = matrix.row_stride / Index{sizeof(T)};
    for (Index r = 0; r < chosen.count; ++r) {
      starts[r] = static_cast<const T*>(matrix.data) + chosen.rows[r] * stride;
    }
    return;
  }
  convert_rows(matrix, [rows = chosen.rows](Index r) { return rows[r]; }, chosen.count, buffer);
  for (Index r = 0; r < chosen.count; ++r) starts[r] = buffer.data() + r * matrix.cols;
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
  const bool single = matrix.dtype == Dtype::f32;
  const bool narrow = matrix.index_dtype == Dtype::i32;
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
template void read_rows(const Matrix&, Selection, std::vector<float>&, const float**);
template void read_rows(const Matrix&, Selection, std::vector<double>&, const double**);
template void check_finite_row(const float*, Index, Index);
template void check_finite_row(const double*, Index, Index);

}  // namespace halfspaces
