#include "tally.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

enum {
    MAX_KERNELS = 32,
    DYNAMIC_SHARED_BYTES = 2048,
    DRIVER_FAILURE_STATUS = 70
};

static struct kernel kernels[MAX_KERNELS];
static size_t kernel_count;
static _Atomic uint64_t memcpys, memcpy_bytes, memsets;

void check_result(CUresult result, const char *call)
{
    if (result != CUDA_SUCCESS) {
        fprintf(stderr, "cuda_job: %s gave error %d\n", call, (int)result);
        exit(DRIVER_FAILURE_STATUS);
    }
}

struct kernel *kernel_load(CUmodule module, const char *name)
{
    if (kernel_count == MAX_KERNELS)
        abort();
    struct kernel *kernel = &kernels[kernel_count++];
    kernel->name = name;
    CHECK(cuModuleGetFunction(&kernel->function, module, name));
    return kernel;
}

CUresult kernel_try_launch(const struct kernel *kernel, CUstream stream, uint64_t duration_ns)
{
    void *arguments[] = {&duration_ns};
    return cuLaunchKernel(kernel->function, 4, 2, 1, 128, 1, 1, DYNAMIC_SHARED_BYTES, stream,
                          arguments, NULL);
}

void kernel_launch(struct kernel *kernel, CUstream stream, uint64_t duration_ns)
{
    CHECK(kernel_try_launch(kernel, stream, duration_ns));
    tally_kernel(kernel, duration_ns);
}

void tally_kernel(struct kernel *kernel, uint64_t duration_ns)
{
    kernel->count++;
    kernel->total_ns += duration_ns;
}

void tally_memcpy(uint64_t bytes)
{
    memcpys++;
    memcpy_bytes += bytes;
}

void tally_memset(void)
{
    memsets++;
}

static void print_string(const char *text)
{
    putchar('"');
    for (const unsigned char *byte = (const unsigned char *)text; *byte; byte++) {
        if (*byte < ' ' || *byte > '~' || *byte == '"' || *byte == '\\')
            printf("\\u%04x", *byte);
        else
            putchar(*byte);
    }
    putchar('"');
}

void tally_print(void)
{
    uint64_t count = 0;
    uint64_t total_ns = 0;
    printf("{\"kernels\": [");
    for (const struct kernel *kernel = kernels; kernel < kernels + kernel_count; kernel++) {
        if (kernel->count == 0)
            continue;
        printf("%s{\"name\": ", count ? ", " : "");
        print_string(kernel->name);
        printf(", \"count\": %" PRIu64 ", \"total_ns\": %" PRIu64 "}", kernel->count,
               kernel->total_ns);
        count += kernel->count;
        total_ns += kernel->total_ns;
    }
    printf("], \"totals\": {\"kernels\": %" PRIu64 ", \"kernel_ns\": %" PRIu64
           ", \"memcpys\": %" PRIu64 ", \"memcpy_bytes\": %" PRIu64 ", \"memsets\": %" PRIu64
           "}}\n",
           count, total_ns, memcpys, memcpy_bytes, memsets);
    fflush(stdout);
}
