// Usage: halfspaces_tests [part of a name] [multiple of the usual number of cases]
#include <cstdio>
#include <cstdlib>
#include <cstring>

#include "halfspaces/execution.hpp"
#include "property.hpp"

namespace halfspaces::tests {
namespace {

struct Entry {
  const char* name;
  int cases;
  Property::Body bodies[2];
};

std::vector<Entry>& entries() {
  static std::vector<Entry> all;
  return all;
}

bool holds(const Entry& entry, int cases) {
  // Named first, so that a sanitizer's report follows the property that caused it.
  std::printf("%s: ", entry.name);
  std::fflush(stdout);
  for (int seed = 0; seed < cases; ++seed) {
    Random random(seed);
    try {
      entry.bodies[seed % 2](random);
    } catch (const std::exception& error) {
      std::printf("FAILED at seed %d: %s\n", seed, error.what());
      return false;
    }
  }
  std::printf("%d cases\n", cases);
  return true;
}

}  // namespace

Property::Property(const char* name, int cases, Body in_float, Body in_double) {
  entries().push_back({name, cases, {in_float, in_double}});
}

void fail(const char* file, int line, const char* condition) {
  throw std::logic_error(std::string(file) + ":" + std::to_string(line) + ": " + condition);
}

}  // namespace halfspaces::tests

int main(int argc, char** argv) {
  using namespace halfspaces;
  const char* wanted = argc > 1 ? argv[1] : "";
  const double multiple = argc > 2 ? std::atof(argv[2]) : 1;
  int run = 0;
  int failed = 0;
  for (const auto& entry : tests::entries()) {
    if (std::strstr(entry.name, wanted) == nullptr) continue;
    ++run;
    failed += !tests::holds(entry, static_cast<int>(std::fmax(2, entry.cases * multiple)));
  }
  std::printf("%s: %d of %d properties failed\n", isa_name(active_isa()), failed, run);
  return failed > 0 || run == 0;
}
