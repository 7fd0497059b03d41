// Memory aligned to a cache line, which is zeroed unless it is about to be overwritten.
#pragma once

#include <cstdlib>
#include <cstring>
#include <memory>
#include <new>

#if defined(__linux__)
#include <sys/mman.h>
#endif

#include "halfspaces/matrix.hpp"

namespace halfspaces {

// Small pages cost a fault for every 4 kB that is first written, and a TLB miss for each weight
// that a sparse row reads.
inline void prefer_huge_pages([[maybe_unused]] void* memory, [[maybe_unused]] Index bytes) {
#if defined(MADV_HUGEPAGE)
  constexpr Index kPage = 4096;
  const Index skipped = -reinterpret_cast<std::uintptr_t>(memory) % kPage;
  if (bytes >= (4 << 20))
    madvise(static_cast<char*>(memory) + skipped, bytes - kPage, MADV_HUGEPAGE);
#endif
}

class Buffer {
 public:
  Buffer() = default;

  enum class Contents { zeros, unset };

  explicit Buffer(Index bytes, Contents contents = Contents::zeros) : bytes_(bytes) {
    const std::size_t size = static_cast<std::size_t>(bytes) + kLine;
    // calloc leaves the pages of a large block untouched until they are used.
    owner_.reset(contents == Contents::zeros ? std::calloc(size, 1) : std::malloc(size));
    if (!owner_) throw std::bad_alloc();
    data_ = align(static_cast<char*>(owner_.get()), kLine);
    prefer_huge_pages(data_, bytes);
  }

  template <class T>
  T* at(Index byte_offset = 0) const {
    return reinterpret_cast<T*>(data_ + byte_offset);
  }

  void copy_from(const Buffer& other) {
    if (bytes_ != other.bytes_) *this = Buffer(other.bytes_);
    std::memcpy(data_, other.data_, static_cast<std::size_t>(bytes_));
  }

 private:
  static constexpr std::size_t kLine = 64;

  static char* align(char* pointer, std::size_t boundary) {
    return pointer + (-reinterpret_cast<std::uintptr_t>(pointer) & (boundary - 1));
  }

  struct Free {
    void operator()(void* memory) const { std::free(memory); }
  };
  std::unique_ptr<void, Free> owner_;
  char* data_ = nullptr;
  Index bytes_ = 0;
};

}  // namespace halfspaces
