// The functions behind halfspaces_capi.h. Each throws as the core does; Guarded makes it C.
#include <algorithm>
#include <atomic>
#include <cstdio>
#include <memory>
#include <optional>
#include <string>
#include <tuple>

#include "bindings/capi_checks.hpp"
#include "bindings/capi_classifier.hpp"
#include "bindings/source.hpp"
#include "halfspaces/learner.hpp"
#include "halfspaces/sampler.hpp"
#include "halfspaces/score.hpp"
#include "halfspaces_capi.h"

struct __attribute__((visibility("hidden"))) hs_learner {
  halfspaces::Learner* learner = nullptr;
  // Exactly one of these owns it.
  std::optional<halfspaces::Learner> own;
  pybind11::object owner;
};

struct __attribute__((visibility("hidden"))) hs_sampler {
  explicit hs_sampler(const halfspaces::bindings::Source& s)
      : precisions({s.marginal, s.stream, s.labelling}, {s.marginal, s.stream, s.labelling}) {}
  std::tuple<halfspaces::Sampler<float>, halfspaces::Sampler<double>> precisions;
  std::atomic<bool> busy{false};
};

namespace halfspaces::bindings {
namespace capi {
namespace {

static_assert(HS_INVALID_ARGUMENT == int(Errc::invalid_argument) &&
              HS_NOT_FINITE == int(Errc::not_finite) && HS_BAD_LABEL == int(Errc::bad_label) &&
              HS_UNSORTED == int(Errc::unsorted) && HS_BUSY == int(Errc::busy));
static_assert(HS_FLOAT32 == int(Dtype::f32) && HS_FLOAT64 == int(Dtype::f64));
static_assert(HS_SIGMOID == int(Loss::sigmoid) && HS_RAMP == int(Loss::ramp) &&
              HS_LOGISTIC == int(Loss::logistic) && HS_HINGE == int(Loss::hinge));
static_assert(HS_GAUSSIAN == int(Family::gaussian) && HS_LOG_CONCAVE == int(Family::log_concave) &&
              HS_EXPONENTIAL_TAIL == int(Family::exponential_tail) &&
              HS_STUDENT_T == int(Family::student_t) &&
              HS_UNIFORM_BALL == int(Family::uniform_ball) &&
              HS_UNIFORM_SPHERE == int(Family::uniform_sphere) &&
              HS_LAPLACE == int(Family::laplace));

// A fixed buffer, since reporting a lack of memory must not need any.
thread_local char last_error[512];

hs_status report(hs_status status, const char* message) {
  std::snprintf(last_error, sizeof last_error, "%s", message);
  return status;
}

template <auto function>
struct Guarded;

template <class... Arguments, void (*function)(Arguments...)>
struct Guarded<function> {
  static hs_status call(Arguments... arguments) {
    try {
      function(arguments...);
      return HS_OK;
    } catch (const Error& error) {
      return report(static_cast<hs_status>(error.code()), error.what());
    } catch (const Cancelled&) {
      return report(HS_CANCELLED, "the fit was cancelled by its progress function");
    } catch (const std::bad_alloc&) {
      return report(HS_NO_MEMORY, "out of memory");
    } catch (const std::exception& error) {
      return report(HS_INTERNAL, error.what());
    }
  }
};

Learner& learner_in(const hs_learner* handle) { return *given(handle, "learner")->learner; }

template <class T>
Learner& learner_for(const hs_learner* handle) {
  Learner& learner = learner_in(handle);
  if (learner.options().dtype != DtypeOf<T>::value) {
    refuse(sizeof(T) == 4 ? "the learner is float64; call the _f64 function"
                          : "the learner is float32; call the _f32 function");
  }
  return learner;
}

template <class T, class Use>
void with_sampler(hs_sampler* handle, Use use) {
  if (given(handle, "sampler")->busy.exchange(true, std::memory_order_acquire)) {
    throw Error(Errc::busy, "the sampler is in use by another thread; give each thread its own");
  }
  const auto release = [](hs_sampler* held) { held->busy.store(false, std::memory_order_release); };
  const std::unique_ptr<hs_sampler, decltype(release)> held(handle, release);
  use(std::get<Sampler<T>>(handle->precisions));
}

// The native object behind a Python one.
template <class Native>
py::object native_part(PyObject* object, const char* attribute, const char* wanted) {
  py::object part = py::getattr(given(object, "the object"), attribute, py::none());
  if (!py::isinstance<Native>(part)) {
    refuse(std::string("expected a ") + wanted + "; got " + Py_TYPE(object)->tp_name);
  }
  return part;
}

void learner_new(const hs_learner_options* c, hs_learner** out) {
  *given(out, "out") = nullptr;
  const Index lanes = counted(given(c, "options")->n_lanes, "n_lanes");
  LearnerOptions options;
  options.n_features = counted(c->n_features, "n_features");
  options.heads = counted(c->n_heads, "n_heads");
  if (static_cast<double>(lanes) * c->n_heads * c->n_features > 0x1p40) throw std::bad_alloc();
  if (c->loss > HS_HINGE || c->loss < HS_SIGMOID) refuse("loss is not an hs_loss");
  options.sigma = copied(given(c->sigma, "sigma"), lanes);
  options.step = copied(given(c->step, "step"), lanes);
  options.bias_step = copied(c->bias_step, lanes);
  options.w0 = copied(c->w0, lanes * c->n_heads * c->n_features);
  options.b0 = copied(c->b0, lanes * c->n_heads);
  options.loss = static_cast<Loss>(c->loss);
  options.batch_size = c->batch_size;
  options.dtype = static_cast<Dtype>(c->dtype);
  auto handle = std::make_unique<hs_learner>();
  handle->learner = &handle->own.emplace(options);
  *out = handle.release();
}

void learner_of(PyObject* sgd, hs_learner** out) {
  *given(out, "out") = nullptr;
  py::object owner = native_part<Learner>(sgd, "_learner", "SphereSGD");
  *out = new hs_learner{owner.cast<Learner*>(), std::nullopt, owner};
}

void learner_free(hs_learner* handle) {
  if (handle) drop_reference(handle->owner);
  delete handle;
}

void learner_describe(const hs_learner* handle, hs_learner_info* out) {
  const Learner& learner = learner_in(handle);
  const LearnerOptions& o = learner.options();
  *given(out, "out") = {o.n_features, static_cast<Index>(o.sigma.size()), o.heads, learner.n_seen(),
                        static_cast<hs_dtype>(o.dtype)};
}

void learner_restart_average(hs_learner* handle) { learner_in(handle).restart_average(); }

void learner_weights(const hs_learner* handle, int averaged, double* weights, double* bias) {
  const Learner& learner = learner_in(handle);
  const Halfspaces models = averaged ? learner.averaged() : learner.current();
  std::copy(models.weights.begin(), models.weights.end(), given(weights, "weights"));
  if (bias) std::copy(models.bias.begin(), models.bias.end(), bias);
}

void learner_run(hs_learner* handle, hs_sampler* sampler, Index n_steps) {
  Learner& learner = learner_in(handle);
  const auto train = [&](auto& typed) { typed.train(learner, n_steps); };
  learner.options().dtype == Dtype::f32 ? with_sampler<float>(sampler, train)
                                        : with_sampler<double>(sampler, train);
}

void sampler_new(const hs_sampler_options* c, hs_sampler** out) {
  *given(out, "out") = nullptr;
  const Index features = counted(given(c, "options")->n_features, "n_features");
  Source source{{static_cast<Family>(c->family), features, c->dof}, {c->seed}, {}};
  source.labelling.w_star = copied(c->w_star, features);
  if (c->flip_rate != 0) source.labelling.flips.emplace_back().probability = c->flip_rate;
  *out = new hs_sampler(source);
}

void sampler_of(PyObject* problem, hs_sampler** out) {
  *given(out, "out") = nullptr;
  const py::object source = native_part<Source>(problem, "_training_source", "Problem");
  *out = new hs_sampler(source.cast<const Source&>());
}

void sampler_free(hs_sampler* handle) { delete handle; }

template <class T>
void update(hs_learner* handle, const T* x, Index n_rows, Index n_features, const T* y,
            const T* row_weights) {
  const Matrix rows = row_major(given(x, "x"), n_rows, counted(n_features, "n_features"));
  learner_for<T>(handle).update(rows, {y, row_weights});
}

template <class T>
void update_csr(hs_learner* handle, const T* values, const std::int32_t* indices,
                const std::int32_t* indptr, Index n_rows, const T* y, const T* row_weights) {
  Learner& learner = learner_for<T>(handle);
  const auto dtype = static_cast<hs_dtype>(DtypeOf<T>::value);
  learner.update(
      sparse_view({values, indices, indptr, n_rows, learner.options().n_features, dtype}),
      {y, row_weights});
}

template <class T>
void score_rows(const T* x, Index n_rows, Index n_features, const T* weights, const T* bias,
                Index n_models, T* out) {
  score<T>(row_major(given(x, "x"), counted(n_rows, "n_rows"), counted(n_features, "n_features")),
           {given(weights, "weights"), bias, counted(n_models, "n_models")}, given(out, "out"));
}

template <class T>
void draw(hs_sampler* handle, Index first, T* x, Index n_rows, Index n_features, T* y) {
  with_sampler<T>(handle, [&](Sampler<T>& sampler) {
    if (n_features != sampler.marginal().n_features) {
      refuse("x has " + std::to_string(n_features) + " columns, but the sampler has n_features=" +
             std::to_string(sampler.marginal().n_features));
    }
    sampler.draw(first, n_rows, x, y);
  });
}

constexpr auto learner_update_f32 = update<float>;
constexpr auto learner_update_f64 = update<double>;
constexpr auto learner_update_csr_f32 = update_csr<float>;
constexpr auto learner_update_csr_f64 = update_csr<double>;
constexpr auto score_f32 = score_rows<float>;
constexpr auto score_f64 = score_rows<double>;
constexpr auto sampler_draw_f32 = draw<float>;
constexpr auto sampler_draw_f64 = draw<double>;

const char* error_message() { return last_error; }

#define HALFSPACES_ENTRY(name, parameters, arguments) Guarded<name>::call,
const hs_table kTable{sizeof(hs_table), error_message, HS_FUNCTIONS(HALFSPACES_ENTRY)};

}  // namespace
}  // namespace capi

void register_capi(py::module_& module) {
  module.attr("capi") = py::capsule(&capi::kTable, HS_CAPSULE_NAME);
}

}  // namespace halfspaces::bindings
