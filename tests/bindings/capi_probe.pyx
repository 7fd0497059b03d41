# cython: language_level=3
"""Each function of the Cython API as a Python one that returns the status. None is NULL."""

from halfspaces.capi cimport *

OK, INVALID, NOT_FINITE, BAD_LABEL = HS_OK, HS_INVALID_ARGUMENT, HS_NOT_FINITE, HS_BAD_LABEL
UNSORTED, BUSY, NO_MEMORY, NOT_IMPORTED = HS_UNSORTED, HS_BUSY, HS_NO_MEMORY, HS_NOT_IMPORTED
CANCELLED = HS_CANCELLED
WHITEN = {"auto": HS_WHITEN_AUTO, True: HS_WHITEN_ALWAYS, False: HS_WHITEN_NEVER}
LOSSES = {"sigmoid": HS_SIGMOID, "ramp": HS_RAMP, "logistic": HS_LOGISTIC, "hinge": HS_HINGE}
FAMILIES = {
    "Gaussian": HS_GAUSSIAN,
    "LogConcave": HS_LOG_CONCAVE,
    "ExponentialTail": HS_EXPONENTIAL_TAIL,
    "StudentT": HS_STUDENT_T,
    "UniformBall": HS_UNIFORM_BALL,
    "UniformSphere": HS_UNIFORM_SPHERE,
    "Laplace": HS_LAPLACE,
}


cdef void* at(array) except? NULL:
    return NULL if array is None else <void*><size_t>array.ctypes.data


def start():
    hs_import()


def message():
    return hs_error_message().decode()


def check(hs_status status):
    with nogil:
        hs_check(status)


def score(x, n, d, weights, bias, count, out):
    if out.itemsize == 4:
        return hs_score_f32(
            <float*>at(x), n, d, <float*>at(weights), <float*>at(bias), count, <float*>at(out))
    return hs_score_f64(
        <double*>at(x), n, d, <double*>at(weights), <double*>at(bias), count, <double*>at(out))


cdef hs_rows rows_of(x):
    cdef hs_rows rows = hs_dense_rows(
        NULL, HS_FLOAT32 if x.dtype.itemsize == 4 else HS_FLOAT64, x.shape[0], x.shape[1])
    rows.values = at(x.data if hasattr(x, "indptr") else x)
    rows.indices = <int32_t*>at(getattr(x, "indices", None))
    rows.indptr = <int32_t*>at(getattr(x, "indptr", None))
    return rows


cdef int call_python(void* function, double share) except -1 with gil:
    return bool((<object>function)(share))


cdef class Classifier:
    cdef hs_classifier* handle

    def fit(self, x, classes, n_classes, *, weights=None, groups=None, soft=None, seed=0, sigma=0,
            class_weights=None, out_of_fold=None, progress=None, threads=1, fit_intercept=True,
            whiten=HS_WHITEN_AUTO, noise_matrix=None, raising=False):
        cdef double* noise = <double*>at(noise_matrix)
        cdef hs_rows rows = rows_of(x)
        cdef hs_targets t = hs_labels(<int32_t*>at(classes), n_classes)
        cdef hs_fit_options o = hs_fit_defaults(seed)
        cdef hs_status status
        t.weights, t.groups, t.soft = <double*>at(weights), <uint64_t*>at(groups), <float*>at(soft)
        o.sigma, o.threads, o.fit_intercept, o.whiten = sigma, threads, fit_intercept, whiten
        o.class_weights, o.out_of_fold = <double*>at(class_weights), <float*>at(out_of_fold)
        if progress is not None:
            o.progress, o.context = call_python, <void*>progress
        with nogil:
            if noise == NULL:
                status = hs_classifier_fit(&rows, &t, &o, &self.handle)
            else:
                status = hs_classifier_fit_with_noise(&rows, &t, noise, &o, &self.handle)
        return hs_check(status) if raising else status

    def describe(self):
        cdef hs_classifier_info info
        hs_check(hs_classifier_describe(self.handle, &info))
        return info

    def coefficients(self, coef, intercept):
        return hs_classifier_coefficients(self.handle, <double*>at(coef), <double*>at(intercept))

    def noise_matrix(self, out):
        return hs_classifier_noise_matrix(self.handle, <double*>at(out))

    def scores(self, x, out):
        cdef hs_rows rows = rows_of(x)
        return hs_classifier_scores(self.handle, &rows, <double*>at(out))

    def probabilities(self, x, out):
        cdef hs_rows rows = rows_of(x)
        return hs_classifier_probabilities(self.handle, &rows, <double*>at(out))

    def predict(self, x, out):
        cdef hs_rows rows = rows_of(x)
        return hs_classifier_predict(self.handle, &rows, <int32_t*>at(out))

    def __dealloc__(self):
        hs_classifier_free(self.handle)


cdef class Sampler:
    cdef hs_sampler* handle

    def new(self, d, seed, family=HS_GAUSSIAN, dof=3, w_star=None, flip_rate=0):
        cdef hs_sampler_options o = hs_sampler_defaults(d, seed)
        o.family, o.dof, o.flip_rate = family, dof, flip_rate
        o.w_star = <double*>at(w_star)
        return hs_sampler_new(&o, &self.handle)

    def of(self, problem):
        return hs_sampler_of(problem, &self.handle)

    def draw(self, first, x, y=None):
        n, d = x.shape
        if x.itemsize == 4:
            return hs_sampler_draw_f32(self.handle, first, <float*>at(x), n, d, <float*>at(y))
        return hs_sampler_draw_f64(self.handle, first, <double*>at(x), n, d, <double*>at(y))

    def __dealloc__(self):
        hs_sampler_free(self.handle)


cdef class Learner:
    cdef hs_learner* handle

    def new(self, d, sigma, step, *, lanes=1, bias_step=None, w0=None, b0=None, batch_size=1,
            heads=1, loss=HS_SIGMOID, double_precision=False):
        cdef hs_learner_options o = hs_learner_defaults(d, <double*>at(sigma), <double*>at(step))
        o.n_lanes, o.batch_size, o.n_heads, o.loss = lanes, batch_size, heads, loss
        o.bias_step, o.w0, o.b0 = <double*>at(bias_step), <double*>at(w0), <double*>at(b0)
        if double_precision:
            o.dtype = HS_FLOAT64
        return hs_learner_new(&o, &self.handle)

    def of(self, sgd):
        return hs_learner_of(sgd, &self.handle)

    def describe(self):
        cdef hs_learner_info info
        hs_check(hs_learner_describe(self.handle, &info))
        return info

    def update(self, x, y, w=None):
        n, d = x.shape
        if x.itemsize == 4:
            return hs_learner_update_f32(
                self.handle, <float*>at(x), n, d, <float*>at(y), <float*>at(w))
        return hs_learner_update_f64(
            self.handle, <double*>at(x), n, d, <double*>at(y), <double*>at(w))

    def update_csr(self, x, y):
        cdef int32_t* indices = <int32_t*>at(x.indices)
        cdef int32_t* indptr = <int32_t*>at(x.indptr)
        if x.data.itemsize == 4:
            return hs_learner_update_csr_f32(
                self.handle, <float*>at(x.data), indices, indptr, len(y), <float*>at(y), NULL)
        return hs_learner_update_csr_f64(
            self.handle, <double*>at(x.data), indices, indptr, len(y), <double*>at(y), NULL)

    def run(self, Sampler sampler, int64_t n_steps):
        cdef hs_status status
        with nogil:
            status = hs_learner_run(self.handle, sampler.handle, n_steps)
        return status

    def restart_average(self):
        return hs_learner_restart_average(self.handle)

    def weights(self, averaged, weights, bias=None):
        return hs_learner_weights(self.handle, averaged, <double*>at(weights), <double*>at(bias))

    def __dealloc__(self):
        with nogil:
            hs_learner_free(self.handle)
