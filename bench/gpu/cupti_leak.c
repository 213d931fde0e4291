/* cupti_leak.c: how many bytes of heap a kernel launch leaves behind under a CUPTI client that
 * discards its records, at each stage of a graph's life. It links the floor. */
#include <cuda.h>
#include <cupti.h>
#include <malloc.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>

#include "floor.h"

#define WARMING_LAUNCHES 2000
#define LAUNCHES 10000
#define CHECK(call) ((call) == 0 ? (void)0 : (fprintf(stderr, "%s failed\n", #call), exit(1)))

static const char image[] = ".version 7.0\n.target sm_75\n.address_size 64\n"
                            ".visible .entry empty(.param .u64 unused) { ret; }\n";
static CUfunction function;
static CUstream stream;

static CUresult launch(void)
{
    unsigned long long duration_ns = 500; /* on the double */
    return cuLaunchKernel(function, 1, 1, 1, 32, 1, 1, 0, stream, (void *[]){&duration_ns}, NULL);
}

static double heap_bytes_after(int launches)
{
    for (int i = 1; i <= launches; i++) {
        CHECK(launch());
        if (i % 500 == 0)
            CHECK(cuStreamSynchronize(stream) || cuptiActivityFlushAll(0));
    }
    struct mallinfo2 heap = mallinfo2();
    return (double)(heap.uordblks + heap.hblkhd);
}

static void measure(const char *stage)
{
    double before = heap_bytes_after(WARMING_LAUNCHES);
    printf("%6.1f bytes a launch %s\n", (heap_bytes_after(LAUNCHES) - before) / LAUNCHES, stage);
}

static void *measure_elsewhere(void *context)
{
    CHECK(cuCtxSetCurrent(context));
    measure("on another thread");
    return NULL;
}

int main(void)
{
    CUcontext context;
    CUmodule module;
    CUgraph captured;
    CUgraphExec graph;
    CHECK(cuInit(0) || floor_start(1, 0));
    CHECK(cuDevicePrimaryCtxRetain(&context, 0) || cuCtxSetCurrent(context));
    CHECK(cuModuleLoadData(&module, image) || cuModuleGetFunction(&function, module, "empty"));
    CHECK(cuStreamCreate(&stream, CU_STREAM_NON_BLOCKING));
    measure("with no graph");
    CHECK(cuStreamBeginCapture(stream, CU_STREAM_CAPTURE_MODE_GLOBAL) || launch() ||
          cuStreamEndCapture(stream, &captured));
    measure("once a graph has been captured");
    CHECK(cuGraphInstantiateWithFlags(&graph, captured, 0));
    measure("once it has been instantiated");
    CHECK(cuGraphLaunch(graph, stream));
    measure("once it has been launched");
    CHECK(cuGraphExecDestroy(graph) || cuGraphDestroy(captured));
    measure("once it has been destroyed");
    pthread_t thread;
    CHECK(pthread_create(&thread, NULL, measure_elsewhere, context) || pthread_join(thread, NULL));
    CHECK(floor_stop() == 0);
    measure("with tracing off");
    return 0;
}
