// Picks a kernel table for the active instruction set.
#pragma once

#include <type_traits>

#include "halfspaces/execution.hpp"
#include "kernels/table.hpp"

#if defined(HALFSPACES_HAS_AVX512)
#define HALFSPACES_KERNELS(name)              \
  (active_isa() == Isa::avx512 ? avx512::name \
   : active_isa() == Isa::avx2 ? avx2::name   \
                               : baseline::name)
#elif defined(HALFSPACES_HAS_AVX2)
#define HALFSPACES_KERNELS(name) (active_isa() == Isa::avx2 ? avx2::name : baseline::name)
#else
#define HALFSPACES_KERNELS(name) baseline::name
#endif

namespace halfspaces {

template <class T, template <class> class Table>
const Table<T>& in_precision(const BothPrecisions<Table>& tables) {
  if constexpr (std::is_same_v<T, float>) {
    return tables.f32;
  } else {
    return tables.f64;
  }
}

}  // namespace halfspaces
