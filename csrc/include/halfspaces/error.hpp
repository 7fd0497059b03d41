// The one exception type of the library.
#pragma once

#include <stdexcept>
#include <string>

namespace halfspaces {

enum class Errc {
  invalid_argument = 1,  // A size, width, step or other setting is out of range.
  not_finite,            // A row holds NaN or infinity.
  bad_label,             // A label or row weight is not allowed.
  unsorted,              // A sparse row has unsorted or repeated column indices.
  busy,                  // Another call is using the learner.
};

class Error : public std::runtime_error {
 public:
  Error(Errc code, const std::string& message) : std::runtime_error(message), code_(code) {}
  Errc code() const noexcept { return code_; }

 private:
  Errc code_;
};

}  // namespace halfspaces
