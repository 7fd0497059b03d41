# The Cython interface. halfspaces_capi.h, in hs.get_include(), documents each declaration.

from libc.stdint cimport int32_t, int64_t, uint64_t

cdef extern from "halfspaces_capi.h" nogil:
    ctypedef enum hs_status:
        HS_OK
        HS_INVALID_ARGUMENT
        HS_NOT_FINITE
        HS_BAD_LABEL
        HS_UNSORTED
        HS_BUSY
        HS_NO_MEMORY
        HS_NOT_IMPORTED
        HS_INTERNAL
        HS_CANCELLED

    ctypedef enum hs_dtype:
        HS_FLOAT32
        HS_FLOAT64

    ctypedef enum hs_loss:
        HS_SIGMOID
        HS_RAMP
        HS_LOGISTIC
        HS_HINGE

    ctypedef enum hs_family:
        HS_GAUSSIAN
        HS_LOG_CONCAVE
        HS_EXPONENTIAL_TAIL
        HS_STUDENT_T
        HS_UNIFORM_BALL
        HS_UNIFORM_SPHERE
        HS_LAPLACE

    ctypedef enum hs_whiten:
        HS_WHITEN_AUTO
        HS_WHITEN_ALWAYS
        HS_WHITEN_NEVER

    ctypedef struct hs_classifier
    ctypedef struct hs_learner
    ctypedef struct hs_sampler

    ctypedef struct hs_rows:
        const void* values
        const int32_t* indices
        const int32_t* indptr
        int64_t n_rows
        int64_t n_features
        hs_dtype dtype

    ctypedef struct hs_targets:
        int64_t n_classes
        const int32_t* classes
        const double* weights
        const uint64_t* groups
        const float* soft

    ctypedef struct hs_fit_options:
        double sigma
        const double* class_weights
        uint64_t seed
        float* out_of_fold
        int (*progress)(void* context, double share) except -1 nogil
        void* context
        int threads
        bint fit_intercept
        hs_whiten whiten

    ctypedef struct hs_classifier_info:
        int64_t n_classes
        int64_t n_features
        int64_t n_scores

    ctypedef struct hs_learner_options:
        int64_t n_features
        int64_t n_lanes
        const double* sigma
        const double* step
        const double* bias_step
        const double* w0
        const double* b0
        int64_t batch_size
        int64_t n_heads
        hs_loss loss
        hs_dtype dtype

    ctypedef struct hs_sampler_options:
        int64_t n_features
        uint64_t seed
        const double* w_star
        double flip_rate
        double dof
        hs_family family

    ctypedef struct hs_learner_info:
        int64_t n_features
        int64_t n_lanes
        int64_t n_heads
        int64_t n_seen
        hs_dtype dtype

    const char* hs_error_message()
    int hs_check(hs_status status) except -1

    hs_rows hs_dense_rows(const void* values, hs_dtype dtype, int64_t n_rows, int64_t n_features)
    hs_targets hs_labels(const int32_t* classes, int64_t n_classes)
    hs_fit_options hs_fit_defaults(uint64_t seed)
    hs_status hs_classifier_fit(
        const hs_rows* rows, const hs_targets* targets, const hs_fit_options* options,
        hs_classifier** out)
    hs_status hs_classifier_fit_with_noise(
        const hs_rows* rows, const hs_targets* targets, const double* noise_matrix,
        const hs_fit_options* options, hs_classifier** out)
    hs_status hs_classifier_free(hs_classifier* model)
    hs_status hs_classifier_describe(const hs_classifier* model, hs_classifier_info* out)
    hs_status hs_classifier_coefficients(
        const hs_classifier* model, double* coef, double* intercept)
    hs_status hs_classifier_noise_matrix(const hs_classifier* model, double* out)
    hs_status hs_classifier_scores(const hs_classifier* model, const hs_rows* rows, double* out)
    hs_status hs_classifier_probabilities(
        const hs_classifier* model, const hs_rows* rows, double* out)
    hs_status hs_classifier_predict(const hs_classifier* model, const hs_rows* rows, int32_t* out)

    hs_learner_options hs_learner_defaults(
        int64_t n_features, const double* sigma, const double* step)
    hs_status hs_learner_new(const hs_learner_options* options, hs_learner** out)
    hs_status hs_learner_free(hs_learner* learner)
    hs_status hs_learner_describe(const hs_learner* learner, hs_learner_info* out)
    hs_status hs_learner_restart_average(hs_learner* learner)
    hs_status hs_learner_weights(
        const hs_learner* learner, bint averaged, double* weights, double* bias)
    hs_status hs_learner_run(hs_learner* learner, hs_sampler* sampler, int64_t n_steps)

    hs_status hs_learner_update_f32(
        hs_learner* learner, const float* x, int64_t n_rows, int64_t n_features,
        const float* y, const float* row_weights)
    hs_status hs_learner_update_f64(
        hs_learner* learner, const double* x, int64_t n_rows, int64_t n_features,
        const double* y, const double* row_weights)
    hs_status hs_learner_update_csr_f32(
        hs_learner* learner, const float* values, const int32_t* indices, const int32_t* indptr,
        int64_t n_rows, const float* y, const float* row_weights)
    hs_status hs_learner_update_csr_f64(
        hs_learner* learner, const double* values, const int32_t* indices, const int32_t* indptr,
        int64_t n_rows, const double* y, const double* row_weights)

    hs_status hs_score_f32(
        const float* x, int64_t n_rows, int64_t n_features,
        const float* weights, const float* bias, int64_t n_models, float* out)
    hs_status hs_score_f64(
        const double* x, int64_t n_rows, int64_t n_features,
        const double* weights, const double* bias, int64_t n_models, double* out)

    hs_sampler_options hs_sampler_defaults(int64_t n_features, uint64_t seed)
    hs_status hs_sampler_new(const hs_sampler_options* options, hs_sampler** out)
    hs_status hs_sampler_free(hs_sampler* sampler)
    hs_status hs_sampler_draw_f32(
        hs_sampler* sampler, int64_t first, float* x, int64_t n_rows, int64_t n_features, float* y)
    hs_status hs_sampler_draw_f64(
        hs_sampler* sampler, int64_t first, double* x, int64_t n_rows, int64_t n_features,
        double* y)

# These need the GIL.
cdef extern from "halfspaces_capi.h":
    int hs_import() except -1
    hs_status hs_learner_of(object sgd, hs_learner** out)
    hs_status hs_sampler_of(object problem, hs_sampler** out)
