// The passes that read the caller's rows before any training. They work in double whatever T is,
// so that equal values give equal results in every dtype.
#pragma once

#include "kernels/rows.hpp"
#include "kernels/tiles.hpp"

namespace halfspaces {
namespace {

using Doubles = Vec<double>;
constexpr int kDoubles = kWidth<double>;

// Calls visit(Count<R>, first, read) on up to four rows at a time, which then share the loads of
// their columns' numbers. read(r, j) is a vector of row first + r, and fetches for a later row.
template <class T, class Visit>
HALFSPACES_INLINE void in_groups(RowList<T> rows, Visit visit) {
  const Index lead = 4 + 2048 / (rows.features * Index{sizeof(T)});
  in_fours(rows.count, [&](auto group, Index first) __attribute__((always_inline)) {
    const T* now[group.value];
    const T* later[group.value];
    for (int r = 0; r < group.value; ++r) {
      now[r] = rows.starts[first + r];
      later[r] = first + r + lead < rows.count ? rows.starts[first + r + lead] : now[r];
      prefetch(later[r] + rows.features - 1);
    }
    visit(group, first, [&](int r, Index j) __attribute__((always_inline)) {
      prefetch(later[r] + j);
      return load_as_doubles(now[r] + j);
    });
  });
}

// Calls visit(read, j, vector_at) for each vector of features. In the last one, the lanes past the
// end hold zeros.
template <class T, class Read, class Visit>
HALFSPACES_INLINE void along_features(RowList<T> rows, Index first, Read read, Visit visit) {
  Index j = 0;
  for (; j + kDoubles <= rows.features; j += kDoubles) {
    visit([&](int r) __attribute__((always_inline)) { return read(r, j); }, j, Count<1>{});
  }
  if (j == rows.features) return;
  const auto read_rest = [&](int r) __attribute__((always_inline)) {
    const Vec<T> rest = load_first(rows.starts[first + r] + j, int(rows.features - j));
    return __builtin_convertvector((permuted<kDoubles, Regular<1, 1, kDoubles>>(rest)), Doubles);
  };
  visit(read_rest, j, Count<0>{});
}

template <bool Whole, class V>
HALFSPACES_INLINE void store_features(ElementOf<V>* to, V values, Index left) {
  if constexpr (Whole) {
    store(to, values);
  } else {
    store_first(to, values, int(left));
  }
}

// What becomes of an entry beyond its limit.
enum class Beyond { zero, limit };

template <class T, Beyond Treatment>
void standardise(RowList<T> rows, const ColumnMap& columns, float* out) {
  const ColumnMap map = columns;  // A copy stays in registers.
  const Index d = rows.features;
  in_groups(rows, [&](auto group, Index first, auto read) __attribute__((always_inline)) {
    along_features(
        rows, first, read, [&](auto row, Index j, auto whole) __attribute__((always_inline)) {
          const Doubles centre = load_features<whole.value != 0>(map.centre + j, d - j);
          const Doubles factor = load_features<whole.value != 0>(map.factor + j, d - j);
          const Doubles limit = load_features<whole.value != 0>(map.limit + j, d - j);
#pragma GCC unroll 4
          for (int r = 0; r < decltype(group)::value; ++r) {
            const Doubles z = (row(r) - centre) * factor;
            const Doubles kept = Treatment == Beyond::limit ? max(min(z, limit), -limit)
                                 : abs(z) < limit           ? z
                                                            : Doubles{};
            store_features<whole.value != 0>(out + (first + r) * d + j,
                                             __builtin_convertvector(kept, Pack<float, kDoubles>),
                                             d - j);
          }
        });
  });
}

template <class T>
void add_moments(RowList<T> rows, const ColumnMap& columns, double* sums) {
  const ColumnMap map = columns;
  const Index d = rows.features;
  in_groups(rows, [&](auto group, Index first, auto read) __attribute__((always_inline)) {
    along_features(rows, first, read,
                   [&](auto row, Index j, auto whole) __attribute__((always_inline)) {
                     constexpr bool kWhole = whole.value != 0;
                     // Halves cannot overflow.
                     const Doubles half_centre = load_features<kWhole>(map.centre + j, d - j) * 0.5;
                     const Doubles factor = load_features<kWhole>(map.factor + j, d - j) * 2;
                     const Doubles limit = load_features<kWhole>(map.limit + j, d - j);
                     Doubles sum = load_features<kWhole>(sums + j, d - j);
                     Doubles squares = load_features<kWhole>(sums + d + j, d - j);
                     Doubles peak = load_features<kWhole>(sums + 2 * d + j, d - j);
#pragma GCC unroll 4
                     for (int r = 0; r < decltype(group)::value; ++r) {
                       const Doubles half = row(r) * 0.5 - half_centre;
                       const Doubles z = half * factor;
                       const Doubles kept = abs(z) <= limit ? z : Doubles{};
                       sum += kept;
                       squares += kept * kept;
                       peak = max(peak, abs(half));
                     }
                     store_features<kWhole>(sums + j, sum, d - j);
                     store_features<kWhole>(sums + d + j, squares, d - j);
                     store_features<kWhole>(sums + 2 * d + j, peak, d - j);
                   });
  });
}

// Each half of a double is stirred by itself, and summed with the same half of the others. Zero
// adds nothing.
template <class T>
void hash(RowList<T> rows, const std::uint32_t* salts, std::uint64_t* keys) {
  using Words = Pack<std::uint32_t, 2 * kDoubles>;
  in_groups(rows, [&](auto group, Index first, auto read) __attribute__((always_inline)) {
    Words sums[group.value] = {};
    along_features(rows, first, read, [&](auto row, Index j, auto) __attribute__((always_inline)) {
      const Words salt = load<Words>(salts + 2 * j);
#pragma GCC unroll 4
      for (int r = 0; r < decltype(group)::value; ++r) {
        Words words = (Words)(row(r) + 0.0);  // Adding 0 turns -0 into 0.
        words = (words ^ (words >> 16)) * salt;
        sums[r] += words ^ (words >> 13);
      }
    });
    for (int r = 0; r < group.value; ++r) {
      const auto halves = fold_to<2>(sums[r]);
      keys[first + r] = std::uint64_t{halves[1]} << 32 | halves[0];
    }
  });
}

}  // namespace
}  // namespace halfspaces
