/* known_work.c: a caricature of a training job. Tests look for these functions in launch stacks. */
#include "known_work.h"
#include "tally.h"

#include <stdlib.h>

#define NOINLINE __attribute__((noinline))

enum {
    STEPS = 10,
    BATCH_BYTES = 1 << 20,
    LOSS_BYTES = 4,
    US = 1000
};

/* cuda.h declares this only under another name, for programs built with per-thread streams. */
__typeof__(cuLaunchKernel) cuLaunchKernel_ptsz;

struct model {
    CUstream compute, upload;
    CUdeviceptr input, scratch;
    void *pinned;
    struct kernel *gemm, *relu, *gradient, *adam, *replayed;
};

static NOINLINE void load_batch(struct model *model)
{
    CHECK(cuMemcpyHtoDAsync(model->input, model->pinned, BATCH_BYTES, model->upload));
    tally_memcpy(BATCH_BYTES);
    CHECK(cuStreamSynchronize(model->upload));
}

static NOINLINE void forward_pass(struct model *model)
{
    kernel_launch(model->gemm, model->compute, 2000ULL * US);
    kernel_launch(model->relu, model->compute, 100ULL * US);
}

static NOINLINE void backward_pass(struct model *model)
{
    CHECK(cuMemsetD8Async(model->scratch, 0, BATCH_BYTES, model->compute));
    tally_memset();
    kernel_launch(model->gemm, model->compute, 3000ULL * US);

    uint64_t duration_ns = 500ULL * US;
    CUlaunchConfig config = {8, 1, 1, 256, 1, 1, 0, model->compute, NULL, 0};
    CHECK(cuLaunchKernelEx(&config, model->gradient->function, (void *[]){&duration_ns}, NULL));
    tally_kernel(model->gradient, duration_ns);
}

/* Runs on this thread's own default stream. */
static NOINLINE void optimizer_step(struct model *model)
{
    uint64_t duration_ns = 300ULL * US;
    void *arguments[] = {&duration_ns};
    CHECK(cuLaunchKernel_ptsz(model->adam->function, 1, 1, 1, 64, 1, 1, 0, NULL, arguments, NULL));
    tally_kernel(model->adam, duration_ns);
}

static NOINLINE void read_loss(struct model *model)
{
    char pageable[LOSS_BYTES];
    CHECK(cuCtxSynchronize());
    CHECK(cuMemcpyDtoH(pageable, model->scratch, sizeof pageable));
    tally_memcpy(sizeof pageable);
}

static NOINLINE void replay_graph(struct model *model, unsigned replays)
{
    const uint64_t duration_ns = 50ULL * US;
    CUgraph graph;
    CHECK(cuStreamBeginCapture(model->compute, CU_STREAM_CAPTURE_MODE_GLOBAL));
    CHECK(cuMemsetD8Async(model->scratch, 0, BATCH_BYTES, model->compute));
    CHECK(kernel_try_launch(model->replayed, model->compute, duration_ns));
    CHECK(cuMemcpyDtoDAsync(model->input, model->scratch, BATCH_BYTES, model->compute));
    CHECK(kernel_try_launch(model->replayed, model->compute, duration_ns));
    CHECK(cuStreamEndCapture(model->compute, &graph));

    CUgraphExec exec;
    CHECK(cuGraphInstantiateWithFlags(&exec, graph, 0));
    for (unsigned i = 0; i < replays; i++) {
        CHECK(cuGraphLaunch(exec, model->compute));
        tally_memset();
        tally_kernel(model->replayed, duration_ns);
        tally_memcpy(BATCH_BYTES);
        tally_kernel(model->replayed, duration_ns);
    }
    CHECK(cuStreamSynchronize(model->compute));
    CHECK(cuGraphExecDestroy(exec));
    CHECK(cuGraphDestroy(graph));
}

static NOINLINE void fail_to_launch(struct model *model)
{
    uint64_t duration_ns = US;
    void *arguments[] = {&duration_ns};
    if (cuLaunchKernel(model->relu->function, 1, 1, 1, 4096, 1, 1, 0, NULL, arguments, NULL) ==
        CUDA_SUCCESS)
        abort();
}

/* The new stream and kernel get the handles of those just destroyed, which tests any cache. */
static NOINLINE void reuse_handles(void)
{
    CUmodule module;
    CUstream stream;
    CHECK(cuModuleLoadData(&module, "second image"));
    CHECK(cuStreamCreate(&stream, CU_STREAM_NON_BLOCKING));
    kernel_launch(kernel_load(module, "evaluate"), stream, 700ULL * US);
    CHECK(cuStreamDestroy(stream));
    CHECK(cuModuleUnload(module));
}

void run_known_work(unsigned graph_replays)
{
    struct model model;
    CUmodule module;
    CHECK(cuModuleLoadData(&module, "first image"));
    model.gemm = kernel_load(module, "_Z4gemmILi128EfEvPKT0_PS0_i");
    model.relu = kernel_load(module, "_ZN2nn4reluEPfi");
    model.gradient = kernel_load(module, "_ZN2nn12_GLOBAL__N_18gradientEPKfPf");
    model.adam = kernel_load(module, "adam_step");
    model.replayed = kernel_load(module, "_Z8replayedv");
    CHECK(cuStreamCreate(&model.compute, CU_STREAM_NON_BLOCKING));
    CHECK(cuStreamCreate(&model.upload, CU_STREAM_NON_BLOCKING));
    CHECK(cuMemAlloc(&model.input, BATCH_BYTES));
    CHECK(cuMemAlloc(&model.scratch, BATCH_BYTES));
    CHECK(cuMemHostAlloc(&model.pinned, BATCH_BYTES, 0));

    static const char weights[4096];
    CHECK(cuMemcpyHtoD(model.scratch, weights, sizeof weights));
    tally_memcpy(sizeof weights);
    for (int step = 0; step < STEPS; step++) {
        load_batch(&model);
        forward_pass(&model);
        backward_pass(&model);
        optimizer_step(&model);
        read_loss(&model);
    }
    fail_to_launch(&model);
    replay_graph(&model, graph_replays);
    CHECK(cuMemcpyDtoHAsync(model.pinned, model.input, BATCH_BYTES, model.upload));
    tally_memcpy(BATCH_BYTES);

    CHECK(cuMemFree(model.input));
    CHECK(cuMemFree(model.scratch));
    CHECK(cuMemFreeHost(model.pinned));
    CHECK(cuStreamDestroy(model.upload));
    CHECK(cuStreamDestroy(model.compute));
    CHECK(cuModuleUnload(module));
    reuse_handles();
}
