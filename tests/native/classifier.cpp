// The whole fit, on awkward tables, and when it is cancelled or runs out of memory.
#include "halfspaces/classifier.hpp"

#include <numeric>
#include <optional>
#include <set>

#include "allocation.hpp"
#include "inputs.hpp"

namespace halfspaces::tests {
namespace {

using Doubles = std::vector<double>;

template <class Values>
bool all_finite(const Values& values) {
  return std::all_of(values.begin(), values.end(), [](double x) { return std::isfinite(x); });
}

bool same_bits(const Model& a, const Model& b) {
  return a.coef == b.coef && a.intercept == b.intercept && a.noise.rate == b.noise.rate &&
         a.noise.matrix == b.noise.matrix && a.out_of_fold == b.out_of_fold;
}

// A row's true class is its largest feature among the first k, and a tenth of the labels are drawn
// anew.
template <class T>
struct Table {
  Table(Random& random, Index rows, Index cols, Index classes)
      : n(rows),
        d(cols),
        k(classes),
        is_sparse(random.chance(0.35)),
        x(random.reals<T>(n * d, -1, 1)) {
    for (Index at = 0; is_sparse && at < n * d; ++at) {
      if (at % d >= k && random.chance(0.8)) x[at] = 0;
    }
    for (const T* row = x.data(); row != x.data() + n * d; row += d) {
      truth.push_back(std::max_element(row, row + std::min(k, d)) - row);
      labels.push_back(d < k || random.chance(0.1) ? random.integer(0, k - 1) : truth.back());
    }
    options.seed = random.bits();
  }

  // From one row up, and sometimes with more columns than rows.
  static Table any(Random& random) {
    const Index n = random.chance(0.3) ? random.integer(1, 6) : random.integer(7, 120);
    const Index d = random.chance(0.8) ? random.integer(1, 9) : random.integer(10, 70);
    Table table(random, n, d, random.pick({2, 2, 2, 3, 5}));
    table.add_options(random);
    return table;
  }

  // Such a table with two classes that have weight.
  static Table fittable(Random& random) {
    for (;;) {
      if (Table table = any(random); table.classes_with_weight() > 1) return table;
    }
  }

  void add_options(Random& random) {
    if (random.chance(0.3)) weights = random.reals(n, 0.5, 2);
    for (Index i = 0, size = random.pick({0, 0, 1, 3, 1000}); size && i < n; ++i) {
      groups.push_back(i / size);
    }
    if (random.chance(0.15)) {
      soft.assign(n * k, 0.25f / k);
      for (Index i = 0; i < n; ++i) soft[i * k + labels[i]] += 0.75f;
    }
    if (random.chance(0.2)) options.class_weights = random.reals(k, 0.2, 5);
    options.sigma = random.chance(0.85) ? 0 : random.pick({1e-5, 0.3, 1e5});
    options.fit_intercept = random.chance(0.8);
    options.out_of_fold = random.chance(0.4);
    options.decorrelate =
        random.pick({Decorrelate::automatic, Decorrelate::always, Decorrelate::never});
  }

  template <class Change>
  void change_column(Index j, Change change) {
    for (Index i = 0; i < n; ++i) x[i * d + j] = T(change(x[i * d + j], i));
  }

  Index classes_with_weight() const {
    std::set<std::int32_t> present;
    for (Index i = 0; i < n; ++i) {
      if (weights.empty() || weights[i] > 0) present.insert(labels[i]);
    }
    return present.size();
  }

  template <class Use>
  auto with_rows(Use use) const {
    return is_sparse ? use(Sparse<T, std::int32_t>(x.data(), n, d).matrix())
                     : use(row_major(x.data(), n, d));
  }

  FitTargets targets() const {
    return {k, labels.data(), or_null(weights), or_null(groups), or_null(soft)};
  }

  Model fitted(const Execution& how = {}) const {
    return with_rows([&](const auto& rows) { return fit(rows, targets(), options, how); });
  }

  std::vector<std::int32_t> predictions(const Model& model) const {
    std::vector<std::int32_t> classes(n);
    with_rows([&](const auto& rows) { model.predict(rows, classes.data()); });
    return classes;
  }

  Index n, d, k;
  bool is_sparse;
  std::vector<T> x;
  std::vector<std::int32_t> truth, labels;
  Doubles weights;
  std::vector<std::uint64_t> groups;
  std::vector<float> soft;
  FitOptions options;
};

void check_rows_sum_to_one(const Doubles& chances, Index k) {
  for (auto row = chances.begin(); row != chances.end(); row += k) {
    CHECK(*std::min_element(row, row + k) >= 0);
    CHECK(std::fabs(std::accumulate(row, row + k, 0.0) - 1) < 1e-5);
  }
}

// The fit gives a model that can be used, or else says that it lacks a second class.
template <class T>
void check_fit(const Table<T>& table) {
  if (table.classes_with_weight() < 2) {
    return CHECK(throws(Errc::bad_label, [&] { table.fitted(); }, "two classes"));
  }
  const Model model = table.fitted();
  const Index n = table.n;
  const Index k = table.k;
  const Index heads = k == 2 ? 1 : k;
  CHECK(Index(model.coef.size()) == heads * table.d && Index(model.intercept.size()) == heads);
  CHECK(Index(model.out_of_fold.size()) == table.options.out_of_fold * n * heads);
  CHECK(all_finite(model.coef) && all_finite(model.intercept) && all_finite(model.out_of_fold));
  check_rows_sum_to_one(model.noise_matrix(), k);

  Doubles chances(n * k);
  const auto score = [&](const auto& rows) { model.probabilities(rows, chances.data()); };
  // A row that is nearly infinite may have no finite score.
  if (throws(Errc::not_finite, [&] { table.with_rows(score); }, "overflows")) {
    return CHECK(*std::max_element(table.x.begin(), table.x.end()) > 1e300);
  }
  check_rows_sum_to_one(chances, k);
  const std::vector<std::int32_t> classes = table.predictions(model);
  for (Index i = 0; i < n; ++i) {
    CHECK(chances[i * k + classes[i]] == *std::max_element(&chances[i * k], &chances[i * k] + k));
  }
}

PROPERTY(a_fit_takes_any_shape, 24) { check_fit(Table<T>::any(random)); }

PROPERTY(a_fit_takes_empty_constant_repeated_and_extreme_columns, 24) {
  Table<T> table = Table<T>::any(random);
  const double huge = std::numeric_limits<T>::max() / 2;
  const double tiny = std::numeric_limits<T>::min();
  const Index same_for_all = random.chance(0.3) ? random.integer(0, 7) : -1;
  for (Index j = 0; j < table.d; ++j) {
    const Index kind = same_for_all >= 0 ? same_for_all : random.integer(0, 12);
    const Index odd_row = random.integer(0, table.n - 1);
    table.change_column(j, [&](double x, Index i) {
      const double kinds[] = {0,        3,        table.x[i * table.d],    double(i == odd_row),
                              x * huge, x * tiny, i == odd_row ? huge : x, x + 1e6};
      return kind < 8 ? kinds[kind] : x;
    });
  }
  check_fit(table);
}

PROPERTY(a_fit_takes_extreme_weights, 24) {
  Table<T> table = Table<T>::any(random);
  const auto extreme = [&] { return random.pick({0.0, 5e-324, 1e-300, 1e-40, 1.0, 1e40, 1e308}); };
  const double usual = extreme();
  const double share_of_others = random.pick({0.0, 0.05, 0.5});
  table.weights.resize(table.n);
  for (double& weight : table.weights) weight = random.chance(share_of_others) ? extreme() : usual;
  for (double& weight : table.options.class_weights) weight = random.pick({1e-300, 1.0, 1e300});
  check_fit(table);
}

PROPERTY(a_fit_finds_the_true_classes_in_any_units, 4) {
  const Index k = random.pick({2, 3});
  Table<T> table(random, 400, k + 2, k);
  for (Index j = 0; j < k; ++j) {
    const double unit = random.pick({1e-12, 1.0, 1e12});
    const double offset = random.pick({0, 1000});
    table.change_column(j, [&](double x, Index) { return unit * (x + offset); });
  }
  table.change_column(k, [](double, Index) { return 0; });
  const Model model = table.fitted();
  const std::vector<std::int32_t> classes = table.predictions(model);
  double correct = 0;
  for (Index i = 0; i < table.n; ++i) correct += classes[i] == table.truth[i];
  CHECK(correct / table.n > 0.9 && model.coef[k] == 0);
}

PROPERTY(a_fit_ignores_rows_without_weight_and_the_layout_of_memory, 6) {
  Table<T> table = Table<T>::fittable(random);
  table.is_sparse = table.options.out_of_fold = false;
  table.weights.resize(table.n, 1);
  Table<T> padded = table;
  for (Index extra = random.integer(1, 5); extra > 0; --extra, ++padded.n) {
    padded.x.insert(padded.x.end(), padded.d, T(1e30));
    padded.labels.push_back(0);
    padded.weights.push_back(0);
    if (!padded.groups.empty()) padded.groups.push_back(0);
    if (!padded.soft.empty()) padded.soft.insert(padded.soft.end(), padded.k, 1.0f / padded.k);
  }
  const Scattered rows(random, padded.x.data(), padded.n, padded.d, DtypeOf<T>::value);
  CHECK(same_bits(fit(rows.matrix, padded.targets(), padded.options), table.fitted()));
}

PROPERTY(a_fit_names_what_is_wrong_with_its_input, 60) {
  Table<T> table = Table<T>::fittable(random);
  const Index row = random.integer(0, table.n - 1);
  const Index column = random.integer(0, table.d - 1);
  const double bad = random.pick({-1.0, not_finite_value<double>(random)});
  const std::string at_row = "row " + std::to_string(row);
  const auto refused = [&](Errc code, const std::string& part) {
    return throws(code, [&] { table.fitted(); }, part);
  };
  switch (random.integer(0, 6)) {
    case 0:
      table.x[row * table.d + column] = not_finite_value<T>(random);
      return CHECK(refused(Errc::not_finite, at_row + ", column " + std::to_string(column)));
    case 1:
      table.labels[row] = random.pick({-1, int(table.k)});
      return CHECK(refused(Errc::bad_label, at_row));
    case 2:
      table.weights.assign(table.n, 1);
      table.weights[row] = bad;
      return CHECK(refused(Errc::bad_label, at_row));
    case 3:
      table.soft.assign(table.n * table.k, 1.0f / table.k);
      table.soft[row * table.k] = float(bad);
      return CHECK(refused(Errc::bad_label, at_row));
    case 4:
      table.options.class_weights = random.pick({Doubles(table.k, bad), Doubles(table.k + 1, 1)});
      return CHECK(refused(Errc::invalid_argument, "weight"));
    case 5:
      table.options.sigma = bad;
      return CHECK(refused(Errc::invalid_argument, "sigma"));
    default:
      (random.chance(0.5) ? table.n : table.d) = 0;
      return CHECK(refused(Errc::invalid_argument, "X needs"));
  }
}

PROPERTY(a_fit_can_be_cancelled_at_any_point, 8) {
  struct Stop {};
  Table<T> table = Table<T>::fittable(random);
  Index calls = 0;
  Index last = -1;
  double done = 0;
  const Execution how{random.pick({1, 3}), [&] {
                        if (calls++ == last) throw Stop{};
                      }};
  table.options.progress = [&](double share) {
    CHECK(share >= done && share <= 1);
    done = share;
    how.poll();
  };
  const Model whole = table.fitted(how);
  CHECK(done == 1);
  for (Index attempt = 0, total = calls; attempt < 3; ++attempt) {
    calls = 0;
    done = 0;
    last = random.integer(0, total - 1);
    try {
      // How often this thread polls depends on its share of the work.
      CHECK(same_bits(table.fitted(how), whole) && how.threads > 1 && calls <= last);
    } catch (const Stop&) {
      CHECK(calls == last + 1);
    }
  }
}

// LeakSanitizer then shows that the fit has freed all that it held.
PROPERTY(a_fit_reports_a_failed_allocation, 8) {
  const Table<T> table = Table<T>::fittable(random);
  const Execution how{random.pick({1, 3}), {}};
  std::optional<FailingAllocation> allocations(FailingAllocation::kNone);
  const Model whole = table.fitted(how);
  int failures = 0;
  for (Index attempt = 0, total = allocations->count(); attempt < 5; ++attempt) {
    allocations.emplace(random.integer(0, total - 1));
    try {
      const Model model = table.fitted(how);  // It can do without a thread, for instance.
      allocations.reset();
      CHECK(same_bits(model, whole));
    } catch (const std::bad_alloc&) {
      ++failures;
    }
  }
  CHECK(failures > 0);
}

PROPERTY(threads_change_no_bit_of_a_fit, 4) {
  Table<T> table(random, random.integer(100, 300), random.integer(8, 20), random.pick({2, 5}));
  table.add_options(random);
  CHECK(same_bits(table.fitted({1, {}}), table.fitted({random.pick({2, 3, 8}), [] {}})));
}

}  // namespace
}  // namespace halfspaces::tests
