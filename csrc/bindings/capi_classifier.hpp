// The hs_classifier functions of halfspaces_capi.h.
#pragma once

#include <algorithm>

#include "bindings/capi_checks.hpp"
#include "halfspaces/classifier.hpp"

struct __attribute__((visibility("hidden"))) hs_classifier {
  halfspaces::Model model;
  int threads;
};

namespace halfspaces::bindings::capi {

static_assert(HS_WHITEN_AUTO == int(Decorrelate::automatic) &&
              HS_WHITEN_ALWAYS == int(Decorrelate::always) &&
              HS_WHITEN_NEVER == int(Decorrelate::never));

struct Cancelled {};

inline void classifier_fit_with_noise(const hs_rows* rows, const hs_targets* t,
                                      const double* noise_matrix, const hs_fit_options* chosen,
                                      hs_classifier** out) {
  *given(out, "out") = nullptr;
  const hs_fit_options c = chosen ? *chosen : hs_fit_defaults(0);
  const FitTargets targets{counted(given(t, "targets")->n_classes, "n_classes"),
                           given(t->classes, "classes"), t->weights, t->groups, t->soft};
  if (c.whiten < HS_WHITEN_AUTO || c.whiten > HS_WHITEN_NEVER) refuse("whiten is not an hs_whiten");
  FitOptions options;
  options.sigma = c.sigma;
  options.seed = c.seed;
  options.fit_intercept = c.fit_intercept != 0;
  options.decorrelate = static_cast<Decorrelate>(c.whiten);
  options.class_weights = copied(c.class_weights, targets.n_classes);
  options.noise_matrix = copied(noise_matrix, targets.n_classes * targets.n_classes);
  options.out_of_fold = c.out_of_fold != nullptr;
  Execution how{static_cast<int>(counted(c.threads, "threads")), {}};
  double done = 0;
  if (c.progress) {
    how.poll = [&] {
      if (c.progress(c.context, done) != 0) throw Cancelled{};
    };
    options.progress = [&](double share) {
      done = share;
      how.poll();
    };
  }
  Model model = with_rows(rows, [&](const auto& x) { return fit(x, targets, options, how); });
  const std::vector<float> scores = std::move(model.out_of_fold);
  *out = new hs_classifier{std::move(model), c.threads};
  std::copy(scores.begin(), scores.end(), c.out_of_fold);
}

inline void classifier_fit(const hs_rows* rows, const hs_targets* targets,
                           const hs_fit_options* options, hs_classifier** out) {
  classifier_fit_with_noise(rows, targets, nullptr, options, out);
}

inline void classifier_free(hs_classifier* handle) { delete handle; }

inline const Model& model_in(const hs_classifier* handle) { return given(handle, "model")->model; }

inline void classifier_describe(const hs_classifier* handle, hs_classifier_info* out) {
  const Model& model = model_in(handle);
  *given(out, "out") = {model.n_classes, model.n_features, model.n_scores()};
}

inline void classifier_coefficients(const hs_classifier* handle, double* coef, double* intercept) {
  const Model& model = model_in(handle);
  std::copy(model.coef.begin(), model.coef.end(), given(coef, "coef"));
  std::copy(model.intercept.begin(), model.intercept.end(), given(intercept, "intercept"));
}

inline void classifier_noise_matrix(const hs_classifier* handle, double* out) {
  const std::vector<double> matrix = model_in(handle).noise_matrix();
  std::copy(matrix.begin(), matrix.end(), given(out, "out"));
}

inline void classifier_scores(const hs_classifier* handle, const hs_rows* rows, double* out) {
  const Model& model = model_in(handle);
  with_rows(rows,
            [&](const auto& x) { model.scores(x, given(out, "out"), {handle->threads, {}}); });
}

inline void classifier_probabilities(const hs_classifier* handle, const hs_rows* rows,
                                     double* out) {
  const Model& model = model_in(handle);
  with_rows(rows, [&](const auto& x) {
    model.probabilities(x, given(out, "out"), {handle->threads, {}});
  });
}

inline void classifier_predict(const hs_classifier* handle, const hs_rows* rows,
                               std::int32_t* out) {
  const Model& model = model_in(handle);
  with_rows(rows,
            [&](const auto& x) { model.predict(x, given(out, "out"), {handle->threads, {}}); });
}

}  // namespace halfspaces::bindings::capi
