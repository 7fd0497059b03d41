// The fit's passes over blocks, and its optimiser.
#include <pybind11/stl.h>

#include <future>

#include "bindings/fit_views.hpp"
#include "fit/calibration.hpp"
#include "fit/minimiser.hpp"
#include "passes/ladder.hpp"

namespace halfspaces::bindings {
namespace {

py::tuple gradients(py::handle rows, py::handle targets, py::handle record, py::handle losses,
                    int threads) {
  const Block block = block_of(rows);
  const Labels labels = labels_of(targets, block.rows);
  const Models models = models_of(record, losses, block.cols, labels.n_classes);
  const Index heads = scores_per_model(labels.n_classes);
  Array<double> loss(models.count);
  Array<float> weights({block.cols, models.count, heads}), bias({models.count, heads});
  const Gradients out{loss.mutable_data(), weights.mutable_data(), bias.mutable_data()};
  without_gil([&] { sum_gradients(block, labels, models, out, {threads, signal_poll()}); });
  return py::make_tuple(loss, weights, bias);
}

py::tuple evaluation(py::handle rows, py::handle targets, const Array<Index>& chosen,
                     py::handle record, int threads) {
  const Block block = block_of(rows);
  const Labels labels = labels_of(targets, block.rows);
  const Models models = models_of(record, py::none(), block.cols, labels.n_classes);
  const Selection selection = selection_of(chosen);
  const Index heads = scores_per_model(labels.n_classes);
  Array<float> scores({models.count, heads, selection.count});
  Array<double> errors(models.count), loss(models.count);
  Array<double> first({models.count, heads}), second({models.count, heads});
  const Evaluation out{scores.mutable_data(), errors.mutable_data(), loss.mutable_data(),
                       first.mutable_data(), second.mutable_data()};
  without_gil([&] { evaluate(block, labels, selection, models, out, {threads, signal_poll()}); });
  return py::make_tuple(scores, errors, loss, first, second);
}

// A ladder whose latest update may still be running. Every call first waits for it.
struct RunningLadder {
  explicit RunningLadder(const LadderOptions& options) : ladder(options) {}

  void wait() {
    if (running.valid()) without_gil([&] { running.get(); });
  }

  Ladder ladder;
  py::object in_use;          // The arrays that the update reads.
  std::future<void> running;  // Last, so that destruction waits for it first.
};

RunningLadder make_ladder(py::handle stage, py::handle start, py::handle first, py::handle second,
                          const py::kwargs& given) {
  LadderOptions options;
  options.features = start.attr("n_features").cast<Index>();
  options.n_classes = given["n_classes"].cast<Index>();
  options.start = models_of(start, stage.attr("losses"), options.features, options.n_classes);
  options.sigma = stage.attr("sigma").cast<std::vector<double>>();
  options.step = stage.attr("step").cast<std::vector<double>>();
  options.free_bias = stage.attr("fit_intercept").cast<bool>();
  options.dense = given["dense"].cast<bool>();
  options.batch = given["batch"].cast<Index>();
  options.threads = given["threads"].cast<int>();
  const Index rank = first.is_none() ? 0 : static_cast<Index>(py::len(first));
  require(first.is_none() || !second.is_none() || rank == options.features,
          "a preconditioner of one factor must be square");
  options.preconditioner = {data_of<float>(first, rank * options.features, "first"),
                            data_of<float>(second, rank * options.features, "second"), rank};
  return without_gil([&] { return RunningLadder(options); });
}

void update_ladder(RunningLadder& self, py::handle rows, py::handle targets,
                   const Array<Index>& order, std::pair<double, double> pace, bool background) {
  const Block block = block_of(rows);
  const Labels labels = labels_of(targets, block.rows);
  const auto update = [=, &self, selection = selection_of(order)](const Poll& poll) {
    self.ladder.update(block, labels, selection, {pace.first, pace.second}, poll);
  };
  self.wait();
  if (!background) return without_gil([&] { update(signal_poll()); });
  self.in_use = py::make_tuple(rows, targets, order);
  self.running = std::async(update, Poll{});
}

py::tuple read_ladder(RunningLadder& self) {
  self.wait();
  const LadderOptions& options = self.ladder.options();
  const Index count = options.start.count, heads = scores_per_model(options.n_classes);
  Array<float> weights({options.features, count, heads}), bias({count, heads});
  self.ladder.read(weights.mutable_data(), bias.mutable_data());
  return py::make_tuple(weights, bias);
}

struct Likelihood {
  Index candidates, n_classes;
  BlendLikelihood sums;
};

Likelihood make_likelihood(const Array<float>& scores, py::handle targets, int threads) {
  require(scores.ndim() == 3, "the scores must have three dimensions");
  const Labels labels = labels_of(targets, scores.shape(2));
  require(scores.shape(1) == scores_per_model(labels.n_classes), "the scores do not fit");
  return {scores.shape(0), labels.n_classes,
          BlendLikelihood(scores.data(), scores.shape(0), labels, scores.shape(2), threads)};
}

// A line is the slopes and then the offsets.
py::tuple likelihood_at(const Likelihood& self, const Array<double>& line, float noise,
                        py::handle noise_matrix) {
  const Index classes = self.n_classes, size = self.candidates + scores_per_model(classes);
  require(line.size() == size && noise >= 0 && noise < 1, "the blend does not fit the scores");
  const Blend blend{line.data(), line.data() + self.candidates, noise,
                    data_of<float>(noise_matrix, classes * classes, "noise_matrix")};
  double loss = 0, by_noise = 0;
  const Index side = blend.noise_matrix ? classes : 0;
  Array<double> by_line = zeros<double>({size}), by_matrix = zeros<double>({side, side});
  const BlendGradient out{&loss, by_line.mutable_data(), by_line.mutable_data() + self.candidates,
                          &by_noise, by_matrix.mutable_data()};
  without_gil([&] { self.sums.add(blend, out); });
  return py::make_tuple(loss, by_line, by_noise, by_matrix);
}

template <class T>
std::vector<T> copy_of(const py::handle& record, const char* name, Index size) {
  const py::object value = record.attr(name);
  if (value.is_none()) return {};
  const auto array = value.cast<Array<T>>();
  require(array.size() == size, std::string(name) + " has the wrong size");
  return {array.data(), array.data() + size};
}

py::tuple fitted_blend(const Likelihood& self, py::handle scores, py::handle given, py::handle from,
                       Index rounds, double tolerance) {
  const Index count = self.candidates, classes = self.n_classes, heads = scores_per_model(classes);
  const ScoreSummary summary{
      copy_of<double>(scores, "centres", count * heads), copy_of<double>(scores, "spreads", count),
      copy_of<double>(scores, "totals", classes), scores.attr("fit_intercept").cast<bool>()};
  const auto number = [&](const char* name) { return given.attr(name).cast<double>(); };
  const BlendPriors priors{number("steep"),
                           number("steep_power"),
                           number("signal"),

                           number("offset_precision"),
                           number("right_labels"),
                           copy_of<double>(given, "evenness", count),
                           copy_of<double>(given, "matrix_counts", classes * classes)};
  const py::object noise = from.attr("noise");
  const FittedBlend start{
      copy_of<double>(from, "slopes", count), copy_of<double>(from, "offsets", heads),
      noise.attr("rate").cast<double>(), copy_of<float>(noise, "matrix", classes * classes)};
  require(start.matrix.empty() || (start.rate == 0 && !priors.matrix_counts.empty()),
          "a noise matrix needs its prior, and no rate");
  const FittedBlend best = without_gil([&] {
    return fit_blend(self.sums, summary, priors, start, rounds, tolerance, signal_poll());
  });
  return py::make_tuple(to_array(best.slopes), to_array(best.offsets), best.rate,
                        to_array(best.matrix), best.loss);
}

Minimiser make_minimiser(const Array<double>& start, Index memory, double tolerance, double reach) {
  return Minimiser(start.data(), start.size(), {memory, tolerance, reach});
}

bool step_minimiser(Minimiser& self, double value, const Array<double>& gradient) {
  require(gradient.size() == static_cast<Index>(self.trial().size()), "the gradient does not fit");
  return self.step(value, gradient.data());
}

}  // namespace

void register_fit(py::module_& module) {
  module.def("gradients", &gradients);
  module.def("evaluate", &evaluation);
  py::class_<RunningLadder>(module, "Ladder")
      .def(py::init(&make_ladder), py::keep_alive<1, 2>(), py::keep_alive<1, 4>(),
           py::keep_alive<1, 5>())
      .def("update", &update_ladder, py::arg("block"), py::arg("targets"), py::arg("order"),
           py::arg("pace"), py::arg("background") = false)
      .def("read", &read_ladder);
  py::class_<Likelihood>(module, "Likelihood")
      .def(py::init(&make_likelihood), py::arg("scores"), py::arg("targets"),
           py::arg("threads") = 1, py::keep_alive<1, 3>())
      .def("at", &likelihood_at)
      .def("fit", &fitted_blend);
  py::class_<Minimiser>(module, "Minimiser")
      .def(py::init(&make_minimiser))
      .def("step", &step_minimiser)
      .def("trial", [](const Minimiser& self) { return to_array(self.trial()); })
      .def("best", [](const Minimiser& self) { return to_array(self.best()); })
      .def("least", &Minimiser::least);
}

}  // namespace halfspaces::bindings
