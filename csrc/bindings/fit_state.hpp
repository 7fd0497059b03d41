// The fit's records as flat dictionaries of numbers and arrays, which Python can store and send.
#pragma once

#include <type_traits>

#include "bindings/common.hpp"
#include "fit/fit.hpp"

namespace halfspaces::bindings {

// Each calls visit(name, member) for the members that define the record.
template <class Visit>
void members(Visit& visit, const std::string& name, fitting::Weights& models) {
  visit(name + "_features", models.features);
  visit(name + "_count", models.count);
  visit(name + "_heads", models.heads);
  visit(name, models.values);
}

template <class Visit>
void members(Visit& visit, fitting::Whitener& by, fitting::FoldRule& rule) {
  visit("n_columns", by.n_columns);
  visit("is_sparse", by.is_sparse);
  visit("columns", by.columns);
  visit("centre", by.centre);
  visit.optional("constant_place", by.constant_place, by.constant_place >= 0);
  visit.optional("origin_shift", by.origin_shift, by.origin_shift > 0);
  visit("factor", by.factor);
  visit("limit", by.limit);
  visit("rank", by.rotation.basis.rows);
  visit("rotated", by.rotation.basis.cols);
  visit("basis", by.rotation.basis.values);
  visit("scales", by.rotation.scales);
  visit("complete", by.rotation.complete);
  visit("unseen_factor", by.unseen_factor);
  visit("unseen_limit", by.unseen_limit);
  visit("squared_norm", by.squared_norm);
  visit("plain_squared_norm", by.plain_squared_norm);
  visit("seed", rule.seed);
  visit("thirds", rule.by_hash);
  visit("by_chance", rule.by_chance);
  visit("held", rule.held);
}

template <class Visit>
void members(Visit& visit, fitting::Losses& losses) {
  visit("rates", losses.rates);
  visit("held_out", losses.held_out);
  visit("noise", losses.matrix);
  visit("class_factors", losses.class_factors);
}

template <class Visit>
void members(Visit& visit, fitting::Reader& reader) {
  members(visit, reader.whitener, reader.rule);
  visit("largest", reader.weighting.largest);
  visit("factors", reader.weighting.factors);
  visit("numbers", reader.weighting.numbers);
  visit("by_groups", reader.rule.by_groups);
}

// An array that takes over the vector's memory.
template <class T>
py::array_t<T> moved_to_array(std::vector<T>& values) {
  auto* owned = new std::vector<T>(std::move(values));
  const py::capsule owner(owned, [](void* held) { delete static_cast<std::vector<T>*>(held); });
  return py::array_t<T>(static_cast<py::ssize_t>(owned->size()), owned->data(), owner);
}

template <class T>
std::vector<T> copied_from(const py::handle& values) {
  const auto array = values.cast<Array<T>>();
  return {array.data(), array.data() + array.size()};
}

// Fills a dictionary from a record. It moves the record's vectors out, and leaves them empty.
struct DictWriter {
  template <class T>
  void operator()(const std::string& name, T& value) {
    if constexpr (std::is_arithmetic_v<T>) {
      dict[name.c_str()] = value;
    } else {
      dict[name.c_str()] = moved_to_array(value);
    }
  }
  template <class T>
  void optional(const std::string& name, T& value, bool is_set) {
    if (is_set) (*this)(name, value);
  }
  py::dict dict;
};

// Fills a record from a dictionary, which may come from a damaged file.
struct DictReader {
  template <class T>
  void operator()(const std::string& name, T& value) {
    if (!dict.contains(name)) refuse("the stream's model lacks " + name);
    try {
      if constexpr (std::is_arithmetic_v<T>) {
        value = dict[name.c_str()].cast<T>();
      } else {
        value = copied_from<typename T::value_type>(dict[name.c_str()]);
      }
    } catch (const py::cast_error&) {
      refuse("the stream's model has a " + name + " of the wrong type");
    }
  }
  template <class T>
  void optional(const std::string& name, T& value, bool) {
    if (dict.contains(name)) (*this)(name, value);
  }
  py::dict dict;
};

}  // namespace halfspaces::bindings
