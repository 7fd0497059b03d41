#include "halfspaces/learner.hpp"

#include <utility>

#include "bindings/common.hpp"

namespace halfspaces::bindings {
namespace {

std::vector<double> to_vector(const py::handle& values) {
  if (values.is_none()) return {};
  const auto array = values.cast<Array<double>>();
  return {array.data(), array.data() + array.size()};
}

py::tuple to_tuple(const Halfspaces& models) {
  return py::make_tuple(to_array(models.weights), to_array(models.bias));
}

template <class Function>
void for_fields(LearnerState& state, Function function) {
  function("direction", state.direction);
  function("lag", state.lag);
  function("total", state.total);
  function("scale", state.scale);
  function("scale_sum", state.scale_sum);
  function("bias", state.bias);
  function("bias_sum", state.bias_sum);
  function("bias_total", state.bias_total);
  function("pending", state.pending);
  function("pending_bias", state.pending_bias);
  function("kept_weights", state.kept.weights);
  function("kept_bias", state.kept.bias);
  function("waiting_rows", state.waiting_rows);
  function("waiting_labels", state.waiting_labels);
  function("waiting_weights", state.waiting_weights);
  function("epochs", state.epochs);
  function("epoch_factors", state.epoch_factors);
}

Learner make_learner(const py::kwargs& given) {
  LearnerOptions options;
  options.n_features = given["n_features"].cast<Index>();
  options.sigma = to_vector(given["sigma"]);
  options.step = to_vector(given["step"]);
  options.bias_step = to_vector(given["bias_step"]);
  options.w0 = to_vector(given["w0"]);
  options.b0 = to_vector(given["b0"]);
  options.loss = given["loss"].cast<Loss>();
  options.batch_size = given["batch_size"].cast<Index>();
  options.heads = given["heads"].cast<Index>();
  options.keep_every = given["keep_every"].cast<Index>();
  options.dtype = dtype_of(given["dtype"].cast<py::dtype>());
  return Learner(options);
}

template <class Rows>
void update(Learner& learner, const Rows& rows, const py::handle& y, const py::handle& weights) {
  const Dtype dtype = learner.options().dtype;
  const Targets targets{vector_of(y, dtype, rows.rows, "y"),
                        vector_of(weights, dtype, rows.rows, "sample_weight")};
  without_gil([&] { learner.update(rows, targets, signal_poll()); });
}

}  // namespace

void register_learner(py::module_& module) {
  py::enum_<Loss> losses(module, "Loss");
#define HALFSPACES_BIND(name, Type) losses.value(#name, Loss::name);
  HALFSPACES_LOSSES(HALFSPACES_BIND)
#undef HALFSPACES_BIND

  py::class_<Learner>(module, "Learner")
      .def(py::init(&make_learner))
      .def("update_dense", [](Learner& self, const py::array& x, py::handle y,
                              py::handle weights) { update(self, matrix_of(x), y, weights); })
      .def("update_sparse", [](Learner& self, py::handle x, py::handle y,
                               py::handle weights) { update(self, csr_of(x), y, weights); })
      .def("restart_average", &Learner::restart_average)
      .def("n_seen", &Learner::n_seen)
      .def("current", [](const Learner& self) { return to_tuple(self.current()); })
      .def("averaged", [](const Learner& self) { return to_tuple(self.averaged()); })
      .def("kept", [](const Learner& self) { return to_tuple(self.kept()); })
      .def(
          "state",
          [](const Learner& self, bool with_rows) {
            LearnerState state = with_rows ? self.state() : self.state_without_rows();
            py::dict fields;
            fields["n_seen"] = state.n_seen;
            for_fields(state,
                       [&](const char* name, auto& field) { fields[name] = to_array(field); });
            return fields;
          },
          py::arg("with_rows") = true)
      .def("restore", [](Learner& self, const py::dict& fields) {
        LearnerState state;
        state.n_seen = fields["n_seen"].cast<Index>();
        for_fields(state, [&](const char* name, auto& field) {
          if (fields.contains(name)) field = to_vector(fields[name]);
        });
        self.restore(state);
      });
}

}  // namespace halfspaces::bindings
