// The audit's passes over all rows.
#include "bindings/fit_call.hpp"
#include "core/class_tables.hpp"
#include "fit/data/likeness.hpp"

namespace halfspaces::bindings {
namespace {

const std::int32_t* label_for_each_row(const Array<std::int32_t>& labels, const Matrix& table) {
  if (labels.ndim() != 1 || labels.size() != table.rows) refuse("each row needs one label");
  return labels.data();
}

py::array chances(const py::array& logits, double power, py::handle likelihoods,
                  py::handle labels) {
  const Matrix table = matrix_of(logits);
  Array<double> matrix;
  Array<std::int32_t> given;
  Observed observed;
  if (!likelihoods.is_none()) {
    matrix = likelihoods.cast<Array<double>>();
    given = labels.cast<Array<std::int32_t>>();
    if (matrix.size() != table.cols * table.cols)
      refuse("the likelihoods do not match the classes");
    observed = {matrix.data(), label_for_each_row(given, table)};
  }
  py::array_t<double, py::array::f_style> result({table.rows, table.cols});
  double* out = result.mutable_data();
  without_gil([&] { class_chances(table, power, observed, out); });
  return result;
}

py::array entries(const py::array& values, const Array<std::int32_t>& columns) {
  const Matrix table = matrix_of(values);
  const std::int32_t* chosen = label_for_each_row(columns, table);
  py::array_t<double> result(table.rows);
  double* out = result.mutable_data();
  without_gil([&] { entries_at(table, chosen, out); });
  return result;
}

py::array sums(const py::array& values, const Array<std::int32_t>& labels,
               const Array<double>& weights) {
  const Matrix table = matrix_of(values);
  const std::int32_t* given = label_for_each_row(labels, table);
  if (weights.size() != table.rows) refuse("each row needs one weight");
  py::array_t<double> result({table.cols, table.cols});
  double* out = result.mutable_data();
  without_gil([&] { sums_by_label(table, given, weights.data(), out); });
  return result;
}

py::array fingerprints(const py::object& x, int threads) {
  const fitting::Features X = LabelledView::features_of(x);
  py::array_t<std::uint64_t> result(X.rows());
  std::uint64_t* out = result.mutable_data();
  without_gil([&] { fitting::fingerprints(X, out, {threads, signal_poll()}); });
  return result;
}

py::array unit_rows(const py::object& x, const Array<Index>& rows, const Array<double>& centre,
                    const Array<double>& factor, float limit) {
  const fitting::Features X = LabelledView::features_of(x);
  const Selection chosen{rows.data(), rows.size()};
  const auto is_row = [&](Index row) { return row >= 0 && row < X.rows(); };
  if (centre.size() != X.cols() || factor.size() != X.cols() ||
      !std::all_of(chosen.rows, chosen.rows + chosen.count, is_row)) {
    refuse("the rows or the scaling do not match X");
  }
  py::array_t<float> result({chosen.count, X.cols()});
  float* out = result.mutable_data();
  without_gil([&] { fitting::unit_rows(X, chosen, centre.data(), factor.data(), limit, out); });
  return result;
}

}  // namespace

void register_audit(py::module_& module) {
  module.def("class_chances", &chances);
  module.def("fingerprints", &fingerprints);
  module.def("unit_rows", &unit_rows);
  module.def("entries_at", &entries);
  module.def("sums_by_label", &sums);
}

}  // namespace halfspaces::bindings
