// Launches kernels on one stream and sleeps until they must have ended. It never synchronises,
// so a profiler gets no help in learning that they have.
//
//   unsynced ROUNDS COUNTxMICROSECONDS...     for example: unsynced 2 10x50 1x1000000 10x50
#include "spin.cuh"

#include <algorithm>
#include <chrono>
#include <thread>

using Clock = std::chrono::steady_clock;
using std::chrono::microseconds;

// Generous, so that the sleep outlasts the queue and the profiler's last delivery.
constexpr microseconds GAP_BETWEEN_KERNELS(10);
constexpr microseconds REST_AFTER_ROUND(500000);

__global__ void spin(unsigned duration_us)
{
    spin_for_us(duration_us);
}

__attribute__((noinline)) void enqueue_spin(unsigned duration_us)
{
    spin<<<1, 32>>>(duration_us);
    CHECK(cudaGetLastError());
}

static int usage()
{
    std::fprintf(stderr, "usage: unsynced ROUNDS COUNTxMICROSECONDS...\n");
    return 2;
}

int main(int argc, char **argv)
{
    if (argc < 3)
        return usage();
    // Starts CUDA and loads the kernel, so that neither delays the first launch.
    cudaFuncAttributes attributes;
    CHECK(cudaFuncGetAttributes(&attributes, spin));

    for (int round = std::atoi(argv[1]); round > 0; round--) {
        Clock::time_point idle_at = Clock::now();
        for (int group = 2; group < argc; group++) {
            unsigned count, duration_us;
            if (std::sscanf(argv[group], "%ux%u", &count, &duration_us) != 2)
                return usage();
            for (unsigned i = 0; i < count; i++) {
                enqueue_spin(duration_us);
                idle_at = std::max(idle_at + GAP_BETWEEN_KERNELS, Clock::now()) +
                          microseconds(duration_us);
            }
        }
        std::this_thread::sleep_until(idle_at + REST_AFTER_ROUND);
    }
}
