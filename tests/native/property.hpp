// Seeded property tests. Case i of a property draws its inputs from seed i, so a failure repeats.
#pragma once

#include <cmath>
#include <cstdint>
#include <initializer_list>
#include <stdexcept>
#include <string>
#include <vector>

#include "halfspaces/error.hpp"
#include "halfspaces/matrix.hpp"

namespace halfspaces::tests {

// SplitMix64, because the standard distributions differ between libraries.
class Random {
 public:
  explicit Random(std::uint64_t seed) : state_(seed) {}

  std::uint64_t bits() {
    std::uint64_t z = state_ += 0x9e3779b97f4a7c15;
    z = (z ^ (z >> 30)) * 0xbf58476d1ce4e5b9;
    z = (z ^ (z >> 27)) * 0x94d049bb133111eb;
    return z ^ (z >> 31);
  }
  // Both ends included.
  Index integer(Index low, Index high) { return low + Index(bits() % (high - low + 1)); }
  double real(double low, double high) { return low + (high - low) * (bits() >> 11) * 0x1p-53; }
  bool chance(double probability) { return real(0, 1) < probability; }

  template <class T>
  T pick(std::initializer_list<T> choices) {
    return choices.begin()[integer(0, Index(choices.size()) - 1)];
  }

  template <class T = double>
  std::vector<T> reals(Index count, double low, double high) {
    std::vector<T> values(count);
    for (T& value : values) value = static_cast<T>(real(low, high));
    return values;
  }

  // Mostly short, and otherwise beside a multiple of a vector's or a tile's length.
  Index width() { return chance(0.7) ? integer(1, 40) : pick({48, 64, 128, 256}) + integer(-1, 1); }

 private:
  std::uint64_t state_;
};

struct Property {
  using Body = void (*)(Random&);
  Property(const char* name, int cases, Body in_float, Body in_double);
};

// The body is a template on T, which is float in even cases and double in odd ones.
#define PROPERTY(name, cases)                                              \
  template <class T>                                                       \
  void name(Random& random);                                               \
  const Property name##_property(#name, cases, name<float>, name<double>); \
  template <class T>                                                       \
  void name(Random& random)

[[noreturn]] void fail(const char* file, int line, const char* condition);

#define CHECK(...) ((__VA_ARGS__) ? void() : fail(__FILE__, __LINE__, #__VA_ARGS__))

template <class Body>
bool throws(Errc code, Body body, const std::string& message_part = "") {
  try {
    body();
  } catch (const Error& error) {
    return error.code() == code &&
           std::string(error.what()).find(message_part) != std::string::npos;
  }
  return false;
}

template <class A, class B>
bool close(const std::vector<A>& a, const std::vector<B>& b, double tolerance) {
  if (a.size() != b.size()) return false;
  for (std::size_t i = 0; i < a.size(); ++i) {
    if (!(std::fabs(double(a[i]) - double(b[i])) <= tolerance)) return false;
  }
  return true;
}

template <class T>
constexpr double kTolerance = sizeof(T) == 4 ? 2e-4 : 1e-10;

}  // namespace halfspaces::tests
