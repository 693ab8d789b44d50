// Enough of CUDA to run the kernels on the host, one thread after another.

#include <cstddef>
#include <utility>

#define __global__
#define __device__
#define __noinline__ __attribute__((noinline))

static thread_local struct { unsigned x; } blockIdx, blockDim, threadIdx;

static unsigned long long __umul64hi(unsigned long long x, unsigned long long y) {
    return (unsigned __int128)x * y >> 64;
}

template <class... A, std::size_t... I>
static void call(void (*kernel)(A...), const unsigned long long* values, std::index_sequence<I...>) {
    static_assert(((sizeof(A) == 8) && ...), "the driver passes 64 bits for each argument");
    kernel((A)values[I]...);
}

// Whole blocks run, so a kernel must stop its spare threads; and the last runs first, so it may not
// count on their order. False if the number of arguments is wrong.
template <class... A>
static bool run(void (*kernel)(A...), unsigned blocks, unsigned block, const unsigned long long* values,
                std::size_t count) {
    if (count != sizeof...(A)) return false;
    blockDim.x = block;
    for (blockIdx.x = blocks; blockIdx.x--;)
        for (threadIdx.x = block; threadIdx.x--;) call(kernel, values, std::index_sequence_for<A...>());
    return true;
}

#define EXPORT(kernel) \
    extern "C" bool run_##kernel(unsigned blocks, unsigned block, const unsigned long long* values, \
                                 std::size_t count) { \
        return run(kernel, blocks, block, values, count); \
    }
