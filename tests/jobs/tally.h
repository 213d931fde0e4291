/* tally.h: kernels, and a running count of the GPU work that a trace of this process must hold. */
#ifndef GPUTOP_JOBS_TALLY_H
#define GPUTOP_JOBS_TALLY_H

#include <cuda.h>
#include <stdint.h>

/* Ends the process if a driver call fails. */
#define CHECK(call) check_result((call), #call)
void check_result(CUresult result, const char *call);

struct kernel {
    const char *name;
    CUfunction function;
    _Atomic uint64_t count, total_ns;
};

/* The kernel lasts as long as the process, and so must name. Not thread-safe. */
struct kernel *kernel_load(CUmodule module, const char *name);
/* Launches a grid of 4x2x1 blocks of 128 threads, without counting it. */
CUresult kernel_try_launch(const struct kernel *kernel, CUstream stream, uint64_t duration_ns);
/* Launches and counts. */
void kernel_launch(struct kernel *kernel, CUstream stream, uint64_t duration_ns);

void tally_kernel(struct kernel *kernel, uint64_t duration_ns);
void tally_memcpy(uint64_t bytes);
void tally_memset(void);

/* Prints one line of JSON. Bytes outside printable ASCII appear as \u00XX, one for each. */
void tally_print(void);

#endif
