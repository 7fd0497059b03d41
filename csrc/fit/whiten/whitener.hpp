// The affine change of coordinates in which the fit runs.
#pragma once

#include <memory>

#include "core/buffer.hpp"
#include "fit/data/table.hpp"
#include "fit/data/weights.hpp"

namespace halfspaces::fitting {

// All rows of a fit that has fewer of them than columns.
struct Span {
  Dense rows;     // Scaled.
  Dense rotated;  // After the rotation too.
};

// Scales each direction of an orthonormal basis. A complete rotation gives coordinates along those
// directions. Otherwise the coordinates stay as they are, and so do all other directions.
struct Rotation {
  Dense basis;  // A direction in each row; none means no rotation.
  std::vector<float> scales;
  bool complete = false;
  // If set, the directions are `basis` times these rows. Multiplying that out would take longer
  // than the rest of the fit. Such a rotation only turns its own rows, and models back.
  std::shared_ptr<const Span> span;

  explicit operator bool() const { return basis.rows > 0; }
  Index width() const { return complete ? basis.rows : basis.cols; }

  // The rows after the rotation, or with `power` -1, after one with the inverse scales.
  Dense of_rows(View rows, int power = 1, const Execution& how = {}) const;
  // Of a complete rotation: the rows after it are those before it times this.
  Dense matrix() const;
  // Models that score rows before the rotation as these score them after it, and the reverse.
  // Features beyond the rotation's are kept.
  Weights before(const Weights& after) const;
  Weights after(const Weights& before, int power = -1) const;
};

// Scores in the caller's units, with coefficients of 0 outside the `columns`.
struct Linear {
  Indices columns;
  Vector coef;       // (models, heads, columns)
  Vector intercept;  // (models, heads)
  Index heads = 1;
};

// Scaled float32 rows with their weights, which can be refilled without a new allocation.
struct ScaledBlock {
  Block block;
  // 1 for an ordinary row, and small for a very long one, so that it cannot throw a descent far.
  std::vector<float> damping;

  Buffer values, columns;
  Indices offsets;
  Index room = 0;
};

// How values that lie far from all others in their column, such as a code for "unknown", are
// scaled.
enum class FarValues {
  taken_in,  // They count in the column's deviation, and may swamp its other values.
  left_out,  // They lie beyond its limit.
};

// z = (x - centre) * factor for each column, and then the rotation. An entry whose z is beyond its
// column's limit is taken as missing, and becomes 0.
//
// Of sparse rows it keeps only the `columns` that occur. The first of those, which are mostly
// nonzero, are centred and rotated as dense columns are. The rest are only scaled, to stay sparse.
struct Whitener {
  Index n_columns = 0;  // Of the caller's rows.
  bool is_sparse = false;
  Indices columns;
  Vector centre, factor, limit;
  // In a fit without an intercept, a constant column takes the bias as its weight. If there is
  // none, `centre` is only the share `origin_shift` of the columns' means; see origin.hpp.
  Index constant_place = -1;
  double origin_shift = 0;
  Rotation rotation;
  double unseen_factor = 0;  // For a sparse column that has not yet occurred.
  double unseen_limit = 0;   // The limit of that one, and of all columns beyond the end of `limit`.
  double squared_norm = 1, plain_squared_norm = 1;  // A row's mean, after and before the rotation.

  // Of each whitened coordinate: its variance, and what its squared weight adds to the squared
  // norm of the weights before the rotation.
  Vector variances, penalties;
  Indices far_places;  // Of the columns that hold far values.

  Index filled() const { return size_of(centre); }
  Index column(Index place) const { return is_sparse ? columns[place] : place; }
  double limit_of(Index place) const {
    return place < size_of(limit) ? limit[place] : unseen_limit;
  }
  Index features() const { return size_of(factor) - (rotation ? filled() - rotation.width() : 0); }

  Vector scaled_centre() const;

  // Gives a place to each of these columns of sparse rows that has none.
  void extend(const Indices& more);

  // Unless `rotate`, dense rows are only scaled. If the rotation has a span, the rows must be its
  // own.
  void gather(const Features& X, Selection rows, bool rotate, ScaledBlock& out,
              const Execution& how) const;

  // Between these coordinates and the caller's units. Every column of `models` must have a place.
  Linear lift(const Weights& models) const;
  Weights lower(const Linear& models) const;

  // For each of the caller's columns, its place or -1. Empty for dense rows.
  std::vector<std::int32_t> places;
  void index_columns();
};

// If no column varies, the copies of a candidate differ only by chance.
inline bool is_blank(const Whitener& by) {
  return *std::max_element(by.variances.begin(), by.variances.end()) == 0;
}

}  // namespace halfspaces::fitting
