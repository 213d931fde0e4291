// For eight seconds, nearly always waits inside a call for room in the GPU's queue: by turns in a
// launch, a memset, a copy and a graph launch.
#include <chrono>

#include "spin.cuh"

constexpr int MORE_THAN_A_QUEUE = 1500;
constexpr size_t BYTES = 100001;

__global__ void spin(unsigned microseconds)
{
    spin_for_us(microseconds);
}

static cudaGraphExec_t make_graph(cudaStream_t stream)
{
    cudaGraph_t graph;
    cudaGraphExec_t ready;
    CHECK(cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal));
    spin<<<1, 1, 0, stream>>>(0);
    CHECK(cudaStreamEndCapture(stream, &graph));
    CHECK(cudaGraphInstantiate(&ready, graph, 0));
    return ready;
}

int main()
{
    char *memory;
    cudaStream_t stream;
    CHECK(cudaMalloc(&memory, 2 * BYTES));
    CHECK(cudaStreamCreate(&stream));
    cudaGraphExec_t graph = make_graph(stream);
    auto end = std::chrono::steady_clock::now() + std::chrono::seconds(8);
    for (int turn = 0; std::chrono::steady_clock::now() < end; turn++) {
        spin<<<1, 1, 0, stream>>>(30000);
        for (int i = 0; i < MORE_THAN_A_QUEUE; i++) {
            if (turn % 4 == 0)
                spin<<<1, 1, 0, stream>>>(0);
            else if (turn % 4 == 1)
                CHECK(cudaMemsetAsync(memory, 1, BYTES, stream));
            else if (turn % 4 == 2)
                CHECK(cudaMemcpyAsync(memory, memory + BYTES, BYTES, cudaMemcpyDefault, stream));
            else
                CHECK(cudaGraphLaunch(graph, stream));
        }
    }
    CHECK(cudaDeviceSynchronize());
}
