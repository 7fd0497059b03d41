#include <algorithm>
#include <cmath>
#include <cstring>
#include <limits>

#include "core/dispatch.hpp"
#include "core/parallel.hpp"
#include "core/rows.hpp"
#include "halfspaces/block.hpp"
#include "kernels/fit.hpp"
#include "passes/columns.hpp"

namespace halfspaces {
namespace {

// A fixed number in [-1, 1) for each column. Rows are hashed by their product with these.
float direction_of(Index column) {
  std::uint64_t bits = static_cast<std::uint64_t>(column + 1) * 0x9e3779b97f4a7c15;
  bits = (bits ^ (bits >> 32)) * 0xd6e8feb86659fd93;
  return static_cast<float>(static_cast<std::int64_t>(bits) >> 40) * 0x1p-23f;
}

// `both` holds the row's squared norm and that product.
void summarise(const float (&both)[2], Index i, const Gathered& out) {
  const double limit = out.longest * out.longest;
  out.weights[i] = both[0] > limit ? static_cast<float>(std::sqrt(limit / both[0])) : 1;
  std::uint64_t bits;
  std::memcpy(&bits, both, sizeof bits);
  bits = (bits ^ (bits >> 32)) * 0x9e3779b97f4a7c15;
  out.keys[i] = bits ^ (bits >> 29);
}

void check_gathering(const Selection& selection, const ColumnMap& map, const Gathered& out) {
  if (!map.factor || !map.limit || (selection.count > 0 && (!out.weights || !out.keys))) {
    throw Error(Errc::invalid_argument, "the column map and the output need their arrays");
  }
  if (!(out.longest > 0)) throw Error(Errc::invalid_argument, "longest must be positive");
}

template <class T>
void gather_dense(const Matrix& matrix, const Selection& selection, const ColumnMap& map,
                  const Gathered& out, const Execution& how) {
  const auto standardise = in_precision<T>(HALFSPACES_KERNELS(row_kernels)).standardise;
  const auto measure = HALFSPACES_KERNELS(fit_kernels).measure;
  const Index d = matrix.cols, longest_run = rows_holding(1 << 14, d);
  std::vector<float> direction(d);
  for (Index j = 0; j < d; ++j) direction[j] = direction_of(j);

  const Index share = rows_holding(1 << 18, d), tasks = (selection.count + share - 1) / share;
  std::vector<std::vector<T>> buffers(worker_count(tasks, how));
  parallel_for(tasks, how, [&](Index task, int worker) {
    const Index *rows = selection.rows, end = std::min(selection.count, (task + 1) * share);
    for (Index i = task * share; i < end;) {
      // Consecutive rows are converted together, which is what makes column-major input fast.
      Index run = 1;
      while (run < longest_run && i + run < end && rows[i + run] == rows[i] + run) ++run;
      const RowSpan<T> span = read_rows(matrix, rows[i], run, buffers[worker]);
      for (Index r = 0; r < run; ++r, ++i) {
        float both[2];
        standardise(span.values + r * span.stride, d, map, out.values + i * d);
        measure(out.values + i * d, direction.data(), d, both);
        summarise(both, i, out);
      }
    }
  });
}

}  // namespace

void gather(const Matrix& matrix, const Selection& selection, const ColumnMap& map,
            const Gathered& out, const Execution& how) {
  check_selection(selection, matrix.rows);
  check_gathering(selection, map, out);
  if (matrix.cols < 1 || !map.centre || (selection.count > 0 && (!matrix.data || !out.values))) {
    throw Error(Errc::invalid_argument, "dense rows need columns, centres and room for values");
  }
  (matrix.dtype == Dtype::f32 ? gather_dense<float> : gather_dense<double>)(matrix, selection, map,
                                                                            out, how);
}

void gather(const CsrMatrix& matrix, const Selection& selection, const ColumnMap& map,
            const Gathered& out, const FilledColumns& filled, const Poll& poll) {
  check_selection(selection, matrix.rows);
  if (matrix.cols > std::numeric_limits<std::int32_t>::max()) {
    throw Error(Errc::invalid_argument, "X has more than 2^31 - 1 columns");
  }
  check_gathering(selection, map, out);
  if (!out.offsets) throw Error(Errc::invalid_argument, "sparse rows need room for offsets");
  for (Index k = 0; k < filled.count; ++k) {
    if (!filled.columns || filled.columns[k] < 0 || filled.columns[k] >= matrix.cols) {
      throw Error(Errc::invalid_argument, "a filled column is out of range");
    }
  }
  with_entries(matrix, [&](auto values, auto indices, auto indptr) {
    constexpr Index kEntriesAhead = 32;
    const Index last = Index{indptr[matrix.rows]} - 1;
    Index at = out.offsets[0] = 0;
    for (Index i = 0; i < selection.count; ++i) {
      if (poll && i % 4096 == 4095) poll();
      float both[2] = {};
      const auto put = [&](Index j, float z) {
        out.values[at] = z, out.columns[at] = static_cast<std::int32_t>(j), at += z != 0;
        both[0] += z * z, both[1] += z * direction_of(j);
      };
      for (Index k = 0; k < filled.count; ++k) {
        put(filled.columns[k], filled.values[i * filled.count + k]);
      }
      for (Index e = indptr[selection.rows[i]]; e < indptr[selection.rows[i] + 1]; ++e) {
        // The map is read at random. The next row is mostly the one that follows in memory.
        const Index j = indices[e], later = indices[std::min(e + kEntriesAhead, last)];
        __builtin_prefetch(map.factor + later), __builtin_prefetch(map.limit + later);
        put(j, static_cast<float>(
                   std::max(std::min(values[e] * map.factor[j], map.limit[j]), -map.limit[j])));
      }
      out.offsets[i + 1] = at;
      summarise(both, i, out);
    }
  });
}

}  // namespace halfspaces
