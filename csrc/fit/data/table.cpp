#include "fit/data/table.hpp"

#include <cmath>
#include <cstring>
#include <limits>
#include <numeric>

#include "core/dispatch.hpp"
#include "kernels/rows.hpp"

namespace halfspaces::fitting {
namespace {

// Throws for the first row with a value that is not valid. `values` is row-major, or null.
template <class T, class IsValid>
void check_each(const T* values, Index rows, Index width, const char* fault, IsValid is_valid) {
  if (!values) return;
  const T* end = values + rows * width;
  if (std::count_if(values, end, is_valid) == end - values) return;  // Counting is vectorised.
  const Index row = (std::find_if_not(values, end, is_valid) - values) / width;
  throw Error(Errc::bad_label, fault + (" at row " + std::to_string(row)));
}

}  // namespace

const Features& Features::checked(const Execution& how) const {
  if (rows_ < 1 || cols_ < 1 || cols_ > std::numeric_limits<std::int32_t>::max()) {
    throw Error(Errc::invalid_argument, "X needs at least one row, and 1 to 2^31 - 1 columns");
  }
  if (is_sparse_ ? !sparse_.indptr : !dense_.data) {
    throw Error(Errc::invalid_argument, "X has no data");
  }
  is_sparse_ ? check_csr(sparse_, how.poll) : check_finite(dense_, how);
  return *this;
}

Index Features::entries(Selection chosen) const {
  Index count = 0;
  if (is_sparse_) {
    with_entries(sparse_, [&](auto, auto, auto indptr) {
      for (Index i = 0; i < chosen.count; ++i) {
        count += indptr[chosen.rows[i] + 1] - indptr[chosen.rows[i]];
      }
    });
  } else {
    each_row(chosen, [&](Index, const auto* row) {
      count += std::count_if(row, row + cols_, [](auto value) { return value != 0; });
    });
  }
  return count;
}

Vector Features::columns(Selection chosen, const Indices& which) const {
  const Index width = size_of(which);
  Vector out(chosen.count * width);
  if (!is_sparse_) {
    each_row(chosen, [&](Index i, const auto* row) {
      for (Index k = 0; k < width; ++k) out[i * width + k] = row[which[k]];
    });
    return out;
  }
  std::vector<std::int32_t> places(cols_, -1);
  for (Index k = 0; k < width; ++k) places[which[k]] = static_cast<std::int32_t>(k);
  const auto put = [&](Index i, Index j, double value) {
    if (places[j] >= 0) out[i * width + places[j]] = value;
  };
  each_entry(chosen, put, [](Index) {});
  return out;
}

Keys Features::hashes(Selection chosen, bool as_sparse, const Execution& how) const {
  Keys keys(chosen.count);
  std::vector<std::uint32_t> salts(as_sparse ? 0 : 2 * cols_ + kSaltPadding);
  for (Index j = 0; j < size_of(salts); ++j) salts[j] = static_cast<std::uint32_t>(mix(j, 0)) | 1;
  const Index width = is_sparse_ ? sparse_.capacity / rows_ : cols_;
  in_parts(chosen, width, how, [&](Index first, Selection part) {
    if (as_sparse) {
      const auto add = [own = &keys[first]](Index i, Index j, double value) {
        std::uint64_t bits;
        std::memcpy(&bits, &value, sizeof bits);
        own[i] += mix(bits, j);
      };
      return each_entry(part, add, [](Index) {});
    }
    each_list(part, [&](Index i, auto list) {
      kernels_for(list).hash(list, salts.data(), &keys[first + i]);
    });
  });
  return keys;
}

Table::Table(const Features& features, const FitTargets& given, const Vector& class_weights)
    : X(features), targets(given) {
  const Index n_classes = given.n_classes;
  // The kernels hold class numbers in float32.
  if (n_classes < 2 || n_classes > (1 << 24) || !given.classes) {
    throw Error(Errc::invalid_argument, "the targets need class numbers, and 2 to 2^24 classes");
  }
  const auto is_weight = [](double value) { return value >= 0 && std::isfinite(value); };
  if ((!class_weights.empty() && size_of(class_weights) != n_classes) ||
      !std::all_of(class_weights.begin(), class_weights.end(), is_weight)) {
    throw Error(Errc::invalid_argument,
                "each class needs a weight that is finite and not negative");
  }
  check_each(given.classes, X.rows(), 1, "a class is out of range",
             [top = std::int32_t(n_classes)](std::int32_t k) { return (k >= 0) & (k < top); });
  check_each(given.weights, X.rows(), 1, "a weight is negative or not finite", is_weight);
  check_each(given.soft, X.rows(), n_classes, "a soft target is outside [0, 1]",
             [](float chance) { return (chance >= 0) & (chance <= 1.001f); });
  const auto counts = [&](Index i) {
    return weight(i) > 0 && (class_weights.empty() || class_weights[given.classes[i]] > 0);
  };
  const bool has_zero = std::count(class_weights.begin(), class_weights.end(), 0) > 0;
  for (Index i = 0; (given.weights || has_zero) && is_whole_ && i < X.rows(); ++i) {
    is_whole_ = counts(i);
  }
  for (Index i = 0; !is_whole_ && i < X.rows(); ++i) {
    if (counts(i)) used_.push_back(i);
  }
}

Indices Table::rows(Index first, Index count) const {
  Indices numbers(std::min(count, size() - first));
  for (Index i = 0; i < size_of(numbers); ++i) numbers[i] = row(first + i);
  return numbers;
}

Table Table::sample(const Vector& shares, std::uint64_t seed) const {
  Indices chosen;
  Vector owed(shares.size(), 1);
  // A class is owed its share of a row for each of its rows, and is paid at random times. So it
  // gets its share however the rows are sorted, and no period in them can bias the sample.
  for (Index i = 0; i < size(); ++i) {
    const std::int32_t k = targets.classes[row(i)];
    owed[k] += shares[k];
    if (shares[k] >= 1 || fraction(mix(i, seed)) < shares[k] * owed[k]) {
      chosen.push_back(row(i));
      owed[k] -= 1;
    }
  }
  Table part = *this;
  part.is_whole_ = false;
  part.used_ = std::move(chosen);
  return part;
}

}  // namespace halfspaces::fitting
