// Blocks of float32 rows, and how the caller's rows are gathered into them.
#pragma once

#include <cstdint>

#include "halfspaces/error.hpp"
#include "halfspaces/execution.hpp"
#include "halfspaces/matrix.hpp"

namespace halfspaces {

// Finite rows, as gather() writes them: row-major if `offsets` is null, and otherwise compressed
// sparse rows whose columns are below `cols`, in any order. The passes over a block trust this.
struct Block {
  Index rows = 0;
  Index cols = 0;
  const float* values = nullptr;
  const std::int32_t* columns = nullptr;
  const Index* offsets = nullptr;
};

// Row numbers, in any order and with any repeats.
struct Selection {
  const Index* rows = nullptr;
  Index count = 0;
};

// z = (x - centre) * factor, clipped to [-limit, limit]; one of each per column.
struct ColumnMap {
  const double* centre;
  const double* factor;
  const double* limit;
};

// What gather() writes, for the selected rows in turn.
struct Gathered {
  float* values;
  // The outlier weight min(1, longest / |z|), which keeps a wild row from outweighing the rest.
  float* weights;
  std::uint64_t* keys;  // A hash of z, for finding identical rows.
  double longest;
  // For sparse rows: room for all their entries, and for count + 1 offsets.
  std::int32_t* columns = nullptr;
  Index* offsets = nullptr;
};

// Values to put in the given columns of sparse rows: a dense row for each selected one.
struct FilledColumns {
  const float* values = nullptr;
  const std::int32_t* columns = nullptr;
  Index count = 0;
};

// Copies finite rows, scaled and clipped. Sparse rows, which must be valid, stay sparse: `centre`
// is not used, and an entry that comes out as zero is dropped.
void gather(const Matrix& matrix, const Selection& selection, const ColumnMap& map,
            const Gathered& out, const Execution& how = {});
void gather(const CsrMatrix& matrix, const Selection& selection, const ColumnMap& map,
            const Gathered& out, const FilledColumns& filled = {}, const Poll& poll = {});

}  // namespace halfspaces
