#include "kernels/descent.hpp"

#include "kernels/descent_batched.hpp"
#include "kernels/descent_online.hpp"
#include "kernels/descent_sparse.hpp"

namespace halfspaces {
namespace {

template <class T>
Index online(const Lanes<T>& s, Loss loss, const DenseRows<T>& rows) {
  return with_loss(loss, [&](auto l) { return descend_online<decltype(l)>(s, loss, rows); });
}

template <class T>
Index batched(const Lanes<T>& s, Loss loss, const DenseRows<T>& rows, Batch batch) {
  return with_loss(loss,
                   [&](auto l) { return descend_batched<decltype(l)>(s, loss, rows, batch); });
}

template <class T, class I>
void sparse(const Lanes<T>& s, Loss loss, const SparseRows<T, I>& rows) {
  with_loss(loss, [&](auto l) { descend_sparse<decltype(l)>(s, loss, rows); });
}

template <class T>
constexpr DescentKernels<T> kTable{online<T>, batched<T>, sparse<T, std::int32_t>,
                                   sparse<T, std::int64_t>, settle<T>};

}  // namespace

const BothPrecisions<DescentKernels> HALFSPACES_ISA::descent_kernels{kTable<float>, kTable<double>};

}  // namespace halfspaces
