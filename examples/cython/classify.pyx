# cython: language_level=3
"""Fitting a classifier and predicting with it, without the GIL."""

from cpython.exc cimport PyErr_CheckSignals
from libc.stdint cimport int32_t

from halfspaces cimport capi

capi.hs_import()


cdef int stop_on_ctrl_c(void* context, double share) except -1 with gil:
    return PyErr_CheckSignals()


cdef capi.hs_rows rows_of(const double[:, ::1] X) except *:
    return capi.hs_dense_rows(&X[0, 0], capi.HS_FLOAT64, X.shape[0], X.shape[1])


def fit_and_predict(X, const int32_t[::1] labels, int n_classes, X_new, int32_t[::1] out):
    """Fit to labels from 0 to n_classes - 1, and write the class of each row of X_new to `out`."""
    if len(X) != len(labels) or len(X_new) != len(out):
        raise ValueError("each row needs one label, and one place in `out`")
    cdef capi.hs_rows rows = rows_of(X), new_rows = rows_of(X_new)
    cdef capi.hs_targets targets = capi.hs_labels(&labels[0], n_classes)
    cdef capi.hs_fit_options options = capi.hs_fit_defaults(0)
    cdef capi.hs_classifier* model = NULL
    cdef int32_t* predicted = &out[0]
    options.progress = stop_on_ctrl_c
    with nogil:
        try:
            capi.hs_check(capi.hs_classifier_fit(&rows, &targets, &options, &model))
            capi.hs_check(capi.hs_classifier_predict(model, &new_rows, predicted))
        finally:
            capi.hs_classifier_free(model)
