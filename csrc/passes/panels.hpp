// The memory behind the fit's kernels, and the checks of what is passed to them.
#pragma once

#include <vector>

#include "core/buffer.hpp"
#include "kernels/fit.hpp"

namespace halfspaces {

void check_block(const Block& block);
void check_labels(const Labels& labels, Index rows);
void check_models(const Models& models, Index n_classes);

inline Index round_up(Index n, Index unit) { return (n + unit - 1) / unit * unit; }

// A Workspace with its memory.
class Scratch {
 public:
  Scratch(Index rows, Index stride, Index n_classes);
  const Workspace& work() const { return work_; }

 private:
  Buffer memory_;
  std::vector<const float*> pointers_;
  Workspace work_;
};

// A copy of some consecutive models as a Panel.
class PanelStore {
 public:
  // Cuts the models into panels that stay in cache, and that give each thread some. No model's
  // results depend on the cut. Panels for `dense` rows may not be given sparse ones.
  static std::vector<PanelStore> cut(const Models& models, Index features, Index n_classes,
                                     bool dense, int threads);

  const Panel& panel() const { return panel_; }
  Index first() const { return first_; }

  // Writes factor[m] times model m's part of `values`, which are laid out as this panel, to its
  // place among all `count` models. Null means 1.
  void write(const float* values, const double* factor, Index count, float* out) const;

 private:
  PanelStore(const Models& models, Index first, Panel shape);

  Index first_;
  Buffer weights_;
  std::vector<float> bias_, noise_;
  std::vector<std::int32_t> held_out_;
  Panel panel_;
};

}  // namespace halfspaces
