# cython: language_level=3
"""Each function of the Cython API as a Python one that returns the status. None is NULL."""

from halfspaces.capi cimport *

OK, INVALID, NOT_FINITE, BAD_LABEL = HS_OK, HS_INVALID_ARGUMENT, HS_NOT_FINITE, HS_BAD_LABEL
UNSORTED, BUSY, NO_MEMORY, NOT_IMPORTED = HS_UNSORTED, HS_BUSY, HS_NO_MEMORY, HS_NOT_IMPORTED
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
