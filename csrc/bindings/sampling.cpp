#include <pybind11/stl.h>

#include <cstring>

#include "bindings/common.hpp"
#include "bindings/source.hpp"
#include "core/dispatch.hpp"
#include "halfspaces/learner.hpp"
#include "sampling/streams.hpp"

namespace halfspaces::bindings {
namespace {

// Calls function(sampler, T{}) without the GIL.
template <class Function>
void with_sampler(const Source& s, Dtype dtype, Function function) {
  if (dtype != Dtype::f32 && dtype != Dtype::f64) {
    throw Error(Errc::invalid_argument, "dtype must be float32 or float64");
  }
  without_gil([&] {
    dtype == Dtype::f32 ? function(Sampler<float>(s.marginal, s.stream, s.labelling), 0.0f)
                        : function(Sampler<double>(s.marginal, s.stream, s.labelling), 0.0);
  });
}

FlipRegion region_of(const py::handle& given) {
  const auto field = [&](const char* name) { return given.attr(name).cast<double>(); };
  return {field("probability"), field("radius"),   field("wedge_start"), field("wedge_width"),
          field("band_angle"),  field("band_low"), field("band_high")};
}

Source make_source(Family family, Index n_features, double dof, std::uint64_t seed,
                   std::uint64_t branch, const Array<double>& w_star, const Array<double>& u,
                   const py::iterable& regions) {
  Source source{{family, n_features, dof}, {seed, branch}, {}};
  source.labelling.w_star.assign(w_star.data(), w_star.data() + w_star.size());
  source.labelling.u.assign(u.data(), u.data() + u.size());
  for (const py::handle region : regions) source.labelling.flips.push_back(region_of(region));
  return source;
}

void draw(const Source& source, Index first, py::array x, const py::handle& y, int threads) {
  const Matrix shape = matrix_of(x);
  if (shape.cols != source.marginal.n_features || !(x.flags() & py::array::c_style) ||
      reinterpret_cast<std::uintptr_t>(x.data()) % x.itemsize() != 0) {
    throw Error(Errc::invalid_argument, "out must be C-contiguous, aligned and n_features wide");
  }
  void* rows = x.mutable_data();
  void* labels =
      vector_of(y, shape.dtype, shape.rows, "y") ? y.cast<py::array>().mutable_data() : nullptr;
  with_sampler(source, shape.dtype, [&](auto sampler, auto zero) {
    using T = decltype(zero);
    sampler.draw(first, shape.rows, static_cast<T*>(rows), static_cast<T*>(labels),
                 {threads, signal_poll()});
  });
}

void train(const Source& source, Learner& learner, Index n_steps) {
  with_sampler(source, learner.options().dtype,
               [&](auto sampler, auto) { sampler.train(learner, n_steps, signal_poll()); });
}

// The raw outputs from a (4, 8) state, for comparison with the generator's published vectors.
py::array generator_words(const Array<std::uint64_t>& state, std::uint16_t steps) {
  Generator generator;
  if (state.nbytes() != sizeof generator.state) {
    throw Error(Errc::invalid_argument, "state must have shape (4, 8)");
  }
  std::memcpy(generator.state, state.data(), sizeof generator.state);
  py::array_t<std::int32_t> words({Index{steps}, Index{Generator::kWords}});
  HALFSPACES_KERNELS(radial_kernels).words(generator, words.mutable_data(), words.size());
  return words.view("uint64");
}

}  // namespace

void register_sampling(py::module_& module) {
  py::module_ sampling = module.def_submodule("sampling");
  py::enum_<Family>(sampling, "Family")
      .value("gaussian", Family::gaussian)
      .value("log_concave", Family::log_concave)
      .value("exponential_tail", Family::exponential_tail)
      .value("student_t", Family::student_t)
      .value("uniform_ball", Family::uniform_ball)
      .value("uniform_sphere", Family::uniform_sphere)
      .value("laplace", Family::laplace);
  py::class_<Source>(sampling, "Source")
      .def(py::init(&make_source))
      .def("draw", &draw)
      .def("train", &train);
  sampling.def("generator_words", &generator_words);
  sampling.def("split_mix", &split_mix);
}

}  // namespace halfspaces::bindings
