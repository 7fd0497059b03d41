// The little linear algebra that the fit needs. No result depends on the number of threads.
#pragma once

#include "halfspaces/classifier.hpp"
#include "math/arrays.hpp"

namespace halfspaces::fitting {

// A view of a float32 matrix, whose entry (i, j) is values[i * row_step + j * col_step].
struct View {
  const float* values;
  Index rows, cols, row_step, col_step;

  View transposed() const { return {values, cols, rows, col_step, row_step}; }
};

inline View view_of(const float* values, Index rows, Index cols) {
  return {values, rows, cols, cols, 1};
}

// A row-major float32 matrix.
struct Dense {
  Dense() = default;
  Dense(Index n_rows, Index n_cols)
      : rows(n_rows), cols(n_cols), values(zeros<float>(n_rows * n_cols)) {}

  float* operator[](Index i) { return values.data() + i * cols; }
  const float* operator[](Index i) const { return values.data() + i * cols; }
  operator View() const { return view_of(values.data(), rows, cols); }
  View transposed() const { return View(*this).transposed(); }

  Index rows = 0, cols = 0;
  std::vector<float> values;
};

// Writes the row-major a b to `out`.
void multiply(View a, View b, float* out, const Execution& how = {});
Dense product(View a, View b, const Execution& how = {});
// a times its own transpose, in half the time.
Dense gram(View a, const Execution& how = {});

struct Eigenpairs {
  Vector values;  // Increasing, and not negative.
  Dense vectors;  // One in each row.
};

// Of a positive semidefinite matrix. An empty solver means the built-in one.
Eigenpairs eigenpairs(const Dense& matrix, const Eigensolver& solver, const Poll& poll);

}  // namespace halfspaces::fitting
