# cython: language_level=3, boundscheck=False, wraparound=False
"""Learning inside a loop of your own, without the GIL."""

from halfspaces cimport capi

capi.hs_import()

cdef enum:
    D = 16


def feed(sgd, const float[:, ::1] X, const float[::1] y):
    """Give a Python SphereSGD one row at a time."""
    cdef capi.hs_learner* learner
    cdef Py_ssize_t i
    if len(X) != len(y):
        raise ValueError("X and y differ in length")
    capi.hs_check(capi.hs_learner_of(sgd, &learner))
    try:
        with nogil:
            for i in range(X.shape[0]):
                capi.hs_check(
                    capi.hs_learner_update_f32(learner, &X[i, 0], 1, X.shape[1], &y[i], NULL))
    finally:
        capi.hs_learner_free(learner)


def clean_accuracy(long n_steps, double flip_rate):
    """Draw rows with flipped labels, learn from them, and score fresh rows against the truth."""
    cdef double sigma = 0.25, step = 0.002
    cdef double w_star[D]
    cdef double learnt[D]
    cdef double x64[D]
    cdef float x[D]
    cdef float y
    cdef double score, truth
    cdef long i, correct = 0, n_test = 10_000
    cdef capi.hs_learner* learner = NULL
    cdef capi.hs_sampler* sampler = NULL
    cdef capi.hs_learner_options learning = capi.hs_learner_defaults(D, &sigma, &step)
    cdef capi.hs_sampler_options sampling = capi.hs_sampler_defaults(D, 1)
    for i in range(D):
        w_star[i] = 0.25 if i % 2 else -0.25
    sampling.w_star = w_star
    sampling.flip_rate = flip_rate

    with nogil:
        try:
            capi.hs_check(capi.hs_learner_new(&learning, &learner))
            capi.hs_check(capi.hs_sampler_new(&sampling, &sampler))
            for i in range(n_steps):
                capi.hs_check(capi.hs_sampler_draw_f32(sampler, i, x, 1, D, &y))
                capi.hs_check(capi.hs_learner_update_f32(learner, x, 1, D, &y, NULL))

            capi.hs_check(capi.hs_learner_weights(learner, True, learnt, NULL))
            for i in range(n_steps, n_steps + n_test):
                capi.hs_check(capi.hs_sampler_draw_f64(sampler, i, x64, 1, D, NULL))
                capi.hs_check(capi.hs_score_f64(x64, 1, D, learnt, NULL, 1, &score))
                capi.hs_check(capi.hs_score_f64(x64, 1, D, w_star, NULL, 1, &truth))
                correct += (score >= 0) == (truth >= 0)
        finally:
            capi.hs_learner_free(learner)
            capi.hs_sampler_free(sampler)
    return correct / n_test
