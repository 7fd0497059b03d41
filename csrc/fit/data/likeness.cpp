#include "fit/data/likeness.hpp"

#include <cmath>
#include <cstring>
#include <numeric>

namespace halfspaces::fitting {
namespace {

// By the mixing of SplitMix64.
std::uint64_t odd_factor_of(Index column) {
  std::uint64_t bits = std::uint64_t(column + 1) * 0x9E3779B97F4A7C15;
  bits = (bits ^ (bits >> 30)) * 0xBF58476D1CE4E5B9;
  bits = (bits ^ (bits >> 27)) * 0x94D049BB133111EB;
  return (bits ^ (bits >> 31)) | 1;
}

std::uint64_t bits_of(float value) {
  value += 0.0f;  // This turns -0 into 0.
  std::uint32_t bits;
  std::memcpy(&bits, &value, sizeof bits);
  return bits;
}

}  // namespace

void fingerprints(const Features& X, std::uint64_t* out, const Execution& how) {
  const CsrMatrix* sparse = X.sparse();
  Keys factors(sparse ? 0 : X.cols());
  for (Index j = 0; j < size_of(factors); ++j) factors[j] = odd_factor_of(j);
  const Index step = rows_holding(1 << 17, sparse ? sparse->capacity / X.rows() : X.cols());
  parallel_for((X.rows() + step - 1) / step, how, [&](Index part, int) {
    Indices rows(std::min(step, X.rows() - part * step));
    std::iota(rows.begin(), rows.end(), part * step);
    std::uint64_t* own = out + part * step;
    if (sparse) {
      std::fill_n(own, rows.size(), 0);
      const auto add = [&](Index i, Index j, double value) {
        own[i] += bits_of(float(value)) * odd_factor_of(j);
      };
      return X.each_entry(selection_of(rows), add, [](Index) {});
    }
    X.each_row(selection_of(rows), [&](Index i, const auto* row) {
      std::uint64_t sum = 0;
      for (Index j = 0; j < X.cols(); ++j) sum += bits_of(float(row[j])) * factors[j];
      own[i] = sum;
    });
  });
}

void unit_rows(const Features& X, Selection chosen, const double* centre, const double* factor,
               float limit, float* out) {
  const Vector limits(X.cols(), limit);
  X.each_list(chosen, [&](Index first, auto list) {
    kernels_for(list).unit_rows(list, {centre, factor, limits.data()}, out + first * list.features);
  });
}

}  // namespace halfspaces::fitting
