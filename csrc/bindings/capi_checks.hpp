// Reads the pointers and sizes that a C caller passes.
#pragma once

#include "bindings/common.hpp"
#include "halfspaces_capi.h"

namespace halfspaces::bindings::capi {

template <class T>
T* given(T* pointer, const char* name) {
  if (pointer == nullptr) refuse(std::string(name) + " is null");
  return pointer;
}

inline Index counted(Index value, const char* name) {
  if (value < 1 || value > Index{1} << 40) {
    refuse(std::string(name) + " must be in [1, 2^40]; got " + std::to_string(value));
  }
  return value;
}

inline std::vector<double> copied(const double* values, Index count) {
  return values ? std::vector<double>(values, values + count) : std::vector<double>();
}

inline CsrMatrix sparse_view(const hs_rows& c) {
  const Index entries = given(c.indptr, "indptr")[counted(c.n_rows, "n_rows")];
  if (entries > 0) {
    given(c.values, "values");
    given(c.indices, "indices");
  }
  return {c.values,   c.indices, c.indptr,     static_cast<Dtype>(c.dtype),
          Dtype::i32, c.n_rows,  c.n_features, entries};
}

// Returns use(a Matrix or a CsrMatrix).
template <class Use>
auto with_rows(const hs_rows* c, Use use) {
  const Index n = counted(given(c, "rows")->n_rows, "n_rows");
  const Index d = counted(c->n_features, "n_features");
  if (c->dtype != HS_FLOAT32 && c->dtype != HS_FLOAT64) refuse("dtype is not an hs_dtype");
  if (c->indptr || c->indices) return use(sparse_view(*c));
  given(c->values, "values");
  return use(c->dtype == HS_FLOAT32 ? row_major(static_cast<const float*>(c->values), n, d)
                                    : row_major(static_cast<const double*>(c->values), n, d));
}

}  // namespace halfspaces::bindings::capi
