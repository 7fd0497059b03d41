#include "passes/columns.hpp"

namespace halfspaces {

void check_selection(const Selection& selection, Index rows) {
  if (selection.count < 0 || (!selection.rows && selection.count > 0)) {
    throw Error(Errc::invalid_argument, "a selection needs its row numbers");
  }
  bool bad = false;
  for (Index i = 0; i < selection.count; ++i) {
    bad |= static_cast<std::uint64_t>(selection.rows[i]) >= static_cast<std::uint64_t>(rows);
  }
  if (bad) throw Error(Errc::invalid_argument, "a row number is out of range");
}

}  // namespace halfspaces
