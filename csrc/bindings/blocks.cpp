// Gathering the caller's rows into blocks, and summaries of their columns.
#include <algorithm>

#include "bindings/fit_views.hpp"
#include "passes/columns.hpp"

namespace halfspaces::bindings {
namespace {

ColumnMap map_of(const Array<double>& map, Index cols) {
  require(map.size() == 3 * cols, "the column map does not match X");
  return {map.data(), map.data() + cols, map.data() + 2 * cols};
}

py::tuple gather_dense(const py::array& x, const Array<Index>& rows, const Array<double>& map,
                       double longest, int threads) {
  const Matrix matrix = matrix_of(x);
  const ColumnMap columns = map_of(map, matrix.cols);
  Array<float> values({Index{rows.size()}, matrix.cols}), weights(rows.size());
  Array<std::uint64_t> keys(rows.size());
  const Gathered out{values.mutable_data(), weights.mutable_data(), keys.mutable_data(), longest};
  const Selection selection = selection_of(rows);
  without_gil([&] { gather(matrix, selection, columns, out, {threads, signal_poll()}); });
  return py::make_tuple(values, weights, keys);
}

py::tuple gather_sparse(py::handle x, const Array<Index>& rows, const Array<double>& map,
                        double longest, const Array<std::int32_t>& filled_columns,
                        const Array<float>& filled_values) {
  const CsrMatrix matrix = csr_of(x);
  const ColumnMap columns = map_of(map, matrix.cols);
  const Selection selection = selection_of(rows);
  const FilledColumns filled{filled_values.data(), filled_columns.data(), filled_columns.size()};
  require(filled_values.size() == filled.count * selection.count, "the filled columns do not fit");
  check_selection(selection, matrix.rows);
  Index room = filled_values.size();
  with_entries(matrix, [&](auto, auto, auto indptr) {
    for (Index i = 0; i < selection.count; ++i) {
      room += indptr[selection.rows[i] + 1] - indptr[selection.rows[i]];
    }
  });
  Array<float> values(room), weights(selection.count);
  Array<std::int32_t> indices(room);
  Array<Index> offsets(selection.count + 1);
  Array<std::uint64_t> keys(selection.count);
  const Gathered out{values.mutable_data(),  weights.mutable_data(), keys.mutable_data(), longest,
                     indices.mutable_data(), offsets.mutable_data()};
  without_gil([&] { gather(matrix, selection, columns, out, filled, signal_poll()); });
  return py::make_tuple(values, indices, offsets, weights, keys);
}

py::tuple quantiles(const py::array& x, double level, py::handle centre) {
  const Matrix matrix = matrix_of(x);
  Array<double> values(matrix.cols), counts(matrix.cols);
  const Quantile wanted{level, data_of<double>(centre, matrix.cols, "centre"),
                        values.mutable_data(), counts.mutable_data()};
  without_gil([&] { column_quantiles(matrix, wanted); });
  return py::make_tuple(values, counts);
}

Array<double> column_sizes(py::handle x, const Array<Index>& rows) {
  const CsrMatrix matrix = csr_of(x);
  Array<double> sums = zeros<double>({matrix.cols, 2});
  double* out = sums.mutable_data();
  const Selection selection = selection_of(rows);
  without_gil([&] { add_column_sizes(matrix, selection, out); });
  return sums;
}

Array<double> filled_columns(py::handle x, const Array<Index>& rows, const Array<Index>& columns) {
  const CsrMatrix matrix = csr_of(x);
  const Selection selection = selection_of(rows), chosen = selection_of(columns);
  check_selection(chosen, matrix.cols);
  std::vector<std::int32_t> slots(matrix.cols, -1);
  for (Index k = 0; k < chosen.count; ++k) slots[chosen.rows[k]] = static_cast<std::int32_t>(k);
  Array<double> values = zeros<double>({selection.count, chosen.count});
  double* out = values.mutable_data();
  without_gil([&] { fill_columns(matrix, selection, slots.data(), chosen.count, out); });
  return values;
}

Array<float> sums_by_set(py::handle rows, const Array<std::int32_t>& sets,
                         const Array<float>& weights, Index n_sets) {
  const Block block = block_of(rows);
  require(sets.size() == block.rows && weights.size() == block.rows, "the sets do not fit");
  Array<float> sums = zeros<float>({n_sets, block.cols});
  float* out = sums.mutable_data();
  without_gil([&] { add_rows_by_set(block, sets.data(), weights.data(), n_sets, out); });
  return sums;
}

}  // namespace

void register_blocks(py::module_& module) {
  module.def("gather_dense", &gather_dense);
  module.def("gather_sparse", &gather_sparse);
  module.def("column_quantiles", &quantiles);
  module.def("column_sizes", &column_sizes);
  module.def("filled_columns", &filled_columns);
  module.def("sums_by_set", &sums_by_set);
}

}  // namespace halfspaces::bindings
