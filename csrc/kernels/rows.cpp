#include "kernels/rows.hpp"

#include "kernels/tiles.hpp"

namespace halfspaces {
namespace {

template <class T>
void score(const ScoreTask<T>& task) {
  // Few enough rows to stay in cache while every model visits them.
  constexpr Index kRows = 16;
  for (Index first = 0; first < task.count; first += kRows) {
    const Index count = task.count - first < kRows ? task.count - first : kRows;
    const Strided<T> out{task.out + first * task.models, task.models};
    dots<T>({{task.rows + first * task.stride, task.stride}, count, task.features},
            {task.weights, task.features}, task.models, out);
    if (task.bias == nullptr) continue;
    for (Index r = 0; r < count; ++r) {
      for (Index k = 0; k < task.models; ++k) out[r][k] += task.bias[k];
    }
  }
}

template <class T>
bool all_finite(const T* values, Index count) {
  using V = Vec<T>;
  MaskOf<V> finite = V{} == 0;
  Index j = 0;
  for (; j + kWidth<T> <= count; j += kWidth<T>) {
    prefetch(values + j, 2048);
    finite &= abs(load<V>(values + j)) <= kLargest<T>;
  }
  if (j < count) finite &= abs(load_features<false>(values + j, count - j)) <= kLargest<T>;
  return all(finite);
}

// Works in double whatever T is, so that equal values give equal results in every dtype.
template <class T, bool Drop>
void standardise(const T* row, Index features, const ColumnMap& columns, float* out) {
  const ColumnMap map = columns;  // A copy stays in registers.
  using V = Vec<double>;
  constexpr int W = kWidth<double>;
  Index j = 0;
  for (; j + W <= features; j += W) {
    if (j % 8 == 0) prefetch(row + j, 4096);
    const V x = load_as_doubles(row + j);
    const V z = (x - load<V>(map.centre + j)) * load<V>(map.factor + j);
    const V limit = load<V>(map.limit + j);
    const V kept = Drop ? (abs(z) < limit ? z : V{}) : min(max(z, -limit), limit);
    store(out + j, __builtin_convertvector(kept, Pack<float, W>));
  }
  for (; j < features; ++j) {
    const double z = (row[j] - map.centre[j]) * map.factor[j];
    const double limit = map.limit[j];
    out[j] =
        static_cast<float>(Drop ? (-limit < z && z < limit ? z : 0) : min(max(z, -limit), limit));
  }
}

template <class T>
void add_moments(const T* row, Index features, const ColumnMap& columns, double* sums) {
  const ColumnMap map = columns;
  double* squares = sums + features;
  double* peaks = squares + features;
  using V = Vec<double>;
  constexpr int W = kWidth<double>;
  Index j = 0;
  for (; j + W <= features; j += W) {
    if (j % 8 == 0) prefetch(row + j, 4096);
    const V half = load_as_doubles(row + j) * 0.5 - load<V>(map.centre + j) * 0.5;
    const V z = half * load<V>(map.factor + j) * 2;
    const V kept = abs(z) <= load<V>(map.limit + j) ? z : V{};
    store(sums + j, load<V>(sums + j) + kept);
    store(squares + j, load<V>(squares + j) + kept * kept);
    store(peaks + j, max(load<V>(peaks + j), abs(half)));
  }
  for (; j < features; ++j) {
    const double half = row[j] * 0.5 - map.centre[j] * 0.5;
    const double z = half * map.factor[j] * 2;
    const double kept = __builtin_fabs(z) <= map.limit[j] ? z : 0;
    sums[j] += kept;
    squares[j] += kept * kept;
    peaks[j] = max(peaks[j], __builtin_fabs(half));
  }
}

template <class T>
T squared_norm(const T* row, Index features) {
  return dot(row, row, features);
}

// Each half of a double is stirred by itself, and summed with the same half of the others.
template <class T>
std::uint64_t hash(const T* row, Index features, const std::uint32_t* salts) {
  constexpr int W = kWidth<double>;
  using Words = Pack<std::uint32_t, 2 * W>;
  const auto stirred = [](auto words, auto salt) {
    words = (words ^ (words >> 16)) * salt;
    return words ^ (words >> 13);
  };
  Words sums{};
  Index j = 0;
  for (; j + W <= features; j += W) {
    // Adding 0 turns -0 into 0.
    sums += stirred((Words)(load_as_doubles(row + j) + 0.0), load<Words>(salts + 2 * j));
  }
  std::uint32_t halves[2] = {};
  for (int k = 0; k < 2 * W; ++k) halves[k % 2] += sums[k];
  for (; j < features; ++j) {
    const double value = row[j] + 0.0;
    std::uint32_t words[2];
    __builtin_memcpy(words, &value, sizeof value);
    for (int k = 0; k < 2; ++k) halves[k] += stirred(words[k], salts[2 * j + k]);
  }
  return std::uint64_t{halves[1]} << 32 | halves[0];
}

template <class T>
constexpr RowKernels<T> kTable{
    score<T>,        all_finite<T>, standardise<T, false>, standardise<T, true>, add_moments<T>,
    squared_norm<T>, hash<T>};

}  // namespace

const BothPrecisions<RowKernels> HALFSPACES_ISA::row_kernels{kTable<float>, kTable<double>};

}  // namespace halfspaces
