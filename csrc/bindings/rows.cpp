#include "core/rows.hpp"

#include "bindings/common.hpp"
#include "halfspaces/score.hpp"

namespace halfspaces::bindings {
namespace {

template <class T>
py::array score_as(const Matrix& rows, const Array<T>& weights, py::handle bias, int threads) {
  if (weights.ndim() != 2 || weights.shape(0) < 1 || weights.shape(1) != rows.cols) {
    throw Error(Errc::invalid_argument, "the weights do not match the columns of X");
  }
  const Index count = weights.shape(0);
  const LinearModels<T> models{
      weights.data(), static_cast<const T*>(vector_of(bias, DtypeOf<T>::value, count, "bias")),
      count};
  py::array_t<T> scores({rows.rows, count});
  T* out = scores.mutable_data();
  without_gil([&] { score(rows, models, out, {threads, signal_poll()}); });
  return scores;
}

template <class T>
py::array score_sparse_as(const CsrMatrix& rows, const Matrix& weights, py::handle bias,
                          int threads) {
  const T* biases = static_cast<const T*>(vector_of(bias, DtypeOf<T>::value, weights.rows, "bias"));
  py::array_t<T> scores({rows.rows, weights.rows});
  T* out = scores.mutable_data();
  without_gil([&] { score(rows, weights, biases, out, {threads, signal_poll()}); });
  return scores;
}

template <class T>
void softmax_in_place(py::array_t<T, py::array::c_style> scores, int threads) {
  if (scores.ndim() != 2 || scores.shape(1) < 1) {
    throw Error(Errc::invalid_argument, "the scores need a column for each class");
  }
  T* values = scores.mutable_data();
  without_gil([&] { softmax(values, scores.shape(0), scores.shape(1), {threads, signal_poll()}); });
}

}  // namespace

void register_rows(py::module_& module) {
  module.def("score",
             [](const py::array& x, const py::array& weights, py::handle bias, int threads) {
               return dtype_of(weights.dtype()) == Dtype::f32
                          ? score_as<float>(matrix_of(x), weights, bias, threads)
                          : score_as<double>(matrix_of(x), weights, bias, threads);
             });
  module.def("score_sparse", [](py::handle x, const py::array& weights, py::handle bias,
                                const py::dtype& precision, int threads) {
    const auto run =
        dtype_of(precision) == Dtype::f32 ? score_sparse_as<float> : score_sparse_as<double>;
    return run(csr_of(x), matrix_of(weights), bias, threads);
  });
  module.def("softmax", &softmax_in_place<float>, py::arg("scores").noconvert(),
             py::arg("threads"));
  module.def("softmax", &softmax_in_place<double>, py::arg("scores").noconvert(),
             py::arg("threads"));
  module.def("check_finite", [](const py::array& x, int threads) {
    const Matrix matrix = matrix_of(x);
    without_gil([&] { check_finite(matrix, {threads, signal_poll()}); });
  });
  module.def("check_csr", [](py::handle x) {
    const CsrMatrix matrix = csr_of(x);
    without_gil([&] { check_csr(matrix, signal_poll()); });
  });
}

}  // namespace halfspaces::bindings
