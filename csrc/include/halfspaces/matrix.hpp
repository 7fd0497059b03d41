// Views of rows that the caller owns.
#pragma once

#include <cstdint>

namespace halfspaces {

using Index = std::int64_t;

enum class Dtype { f32, f64, f16, i8, i16, i32, i64, u8, u16, u32, u64 };

// Defined for float and double, the two precisions that the kernels compute in.
template <class T>
struct DtypeOf;
template <>
struct DtypeOf<float> {
  static constexpr Dtype value = Dtype::f32;
};
template <>
struct DtypeOf<double> {
  static constexpr Dtype value = Dtype::f64;
};

// Any strides work. Rows that are contiguous and of the precision in use are read in place;
// others are converted a block at a time.
struct Matrix {
  const void* data;
  Dtype dtype;
  Index rows;
  Index cols;
  Index row_stride;  // In bytes.
  Index col_stride;
};

template <class T>
constexpr Matrix row_major(const T* data, Index rows, Index cols) {
  return {data, DtypeOf<T>::value, rows, cols, cols * Index{sizeof(T)}, Index{sizeof(T)}};
}

// Compressed sparse rows, with strictly increasing column indices within each row.
struct CsrMatrix {
  const void* values;
  const void* indices;
  const void* indptr;  // rows + 1 offsets into values and indices.
  Dtype dtype;         // f32 or f64.
  Dtype index_dtype;   // i32 or i64, for both indices and indptr.
  Index rows;
  Index cols;
  Index capacity;  // The length of values and indices.
};

}  // namespace halfspaces
