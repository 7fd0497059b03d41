// Fits a classifier with no Python in the process, for compare.py.
//
// Usage: fit ROWS COLUMNS CLASSES SEED dense|sparse. It reads the values of X and then the labels
// as text, and prints the coefficients, the intercepts and the noise matrix.
#include <halfspaces/classifier.hpp>
#include <iostream>
#include <string>
#include <vector>

namespace hs = halfspaces;

hs::Model fit_sparse(const std::vector<double>& x, hs::Index d, const hs::FitTargets& targets,
                     const hs::FitOptions& options) {
  std::vector<double> values;
  std::vector<hs::Index> indices;
  std::vector<hs::Index> indptr{0};
  for (hs::Index at = 0; at < hs::Index(x.size()); ++at) {
    if (x[at] != 0) {
      values.push_back(x[at]);
      indices.push_back(at % d);
    }
    if (at % d == d - 1) indptr.push_back(values.size());
  }
  const hs::CsrMatrix rows{values.data(),
                           indices.data(),
                           indptr.data(),
                           hs::Dtype::f64,
                           hs::Dtype::i64,
                           hs::Index(x.size()) / d,
                           d,
                           indptr.back()};
  return hs::fit(rows, targets, options);
}

int main(int argc, char** argv) {
  if (argc != 6) return 2;
  const hs::Index n = std::stoll(argv[1]);
  const hs::Index d = std::stoll(argv[2]);
  std::vector<double> x(n * d);
  std::vector<std::int32_t> labels(n);
  for (double& value : x) std::cin >> value;
  for (std::int32_t& label : labels) std::cin >> label;

  const hs::FitTargets targets{std::stoll(argv[3]), labels.data()};
  hs::FitOptions options;
  options.seed = std::stoull(argv[4]);
  const hs::Model model = std::string(argv[5]) == "sparse"
                              ? fit_sparse(x, d, targets, options)
                              : hs::fit(hs::row_major(x.data(), n, d), targets, options);
  std::cout.precision(17);
  for (const auto& part : {model.coef, model.intercept, model.noise_matrix()}) {
    for (double value : part) std::cout << value << '\n';
  }
}
