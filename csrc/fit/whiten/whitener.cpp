#include "fit/whiten/whitener.hpp"

#include <cmath>
#include <numeric>
#include <utility>

#include "core/dispatch.hpp"

namespace halfspaces::fitting {
namespace {

// A row is damped if it is longer than so many typical ones, or it would throw a descent far.
constexpr double kLongRow = 4;

// `rows` holds each score's new weights on the first `replaced` features.
Weights with_head(const Weights& models, Index replaced, const Dense& rows) {
  Weights out(models.features - replaced + rows.cols, models.count, models.heads);
  for (Index c = 0; c < rows.rows; ++c) {
    for (Index j = 0; j < rows.cols; ++j) out.values[j * rows.rows + c] = rows[c][j];
  }
  std::copy(models.values.begin() + replaced * rows.rows, models.values.end(),
            out.values.begin() + rows.cols * rows.rows);
  return out;
}

View head_of(const Weights& models, Index features) {
  return view_of(models.values.data(), features, models.width()).transposed();
}

// Lowers each row's damping so that a long row has the effect of one that is only just long.
// `typical` is a squared length.
void damp_long(const float* rows, Index count, Index width, double typical, float* damping) {
  constexpr Index kAtOnce = 64;
  const double longest = kLongRow * kLongRow * typical;
  const auto squared_norms = HALFSPACES_KERNELS(row_kernels).f32.squared_norms;
  float squares[kAtOnce];
  for (Index first = 0; first < count; first += kAtOnce) {
    const Index size = std::min(kAtOnce, count - first);
    squared_norms(rows + first * width, size, width, squares);
    for (Index i = 0; i < size; ++i) {
      if (squares[i] <= longest) continue;
      const float own = static_cast<float>(std::sqrt(longest / squares[i]));
      damping[first + i] = std::min(damping[first + i], own);
    }
  }
}

void make_room(ScaledBlock& out, Index entries, bool sparse) {
  if (entries > out.room || !out.values.at<float>() || (sparse && !out.columns.at<float>())) {
    out.values = Buffer(4 * entries, Buffer::Contents::unset);
    out.columns = sparse ? Buffer(4 * entries, Buffer::Contents::unset) : Buffer();
    out.room = entries;
  }
  out.block.values = out.values.at<float>();
  out.block.columns = sparse ? out.columns.at<std::int32_t>() : nullptr;
  out.block.offsets = sparse ? out.offsets.data() : nullptr;
}

void gather_dense(const Whitener& by, const Features& X, Selection rows, bool rotate,
                  ScaledBlock& out, const Execution& how) {
  const Index d = X.cols();
  const Index width = out.block.cols = rotate ? by.features() : d;
  make_room(out, rows.count * width, false);
  const ColumnMap map{by.centre.data(), by.factor.data(), by.limit.data()};
  Dense turn;  // A complete rotation as one matrix.
  if (rotate && by.rotation.complete) turn = by.rotation.matrix();
  // A rotation is a matrix product, which wants many rows at once.
  in_parts(rows, rotate ? std::min<Index>(d, 256) : d, how, [&](Index first, Selection part) {
    const Index step = rotate ? std::min(part.count, std::max<Index>(4 * d, 256)) : part.count;
    Dense scaled(rotate ? step : 0, d);
    for (Index start = 0; start < part.count; start += step) {
      const Index count = std::min(step, part.count - start);
      float* values = out.values.at<float>() + (first + start) * width;
      float* damping = &out.damping[first + start];
      float* z = rotate ? scaled[0] : values;
      X.each_list({part.rows + start, count},
                  [&](Index i, auto list) { kernels_for(list).standardise(list, map, z + i * d); });
      damp_long(z, count, d, by.plain_squared_norm, damping);
      if (!rotate) continue;
      if (by.rotation.complete) {
        multiply(view_of(z, count, d), turn, values);
      } else {
        const Dense rotated = by.rotation.of_rows(view_of(z, count, d));
        std::copy(rotated.values.begin(), rotated.values.end(), values);
      }
      damp_long(values, count, width, by.squared_norm, damping);
    }
  });
}

void copy_span(const Whitener& by, ScaledBlock& out) {
  const Span& span = *by.rotation.span;
  out.block.cols = span.rotated.cols;
  make_room(out, size_of(span.rotated.values), false);
  std::copy(span.rotated.values.begin(), span.rotated.values.end(), out.values.at<float>());
  const Index n = span.rows.rows;
  damp_long(span.rows[0], n, span.rows.cols, by.plain_squared_norm, out.damping.data());
  damp_long(span.rotated[0], n, span.rotated.cols, by.squared_norm, out.damping.data());
}

void gather_sparse(const Whitener& by, const Features& X, Selection rows, ScaledBlock& out,
                   const Execution& how) {
  const Index filled = by.filled();
  const Index typical = std::max<Index>(X.entries({rows.rows, 1}), 64);
  const std::int32_t* places = by.places.data();
  out.block.cols = by.features();
  out.offsets.assign(rows.count + 1, 0);
  in_parts(rows, typical, how, [&](Index first, Selection part) {
    Index* counts = &out.offsets[first + 1];
    for (Index i = 0; i < part.count; ++i) counts[i] = filled + X.entries({part.rows + i, 1});
    if (filled == 0) return;
    X.each_entry(
        part, [&](Index i, Index j, double) { counts[i] -= places[j] >= 0 && places[j] < filled; },
        [](Index) {});
  });
  std::partial_sum(out.offsets.begin(), out.offsets.end(), out.offsets.begin());
  make_room(out, out.offsets.back(), true);
  float* values = out.values.at<float>();
  std::int32_t* columns = out.columns.at<std::int32_t>();

  in_parts(rows, typical, how, [&](Index first, Selection part) {
    const Index* offsets = &out.offsets[first];
    const double* factor = by.factor.data();
    const double* limit = by.limit.data();
    Dense head(part.count, filled);
    Vector raw(filled);
    Index at = offsets[0] + filled;
    const auto put = [&](Index, Index j, double value) {
      const std::int32_t place = places[j];
      if (place >= filled) {
        const double z = value * factor[place];
        values[at] = std::fabs(z) < by.limit_of(place) ? static_cast<float>(z) : 0;
        columns[at++] = place;
      } else if (place >= 0) {
        raw[place] = value;
      }
    };
    X.each_entry(part, put, [&](Index i) {
      for (; at < offsets[i + 1]; ++at) {
        values[at] = 0;
        columns[at] = 0;  // Entries left out.
      }
      at += filled;
      if (filled == 0) return;
      const double* start = raw.data();
      const RowList<double> list{&start, 1, filled};
      kernels_for(list).standardise(list, {by.centre.data(), factor, limit}, head[i]);
      std::fill(raw.begin(), raw.end(), 0);
    });
    if (by.rotation) head = by.rotation.of_rows(head);
    for (Index i = 0; i < part.count; ++i) {
      std::copy_n(head[i], filled, values + offsets[i]);
      std::iota(columns + offsets[i], columns + offsets[i] + filled, 0);
      const Index length = offsets[i + 1] - offsets[i];
      damp_long(values + offsets[i], 1, length, by.squared_norm, &out.damping[first + i]);
    }
  });
}

// For a shifted origin: the least weights on the scaled columns that score the mean row 1 more than
// a row of zeros.
Vector weights_of_one(const Whitener& by) {
  Vector weights = by.scaled_centre();
  const double squares = std::inner_product(weights.begin(), weights.end(), weights.begin(), 0.0);
  for (double& weight : weights) weight *= by.origin_shift / squares;
  return weights;
}

// Adds these multiples of each intercept to the first weights, in its place.
void spread_intercepts(const Vector& multiples, Linear& models) {
  const Index d = size_of(models.columns);
  for (Index c = 0; c < size_of(models.intercept); ++c) {
    const double intercept = std::exchange(models.intercept[c], 0);
    for (Index k = 0; k < size_of(multiples); ++k)
      models.coef[c * d + k] += intercept * multiples[k];
  }
}

}  // namespace

Dense Rotation::of_rows(View rows, int power, const Execution& how) const {
  Dense along = product(rows, basis.transposed(), how);
  std::vector<float> factors = scales;
  for (float& factor : factors) factor = (power > 0 ? factor : 1 / factor) - !complete;
  for (Index i = 0; i < along.rows; ++i) {
    for (Index k = 0; k < along.cols; ++k) along[i][k] *= factors[k];
  }
  if (complete) return along;
  Dense moved = product(along, basis, how);
  for (Index i = 0; i < moved.rows; ++i) {
    for (Index j = 0; j < moved.cols; ++j) {
      moved[i][j] += rows.values[i * rows.row_step + j * rows.col_step];
    }
  }
  return moved;
}

Dense Rotation::matrix() const {
  Dense turn(basis.cols, basis.rows);
  for (Index k = 0; k < basis.rows; ++k) {
    for (Index j = 0; j < basis.cols; ++j) turn[j][k] = basis[k][j] * scales[k];
  }
  return turn;
}

Weights Rotation::before(const Weights& after) const {
  if (!*this) return after;
  if (!complete) return with_head(after, width(), of_rows(head_of(after, width())));
  Weights scaled = after;
  for (Index at = 0; at < width() * after.width(); ++at) {
    scaled.values[at] *= scales[at / after.width()];
  }
  Dense turned = product(head_of(scaled, width()), basis);
  if (span) turned = product(turned, span->rows);
  return with_head(after, width(), turned);
}

Weights Rotation::after(const Weights& before, int power) const {
  if (!*this) return before;
  return with_head(before, basis.cols, of_rows(head_of(before, basis.cols), power));
}

Vector Whitener::scaled_centre() const {
  Vector scaled(centre.size());
  for (Index j = 0; j < filled(); ++j) scaled[j] = centre[j] * factor[j];
  return scaled;
}

void Whitener::index_columns() {
  places.assign(is_sparse ? n_columns : 0, -1);
  for (Index k = 0; k < size_of(columns); ++k) places[columns[k]] = static_cast<std::int32_t>(k);
}

void Whitener::extend(const Indices& more) {
  for (Index j : more) {
    if (!is_sparse || places[j] >= 0) continue;
    places[j] = static_cast<std::int32_t>(columns.size());
    columns.push_back(j);
    factor.push_back(unseen_factor);
    variances.push_back(0);
    penalties.push_back(1);
  }
}

void Whitener::gather(const Features& X, Selection rows, bool rotate, ScaledBlock& out,
                      const Execution& how) const {
  out.block.rows = rows.count;
  out.damping.assign(rows.count, 1);
  if (rotation.span) return copy_span(*this, out);
  is_sparse ? gather_sparse(*this, X, rows, out, how)
            : gather_dense(*this, X, rows, rotate && rotation, out, how);
}

Linear Whitener::lift(const Weights& models) const {
  const Weights rotated = rotation ? rotation.before(models) : Weights{};
  const Weights& plain = rotation ? rotated : models;
  const Index d = plain.features;
  const Index width = plain.width();
  Linear out{
      Indices(d), zeros<double>(width * d), {plain.bias(), plain.bias() + width}, plain.heads};
  for (Index k = 0; k < d; ++k) {
    out.columns[k] = column(k);
    for (Index c = 0; c < width; ++c) {
      const double weight = out.coef[c * d + k] = plain.values[k * width + c] * factor[k];
      if (k < filled()) out.intercept[c] -= weight * centre[k];
    }
  }
  if (constant_place >= 0) {
    Vector one(filled());
    one[constant_place] = 1 / centre[constant_place];
    spread_intercepts(one, out);
  } else if (origin_shift > 0) {
    Vector one = weights_of_one(*this);
    for (Index k = 0; k < filled(); ++k) one[k] *= factor[k];
    spread_intercepts(one, out);
  }
  return out;
}

Weights Whitener::lower(const Linear& models) const {
  const Index d = size_of(models.columns);
  const Index width = size_of(models.intercept);
  Weights plain(size_of(factor), width / models.heads, models.heads);
  Vector bias = models.intercept;
  // A model from rows of quite another scale is of no use, and would overflow float32.
  bool is_useful = true;
  const auto single = [&](double value) {
    return (is_useful &= std::fabs(value) < 1e9) ? float(value) : 0;
  };
  for (Index k = 0; k < d; ++k) {
    const Index place = is_sparse ? places[models.columns[k]] : models.columns[k];
    for (Index c = 0; c < width; ++c) {
      const double weight = models.coef[c * d + k];
      if (place < filled()) bias[c] += weight * centre[place];  // An ignored column stays there.
      if (factor[place] > 0) plain.values[place * width + c] = single(weight / factor[place]);
    }
  }
  if (origin_shift > 0) {
    // These coordinates have no bias, so the weights must give the mean row its score.
    const Vector one = weights_of_one(*this);
    for (Index c = 0; c < width; ++c) {
      const double multiple = std::exchange(bias[c], 0) / (1 - origin_shift);
      for (Index k = 0; k < filled(); ++k) plain.values[k * width + c] += single(multiple * one[k]);
    }
  }
  std::transform(bias.begin(), bias.end(), plain.bias(), single);
  return is_useful ? rotation.after(plain) : Weights(features(), plain.count, plain.heads);
}

}  // namespace halfspaces::fitting
