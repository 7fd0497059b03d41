#include "core/class_tables.hpp"

#include <algorithm>

#include "core/dispatch.hpp"
#include "halfspaces/error.hpp"
#include "kernels/rows.hpp"

namespace halfspaces {
namespace {

template <class T>
struct ClassTable {
  const T* values;
  Index row_step, column_step;
  T operator()(Index r, Index k) const { return values[r * row_step + k * column_step]; }
};

// Checks the table and any labels, and calls function(ClassTable).
template <class Function>
void with_table(const Matrix& table, const std::int32_t* labels, Function function) {
  const Index size = table.dtype == Dtype::f32 ? 4 : 8;
  const bool is_float = table.dtype == Dtype::f32 || table.dtype == Dtype::f64;
  const Index address = Index(reinterpret_cast<std::uintptr_t>(table.data));
  if (!is_float || table.cols < 1 || (address | table.row_stride | table.col_stride) % size != 0) {
    throw Error(Errc::invalid_argument, "the table needs aligned columns of float32 or float64");
  }
  const auto n_classes = static_cast<std::uint32_t>(table.cols);
  int bad = 0;
  for (Index r = 0; labels && r < table.rows; ++r) bad |= std::uint32_t(labels[r]) >= n_classes;
  if (bad) throw Error(Errc::bad_label, "a class number is out of range");
  const auto as = [&](auto zero) {
    using T = decltype(zero);
    return ClassTable<T>{static_cast<const T*>(table.data), table.row_stride / size,
                         table.col_stride / size};
  };
  table.dtype == Dtype::f32 ? function(as(0.0f)) : function(as(0.0));
}

}  // namespace

void class_chances(const Matrix& logits, double power, Observed observed, double* out) {
  with_table(logits, observed.labels, [&](auto table) {
    if (table.row_step != 1 && logits.rows > 1) {
      throw Error(Errc::invalid_argument, "the logits must be stored by column");
    }
    in_precision<decltype(table(0, 0))>(HALFSPACES_KERNELS(row_kernels))
        .softmax_by_column({table.values, table.column_step, logits.rows, logits.cols, power,
                            observed.likelihoods, observed.labels, out});
  });
}

void entries_at(const Matrix& table, const std::int32_t* labels, double* out) {
  with_table(table, labels, [&](auto entry) {
    for (Index r = 0; r < table.rows; ++r) out[r] = entry(r, labels[r]);
  });
}

void sums_by_label(const Matrix& table, const std::int32_t* labels, const double* weights,
                   double* out) {
  const Index n_classes = table.cols;
  std::fill_n(out, n_classes * n_classes, 0);
  with_table(table, labels, [&](auto entry) {
    // A few columns at a time use whole cache lines of the sums, and read memory in few streams.
    constexpr Index kColumns = 8;
    for (Index first = 0; first < n_classes; first += kColumns) {
      const Index last = std::min(first + kColumns, n_classes);
      for (Index r = 0; r < table.rows; ++r) {
        double* sums = out + labels[r] * n_classes;
        const double weight = weights[r];
        for (Index k = first; k < last; ++k) sums[k] += weight * entry(r, k);
      }
    }
  });
}

}  // namespace halfspaces
