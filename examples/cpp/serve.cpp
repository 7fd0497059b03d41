// Serves a model that was fitted in Python, and written as docs/embedding.md shows.
// Usage: serve MODEL < ROWS. It prints each row's probabilities.
#include <fstream>
#include <halfspaces/classifier.hpp>
#include <iostream>
#include <stdexcept>
#include <vector>

namespace hs = halfspaces;

// The numbers of classes and of columns, then the coefficients row by row, then the intercepts.
hs::Model read_model(std::istream& file) {
  hs::Model model;
  file >> model.n_classes >> model.n_features;
  if (!file || model.n_classes < 2 || model.n_features < 1) {
    throw std::runtime_error("the model's file must start with its numbers of classes and columns");
  }
  model.coef.resize(model.n_scores() * model.n_features);
  model.intercept.resize(model.n_scores());
  for (double& value : model.coef) file >> value;
  for (double& value : model.intercept) file >> value;
  if (!file) throw std::runtime_error("the model's file has too few numbers");
  return model;
}

int main(int argc, char** argv) try {
  if (argc != 2) throw std::runtime_error("usage: serve MODEL < ROWS");
  std::ifstream file(argv[1]);
  const hs::Model model = read_model(file);
  std::vector<double> row(model.n_features);
  std::vector<double> probabilities(model.n_classes);
  while (!(std::cin >> std::ws).eof()) {
    for (double& value : row) std::cin >> value;
    if (!std::cin) throw std::runtime_error("each row needs a number for every column");
    model.probabilities(hs::row_major(row.data(), 1, model.n_features), probabilities.data());
    for (double probability : probabilities) std::cout << probability << ' ';
    std::cout << '\n';
  }
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
