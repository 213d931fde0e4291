// Known work on several streams, threads and a graph. Prints what a trace must hold, as JSON.
// With the argument "reset" it ends with cudaDeviceReset.
#include "spin.cuh"

#include <cstring>
#include <thread>
#include <vector>

constexpr int STEPS = 20;
constexpr int REPLAYS = 25;
constexpr int LAUNCHES_PER_THREAD = 10;
constexpr size_t BYTES = 1 << 20;

template <unsigned Microseconds> __global__ void spin()
{
    spin_for_us(Microseconds);
}

template <unsigned Microseconds> static void launch(cudaStream_t stream)
{
    spin<Microseconds><<<dim3(2, 3), 32, 0, stream>>>();
    CHECK(cudaGetLastError());
}

struct Buffers {
    void *first, *second, *pinned;
};

static void run_streams(const Buffers &buffers)
{
    cudaStream_t streams[3];
    for (cudaStream_t &stream : streams)
        CHECK(cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking));
    for (int step = 0; step < STEPS; step++) {
        CHECK(cudaMemcpyAsync(buffers.first, buffers.pinned, BYTES, cudaMemcpyHostToDevice,
                              streams[0]));
        launch<1000>(streams[0]);
        CHECK(cudaMemsetAsync(buffers.second, 0, BYTES, streams[1]));
        launch<2000>(streams[1]);
        launch<5000>(streams[2]);
    }
    CHECK(cudaDeviceSynchronize());
    for (cudaStream_t stream : streams)
        CHECK(cudaStreamDestroy(stream));
}

// Stream 0 is one stream for both threads, or one each under --default-stream per-thread.
static void run_default_streams()
{
    auto work = [] {
        for (int i = 0; i < LAUNCHES_PER_THREAD; i++)
            launch<3000>(0);
        CHECK(cudaStreamSynchronize(0));
    };
    work();
    std::thread(work).join();
}

static void run_graph(const Buffers &buffers)
{
    cudaStream_t stream;
    cudaGraph_t graph;
    cudaGraphExec_t exec;
    CHECK(cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking));
    CHECK(cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal));
    CHECK(cudaMemsetAsync(buffers.first, 0, BYTES, stream));
    launch<1500>(stream);
    CHECK(cudaMemcpyAsync(buffers.second, buffers.first, BYTES, cudaMemcpyDeviceToDevice, stream));
    launch<1500>(stream);
    CHECK(cudaStreamEndCapture(stream, &graph));
    CHECK(cudaGraphInstantiateWithFlags(&exec, graph, 0));
    for (int i = 0; i < REPLAYS; i++)
        CHECK(cudaGraphLaunch(exec, stream));
    CHECK(cudaStreamSynchronize(stream));
}

static void print_expected()
{
    const int kernels[][2] = {{1000, STEPS},
                              {2000, STEPS},
                              {5000, STEPS},
                              {3000, 2 * LAUNCHES_PER_THREAD},
                              {1500, 2 * REPLAYS}};
    const char *separator = "";
    std::printf("{\"kernels\": [");
    for (const auto &[microseconds, count] : kernels) {
        std::printf("%s{\"name\": \"void spin<%du>()\", \"spin_ns\": %d, \"count\": %d}", separator,
                    microseconds, microseconds * 1000, count);
        separator = ", ";
    }
    std::printf("], \"copies\": {\"Memcpy HtoD (Pinned -> Device)\": %d, ", STEPS);
    std::printf("\"Memcpy DtoD (Device -> Device)\": %d, ", REPLAYS);
    std::printf("\"Memcpy DtoH (Device -> Pageable)\": 1}, \"copy_bytes\": %zu, ", BYTES);
    std::printf("\"memsets\": %d, \"replays\": %d}\n", STEPS + REPLAYS, REPLAYS);
}

int main(int argc, char **argv)
{
    Buffers buffers;
    CHECK(cudaMalloc(&buffers.first, BYTES));
    CHECK(cudaMalloc(&buffers.second, BYTES));
    CHECK(cudaMallocHost(&buffers.pinned, BYTES));

    run_streams(buffers);
    run_default_streams();
    run_graph(buffers);
    std::vector<char> pageable(BYTES);
    CHECK(cudaMemcpy(pageable.data(), buffers.second, BYTES, cudaMemcpyDeviceToHost));

    if (argc > 1 && std::strcmp(argv[1], "reset") == 0)
        CHECK(cudaDeviceReset());
    print_expected();
}
