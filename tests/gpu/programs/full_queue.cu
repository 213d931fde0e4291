// Five visits to a capture range. Between two of them it waits nearly all the time, for room in the
// GPU's queue, inside one kind of call: a launch, a memset, a copy or a graph launch.
#include <nvtx3/nvToolsExt.h>

#include "spin.cuh"

constexpr int MORE_THAN_A_QUEUE = 1500;
constexpr size_t BYTES = 100001;

__global__ void outside(unsigned microseconds)
{
    spin_for_us(microseconds);
}
__global__ void inside()
{
}

static cudaStream_t stream;

static void visit()
{
    nvtxRangePushA("hot");
    for (int i = 0; i < 100; i++)
        inside<<<1, 1, 0, stream>>>();
    CHECK(cudaStreamSynchronize(stream));
    nvtxRangePop();
}

// For three seconds. CUPTI is to stop after one, some 30 ms into one of the long kernels.
template <typename Call> static void keep_queue_full(Call call)
{
    for (int turn = 0; turn < 30; turn++) {
        outside<<<1, 1, 0, stream>>>(100000);
        for (int i = 0; i < MORE_THAN_A_QUEUE; i++)
            call();
    }
    CHECK(cudaStreamSynchronize(stream));
}

static void launch()
{
    outside<<<1, 1, 0, stream>>>(0);
}

static cudaGraphExec_t make_graph()
{
    cudaGraph_t graph;
    cudaGraphExec_t ready;
    CHECK(cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal));
    launch();
    CHECK(cudaStreamEndCapture(stream, &graph));
    CHECK(cudaGraphInstantiate(&ready, graph, 0));
    return ready;
}

int main()
{
    char *from, *to;
    CHECK(cudaMalloc(&from, BYTES));
    CHECK(cudaMalloc(&to, BYTES));
    CHECK(cudaStreamCreate(&stream));
    cudaGraphExec_t graph = make_graph();
    visit();
    keep_queue_full(launch);
    visit();
    keep_queue_full([&] { CHECK(cudaMemsetAsync(to, 1, BYTES, stream)); });
    visit();
    keep_queue_full([&] { CHECK(cudaMemcpyAsync(to, from, BYTES, cudaMemcpyDefault, stream)); });
    visit();
    keep_queue_full([&] { CHECK(cudaGraphLaunch(graph, stream)); });
    visit();
}
