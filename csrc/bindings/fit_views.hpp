// Views of the fit's Python records; those must outlive them.
#pragma once

#include <algorithm>
#include <string>

#include "bindings/common.hpp"
#include "halfspaces/passes.hpp"

namespace halfspaces::bindings {

inline void require(bool holds, const std::string& message) {
  if (!holds) throw Error(Errc::invalid_argument, message);
}

// The data of a contiguous array of exactly this type and size, of any shape; null for None.
template <class T>
const T* data_of(const py::handle& object, Index size, const char* name) {
  if (object.is_none()) return nullptr;
  if (py::isinstance<py::array_t<T, py::array::c_style>>(object)) {
    const auto array = py::reinterpret_borrow<py::array>(object);
    if (array.size() == size) return static_cast<const T*>(array.data());
  }
  throw Error(Errc::invalid_argument, std::string(name) + " has the wrong type, layout or size");
}

template <class T>
const T* field(const py::handle& record, const char* name, Index size) {
  return data_of<T>(record.attr(name), size, name);
}

template <class T>
Array<T> zeros(const std::vector<Index>& shape) {
  Array<T> array(shape);
  std::fill_n(array.mutable_data(), array.size(), T(0));
  return array;
}

inline Selection selection_of(const Array<Index>& rows) { return {rows.data(), rows.size()}; }

inline Block block_of(const py::handle& record) {
  Block block;
  block.rows = record.attr("n_rows").cast<Index>();
  block.cols = record.attr("n_features").cast<Index>();
  block.offsets = field<Index>(record, "offsets", block.rows + 1);
  const Index entries = block.offsets ? block.offsets[block.rows] : block.rows * block.cols;
  block.values = field<float>(record, "values", entries);
  block.columns = field<std::int32_t>(record, "columns", entries);
  return block;
}

inline Labels labels_of(const py::handle& record, Index rows) {
  Labels labels;
  labels.n_classes = record.attr("n_classes").cast<Index>();
  labels.classes = field<std::int32_t>(record, "codes", rows);
  labels.soft = field<float>(record, "soft", rows * labels.n_classes);
  labels.weights = field<float>(record, "weights", rows);
  labels.folds = field<std::int32_t>(record, "folds", rows);
  return labels;
}

inline Models models_of(const py::handle& record, const py::handle& losses, Index features,
                        Index n_classes) {
  Models models;
  models.count = static_cast<Index>(py::len(record));
  const Index columns = models.count * scores_per_model(n_classes);
  models.weights = field<float>(record, "weights", features * columns);
  models.bias = field<float>(record, "bias", columns);
  if (losses.is_none()) return models;
  models.noise = field<float>(losses, "noise", models.count);
  models.held_out = field<std::int32_t>(losses, "held_out", models.count);
  models.noise_matrix = field<float>(losses, "noise_matrix", n_classes * n_classes);
  return models;
}

}  // namespace halfspaces::bindings
