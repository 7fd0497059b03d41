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
  HS_INTERNAL = 8,
  HS_CANCELLED = 9  // A fit's progress function asked it to stop.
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
typedef enum hs_whiten { HS_WHITEN_AUTO, HS_WHITEN_ALWAYS, HS_WHITEN_NEVER } hs_whiten;

typedef struct hs_classifier hs_classifier;
typedef struct hs_learner hs_learner;
typedef struct hs_sampler hs_sampler;

// Dense rows, or compressed sparse rows whose column indices increase within each row.
typedef struct hs_rows {
  const void* values;
  const int32_t* indices;  // Null for dense rows.
  const int32_t* indptr;   // Null for dense rows; else n_rows + 1 offsets into values and indices.
  int64_t n_rows, n_features;
  hs_dtype dtype;
} hs_rows;

// What a fit knows of the rows besides their features.
typedef struct hs_targets {
  int64_t n_classes;
  const int32_t* classes;  // (n_rows): the labels, from 0 to n_classes - 1.
  const double* weights;   // (n_rows); null means 1.
  // (n_rows), or null. Rows with the same number never judge a candidate that has seen any of them.
  const uint64_t* groups;
  // (n_rows, n_classes), or null: the chance of each true class. If given, the fit learns from
  // these, and `classes` should hold the likeliest.
  const float* soft;
} hs_targets;

// The arguments of HalfspaceClassifier.
typedef struct hs_fit_options {
  double sigma;                 // 0 searches; a positive number fixes the sigmoid loss's width.
  const double* class_weights;  // (n_classes); null means 1.
  uint64_t seed;
  // Null, or room for (n_rows, n_scores): each row's scores from a model that did not see it.
  float* out_of_fold;
  // Null, or called often on the calling thread with the share of the fit that is done. A result
  // other than 0 cancels the fit.
  int (*progress)(void* context, double share);
  void* context;
  int threads;  // For the fit, and for scoring with its result. They change no bit.
  int fit_intercept;
  hs_whiten whiten;
} hs_fit_options;

// Two classes share one score, the log-odds of class 1. More classes have one score each.
typedef struct hs_classifier_info {
  int64_t n_classes, n_features, n_scores;
} hs_classifier_info;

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

static inline hs_rows hs_dense_rows(const void* values, hs_dtype dtype, int64_t n_rows,
                                    int64_t n_features) {
  hs_rows rows = {values, NULL, NULL, n_rows, n_features, dtype};
  return rows;
}

// Labels alone.
static inline hs_targets hs_labels(const int32_t* classes, int64_t n_classes) {
  hs_targets targets = {n_classes, classes, NULL, NULL, NULL};
  return targets;
}

// HalfspaceClassifier's defaults, on one thread.
static inline hs_fit_options hs_fit_defaults(uint64_t seed) {
  hs_fit_options options = {0, NULL, seed, NULL, NULL, NULL, 1, 1, HS_WHITEN_AUTO};
  return options;
}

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
  HS_TYPED_FUNCTIONS(F, f64, double)                                                               \
  /* Null options are the defaults with the seed 0. */                                             \
  F(classifier_fit,                                                                                \
    (const hs_rows* rows, const hs_targets* targets, const hs_fit_options* options,                \
     hs_classifier** out),                                                                         \
    (rows, targets, options, out))                                                                 \
  /* Null is allowed. The other calls only read a classifier, so threads may share one. */         \
  F(classifier_free, (hs_classifier* model), (model))                                              \
  F(classifier_describe, (const hs_classifier* model, hs_classifier_info* out), (model, out))      \
  /* coef is (n_scores, n_features), and intercept is (n_scores). */                               \
  F(classifier_coefficients, (const hs_classifier* model, double* coef, double* intercept),        \
    (model, coef, intercept))                                                                      \
  /* out is (n_classes, n_classes); entry [i, j] is the chance that class i is labelled j. */      \
  F(classifier_noise_matrix, (const hs_classifier* model, double* out), (model, out))              \
  /* In these three, out has n_scores values, n_classes values and one value for each row. */      \
  F(classifier_scores, (const hs_classifier* model, const hs_rows* rows, double* out),             \
    (model, rows, out))                                                                            \
  F(classifier_probabilities, (const hs_classifier* model, const hs_rows* rows, double* out),      \
    (model, rows, out))                                                                            \
  F(classifier_predict, (const hs_classifier* model, const hs_rows* rows, int32_t* out),           \
    (model, rows, out))                                                                            \
  /* As hs_classifier_fit, with what is known of the noise. noise_matrix is (n_classes, */         \
  /* n_classes): the chance that class i is labelled j, or NaN to have that entry estimated. */    \
  /* All NaN is Python's "estimate", and null is the cautious default. */                          \
  F(classifier_fit_with_noise,                                                                     \
    (const hs_rows* rows, const hs_targets* targets, const double* noise_matrix,                   \
     const hs_fit_options* options, hs_classifier** out),                                          \
    (rows, targets, noise_matrix, options, out))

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

// Returns 0 for HS_OK. Otherwise it takes the GIL, sets a Python exception and returns -1. A
// cancelled fit keeps any exception that its progress function set, such as KeyboardInterrupt.
static inline int hs_check(hs_status status) {
  PyGILState_STATE gil;
  if (status == HS_OK) return 0;
  gil = PyGILState_Ensure();
  if (status != HS_CANCELLED || !PyErr_Occurred()) {
    PyErr_SetString(status == HS_NO_MEMORY ? PyExc_MemoryError
                    : status < HS_BUSY     ? PyExc_ValueError
                                           : PyExc_RuntimeError,
                    hs_error_message());
  }
  PyGILState_Release(gil);
  return -1;
}

#ifdef __cplusplus
}
#endif

#endif  // HALFSPACES_CAPI_H
