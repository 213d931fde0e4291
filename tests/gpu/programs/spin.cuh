// Kernels of known length, and error checks, for the CUDA test programs.
#pragma once

#include <cstdio>
#include <cstdlib>
#include <cuda_runtime.h>

#define CHECK(call) check_result((call), #call)

inline void check_result(cudaError_t result, const char *call)
{
    if (result != cudaSuccess) {
        std::fprintf(stderr, "%s: %s\n", call, cudaGetErrorString(result));
        std::exit(EXIT_FAILURE);
    }
}

// The GPU's nanosecond timer, which unlike clock64() does not follow the core clock.
__device__ inline unsigned long long global_timer_ns()
{
    unsigned long long now;
    asm volatile("mov.u64 %0, %%globaltimer;" : "=l"(now));
    return now;
}

__device__ inline void spin_for_us(unsigned microseconds)
{
    const unsigned long long end = global_timer_ns() + 1000ULL * microseconds;
    while (global_timer_ns() < end) {
    }
}
