/* launches.c: stands a kernel launch on the driver double in for each tensor that PyTorch allocates
 * on the CPU, so that launches have a real job's stacks and find the caches as cold. Preloaded. */
#include <cuda.h>
#include <errno.h>
#include <malloc.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdlib.h>

#define TENSOR_ALIGNMENT 64

/* For the calling thread. Returns how many launches there have been. */
long launches_switch(bool on);

static CUfunction kernel;
static long launches;
static _Thread_local bool is_on;

long launches_switch(bool on)
{
    CUcontext context;
    CUmodule module;
    if (!kernel &&
        (cuInit(0) || cuDevicePrimaryCtxRetain(&context, 0) || cuCtxSetCurrent(context) ||
         cuModuleLoadData(&module, "image") || cuModuleGetFunction(&kernel, module, "tensor")))
        abort();
    is_on = on;
    return launches;
}

/* NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name): libc's are reserved */
int posix_memalign(void **memory, size_t alignment, size_t size)
{
    uint64_t duration_ns = 100;
    if (is_on && alignment == TENSOR_ALIGNMENT) {
        is_on = false; /* the launch may allocate too */
        cuLaunchKernel(kernel, 1, 1, 1, 32, 1, 1, 0, NULL, (void *[]){&duration_ns}, NULL);
        launches++;
        is_on = true;
    }
    return (*memory = memalign(alignment, size)) ? 0 : ENOMEM;
}
