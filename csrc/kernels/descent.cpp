#include "kernels/descent.hpp"

#include "kernels/descent_batched.hpp"
#include "kernels/descent_online.hpp"
#include "kernels/descent_sparse.hpp"

namespace halfspaces {
namespace {

template <class T>
constexpr DescentKernels<T> kTable{plan_online<T>,
                                   descend_online<T>,
                                   descend_batched<T>,
                                   descend_sparse<T, std::int32_t>,
                                   descend_sparse<T, std::int64_t>,
                                   settle<T>,
                                   settle_sparse<T>};

}  // namespace

const BothPrecisions<DescentKernels> HALFSPACES_ISA::descent_kernels{kTable<float>, kTable<double>};

}  // namespace halfspaces
