// Linked into every program, to record the size of each block from `new`. A user-defined `new` takes precedence.
#include <cstdint>
#include <cstdlib>
#include <new>

#ifdef __GLIBC__
namespace ascendsim {

// A hash table of recent blocks from `new`, by address. A block that a collision evicts is not checked.
struct HostBlock {
    const void* start;
    size_t size;
    size_t header;  // malloc's size word, which changes if other code has freed and reused the block
};
inline HostBlock host_blocks[4096];
inline bool host_blocks_locked;

inline HostBlock& lock_block(const void* start)
{
    while (__atomic_test_and_set(&host_blocks_locked, __ATOMIC_ACQUIRE)) {}
    return host_blocks[(uintptr_t(start) >> 4) * 0x9E3779B97F4A7C15 >> 52];
}
inline void unlock_blocks() { __atomic_clear(&host_blocks_locked, __ATOMIC_RELEASE); }

// Returns the size word before `start` without its flag bits, or 0 if that word is on another page.
inline size_t read_malloc_header(const void* start)
{
    return uintptr_t(start) % 4096 ? ((const size_t*)start)[-1] >> 3 : 0;
}

// Returns the size of the block from `new` at `start`, or `static_size` if the table has no valid entry for it.
size_t size_of(const void* start, size_t static_size)
{
    const HostBlock block = lock_block(start);
    unlock_blocks();
    const bool is_valid = block.start == start && block.header && block.header == read_malloc_header(start);
    return is_valid ? block.size : static_size;
}

}  // namespace ascendsim

__attribute__((weak)) void* operator new(size_t size)
{
    void* start = malloc(size ? size : 1);
    if (!start) throw std::bad_alloc();
    ::ascendsim::lock_block(start) = {start, size, ::ascendsim::read_malloc_header(start)};
    ::ascendsim::unlock_blocks();
    return start;
}
__attribute__((weak)) void operator delete(void* start) noexcept
{
    if (auto& block = ::ascendsim::lock_block(start); block.start == start) block = {};
    ::ascendsim::unlock_blocks();
    free(start);
}
__attribute__((weak)) void* operator new[](size_t size) { return operator new(size); }
__attribute__((weak)) void operator delete[](void* start) noexcept { operator delete(start); }
__attribute__((weak)) void operator delete(void* start, size_t) noexcept { operator delete(start); }
__attribute__((weak)) void operator delete[](void* start, size_t) noexcept { operator delete(start); }
#else
namespace ascendsim {
size_t size_of(const void*, size_t static_size) { return static_size; }
}  // namespace ascendsim
#endif
