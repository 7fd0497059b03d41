// The C interface of the halfspaces Python package, for Cython, C and C++ extension modules.
//
// Nothing is linked: hs_import() fetches a table of functions from the installed package. Call it
// once in each source file. Only the functions marked "GIL" need the GIL.
//
// Arrays are row-major and belong to the caller. A call that fails leaves its learner as it was.
#ifndef HALFSPACES_CAPI_H
#define HALFSPACES_CAPI_H

#include <Python.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

typedef enum hs_status {
  HS_OK = 0,
  HS_INVALID_ARGUMENT = 1,  // A size or setting is out of range, or a pointer is null.
  HS_NOT_FINITE = 2,        // A row holds NaN or infinity.
  HS_BAD_LABEL = 3,         // A label or row weight is not allowed.
  HS_UNSORTED = 4,          // A sparse row has unsorted or repeated column indices.
  HS_BUSY = 5,              // Another thread is using the learner or sampler.
  HS_NO_MEMORY = 6,
  HS_NOT_IMPORTED = 7,  // hs_import() has not been called in this source file.
  HS_INTERNAL = 8
} hs_status;

typedef enum hs_dtype { HS_FLOAT32, HS_FLOAT64 } hs_dtype;
typedef enum hs_loss { HS_SIGMOID, HS_RAMP, HS_LOGISTIC, HS_HINGE } hs_loss;
typedef enum hs_family {
  HS_GAUSSIAN,
  HS_LOG_CONCAVE,
  HS_EXPONENTIAL_TAIL,
  HS_STUDENT_T,
  HS_UNIFORM_BALL,
  HS_UNIFORM_SPHERE,
  HS_LAPLACE
} hs_family;

typedef struct hs_learner hs_learner;
typedef struct hs_sampler hs_sampler;

// The arguments of SphereSGD. A learner holds n_lanes * n_heads models.
typedef struct hs_learner_options {
  int64_t n_features;
  int64_t n_lanes;
  const double* sigma;      // (n_lanes)
  const double* step;       // (n_lanes)
  const double* bias_step;  // (n_lanes); null keeps the bias fixed.
  const double* w0;         // (n_lanes, n_heads, n_features); null means e1.
  const double* b0;         // (n_lanes, n_heads); null means 0.
  int64_t batch_size;
  int64_t n_heads;  // 1 for labels -1 and +1; otherwise the number of classes.
  hs_loss loss;
  hs_dtype dtype;
} hs_learner_options;

typedef struct hs_sampler_options {
  int64_t n_features;
  uint64_t seed;
  const double* w_star;  // A unit vector; the label is the sign of <w_star, x>. Null for none.
  double flip_rate;      // The probability that a label is negated.
  double dof;            // For HS_STUDENT_T.
  hs_family family;
} hs_sampler_options;

typedef struct hs_learner_info {
  int64_t n_features, n_lanes, n_heads, n_seen;
  hs_dtype dtype;
} hs_learner_info;

// One lane, batches of one row, two classes, the sigmoid loss and float32.
static inline hs_learner_options hs_learner_defaults(int64_t n_features, const double* sigma,
                                                     const double* step) {
  hs_learner_options options = {n_features, 1, sigma, step,       NULL,      NULL,
                                NULL,       1, 1,     HS_SIGMOID, HS_FLOAT32};
  return options;
}

// Gaussian rows without labels.
static inline hs_sampler_options hs_sampler_defaults(int64_t n_features, uint64_t seed) {
  hs_sampler_options options = {n_features, seed, NULL, 0, 3, HS_GAUSSIAN};
  return options;
}

// F(name, parameters, arguments) for each function hs_<name> that returns an hs_status. Compiled
// callers depend on the order, so new functions go at the end, and no struct above ever changes.
// clang-format off
#define HS_FUNCTIONS(F)                                                                            \
  F(learner_new, (const hs_learner_options* options, hs_learner** out), (options, out))            \
  /* GIL. A handle on the state of a Python SphereSGD, which it keeps alive. */                    \
  F(learner_of, (PyObject* sgd, hs_learner** out), (sgd, out))                                     \
  /* Null is allowed. It takes the GIL if the handle came from hs_learner_of. */                   \
  F(learner_free, (hs_learner* learner), (learner))                                                \
  F(learner_describe, (const hs_learner* learner, hs_learner_info* out), (learner, out))           \
  F(learner_restart_average, (hs_learner* learner), (learner))                                     \
  /* weights is (n_lanes, n_heads, n_features); bias is (n_lanes, n_heads), or null. */            \
  F(learner_weights, (const hs_learner* learner, int averaged, double* weights, double* bias),     \
    (learner, averaged, weights, bias))                                                            \
  /* Feeds labelled rows of the sampler, from row n_seen on. */                                    \
  F(learner_run, (hs_learner* learner, hs_sampler* sampler, int64_t n_steps),                      \
    (learner, sampler, n_steps))                                                                   \
  F(sampler_new, (const hs_sampler_options* options, hs_sampler** out), (options, out))            \
  /* GIL. The training stream of a Python Problem. */                                              \
  F(sampler_of, (PyObject* problem, hs_sampler** out), (problem, out))                             \
  F(sampler_free, (hs_sampler* sampler), (sampler))                                                \
  HS_TYPED_FUNCTIONS(F, f32, float)                                                                \
  HS_TYPED_FUNCTIONS(F, f64, double)

#define HS_TYPED_FUNCTIONS(F, suffix, T)                                                           \
  /* T is the learner's dtype. x is (n_rows, n_features); row_weights may be null. */              \
  F(learner_update_##suffix,                                                                       \
    (hs_learner* learner, const T* x, int64_t n_rows, int64_t n_features, const T* y,              \
     const T* row_weights),                                                                        \
    (learner, x, n_rows, n_features, y, row_weights))                                              \
  /* Compressed sparse rows: indptr has n_rows + 1 offsets into values and indices. */             \
  F(learner_update_csr_##suffix,                                                                   \
    (hs_learner* learner, const T* values, const int32_t* indices, const int32_t* indptr,          \
     int64_t n_rows, const T* y, const T* row_weights),                                            \
    (learner, values, indices, indptr, n_rows, y, row_weights))                                    \
  /* out[i, k] = <weights[k], x[i]> + bias[k]; bias may be null. */                                \
  F(score_##suffix,                                                                                \
    (const T* x, int64_t n_rows, int64_t n_features, const T* weights, const T* bias,              \
     int64_t n_models, T* out),                                                                    \
    (x, n_rows, n_features, weights, bias, n_models, out))                                         \
  /* Writes rows [first, first + n_rows) of the stream, and their labels unless y is null. */      \
  F(sampler_draw_##suffix,                                                                         \
    (hs_sampler* sampler, int64_t first, T* x, int64_t n_rows, int64_t n_features, T* y),          \
    (sampler, first, x, n_rows, n_features, y))
// clang-format on

#define HS_CAPSULE_NAME "halfspaces._core.capi"

typedef struct hs_table {
  size_t size;
  const char* (*error_message)(void);
#define HS_MEMBER(name, parameters, arguments) hs_status(*name) parameters;
  HS_FUNCTIONS(HS_MEMBER)
#undef HS_MEMBER
} hs_table;

static const hs_table* hs_imported_table = NULL;

// GIL. Returns 0, or -1 with a Python exception set.
static inline int hs_import(void) {
  const hs_table* table;
  PyObject* module = PyImport_ImportModule("halfspaces._core");
  if (module == NULL) return -1;
  Py_DECREF(module);
  table = (const hs_table*)PyCapsule_Import(HS_CAPSULE_NAME, 0);
  if (table == NULL) return -1;
  if (table->size < sizeof(hs_table)) {
    PyErr_SetString(PyExc_ImportError,
                    "this module was compiled against a newer halfspaces; upgrade halfspaces");
    return -1;
  }
  hs_imported_table = table;
  return 0;
}

#define HS_WRAPPER(name, parameters, arguments)                                     \
  static inline hs_status hs_##name parameters {                                    \
    return hs_imported_table ? hs_imported_table->name arguments : HS_NOT_IMPORTED; \
  }
HS_FUNCTIONS(HS_WRAPPER)
#undef HS_WRAPPER

// Why this thread's last failed call failed. Valid until its next failure.
static inline const char* hs_error_message(void) {
  return hs_imported_table ? hs_imported_table->error_message() : "call hs_import() first";
}

// Returns 0 for HS_OK. Otherwise it takes the GIL, sets a Python exception and returns -1.
static inline int hs_check(hs_status status) {
  PyGILState_STATE gil;
  if (status == HS_OK) return 0;
  gil = PyGILState_Ensure();
  PyErr_SetString(status == HS_NO_MEMORY ? PyExc_MemoryError
                  : status < HS_BUSY     ? PyExc_ValueError
                                         : PyExc_RuntimeError,
                  hs_error_message());
  PyGILState_Release(gil);
  return -1;
}

#ifdef __cplusplus
}
#endif

#endif  // HALFSPACES_CAPI_H
