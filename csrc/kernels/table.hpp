// Each area of the kernels exports one table of function pointers per instruction set.
//
// All else in a kernel file must have internal linkage, and use no standard-library template or
// static initialiser: the linker keeps one copy of an inline function, and it might be the AVX one.
#pragma once

#define HALFSPACES_DECLARE_KERNELS(Table, name) \
  namespace baseline {                          \
  extern const Table name;                      \
  }                                             \
  namespace avx2 {                              \
  extern const Table name;                      \
  }                                             \
  namespace avx512 {                            \
  extern const Table name;                      \
  }

namespace halfspaces {

template <template <class> class Table>
struct BothPrecisions {
  Table<float> f32;
  Table<double> f64;
};

}  // namespace halfspaces
