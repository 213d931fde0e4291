/*
 * The job that `make demo` watches. Usage: streams [SECONDS]
 *
 * It encrypts batches of data, two at a time in flight, and checks each one:
 *
 *   upload stream     plain text ─┐
 *   cipher stream                 ├─ encrypt ─┬─ graph: clear, decrypt, digest ─┐
 *   analysis stream               └─ digest ──┴─ histogram ─────────────────────┤
 *   download stream                                                             └─ results
 *
 * It uses the driver API and the PTX in streams.ptx, so it needs no CUDA compiler.
 */
#include <cuda.h>
#include <inttypes.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

/* Keeps a function as a frame of its own, under its own name, in the launch stacks. */
#define STAGE __attribute__((noinline, noclone))
#define CHECK(call) exit_on_error((call), #call)

enum {
    DEFAULT_SECONDS = 60,
    BATCHES_IN_FLIGHT = 2,
    BLOCKS_PER_BATCH = 1 << 21,
    THREADS = 256, /* Fixed in streams.ptx, as is BINS. */
    BINS = 256,
    CIPHER_ROUNDS = 1024,
    DIGEST_ROUNDS = 1024,
    HISTOGRAM_BYTES_PER_BLOCK = 1,
};

#define BATCH_BYTES (BLOCKS_PER_BATCH * sizeof(uint64_t))

__asm__(".pushsection .rodata\n"
        "streams_ptx: .incbin \"examples/streams.ptx\"\n"
        ".byte 0\n"
        ".popsection");
extern const char streams_ptx[] __attribute__((visibility("hidden")));

struct results {
    uint32_t plain_digest[BINS];
    uint32_t decrypted_digest[BINS];
    uint32_t histogram[BINS];
};

struct batch {
    uint64_t number;
    bool in_flight;
    uint64_t *host_plain; /* The host's buffers are pinned. */
    uint64_t *host_cipher;
    struct results *host_results;
    CUdeviceptr plain, cipher, decrypted, results;
    CUevent uploaded, encrypted, round_tripped, analysed, downloaded;
    CUgraphExec round_trip;
};

struct pipeline {
    CUdevice device;
    CUmodule module;
    CUfunction encrypt, decrypt, digest, histogram;
    CUstream upload_stream, cipher_stream, analysis_stream, download_stream;
    struct batch batches[BATCHES_IN_FLIGHT];
};

static void exit_on_error(CUresult result, const char *call)
{
    if (result == CUDA_SUCCESS)
        return;
    const char *reason = NULL;
    cuGetErrorString(result, &reason);
    fprintf(stderr, "streams: %s: %s\n", call, reason ? reason : "unknown error");
    exit(EXIT_FAILURE);
}

static double now_seconds(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec + (double)now.tv_nsec / 1e9;
}

static void launch(CUfunction kernel, CUstream stream, CUdeviceptr input, CUdeviceptr output,
                   uint32_t rounds)
{
    void *arguments[] = {&input, &output, &rounds};
    CHECK(cuLaunchKernel(kernel, BLOCKS_PER_BATCH / THREADS, 1, 1, THREADS, 1, 1, 0, stream,
                         arguments, NULL));
}

STAGE static void generate_plain_text(struct batch *batch)
{
    uint64_t first = batch->number * BLOCKS_PER_BATCH;
    for (size_t i = 0; i < BLOCKS_PER_BATCH; i++)
        batch->host_plain[i] = (first + i) * UINT64_C(0x9e3779b97f4a7c15);
}

STAGE static void upload_plain_text(const struct pipeline *pipeline, const struct batch *batch)
{
    CUstream stream = pipeline->upload_stream;
    CHECK(cuMemcpyHtoDAsync(batch->plain, batch->host_plain, BATCH_BYTES, stream));
    CHECK(cuEventRecord(batch->uploaded, stream));
}

STAGE static void encrypt_batch(const struct pipeline *pipeline, const struct batch *batch)
{
    CUstream stream = pipeline->cipher_stream;
    CHECK(cuStreamWaitEvent(stream, batch->uploaded, 0));
    launch(pipeline->encrypt, stream, batch->plain, batch->cipher, CIPHER_ROUNDS);
    CHECK(cuEventRecord(batch->encrypted, stream));
}

STAGE static void replay_round_trip(const struct pipeline *pipeline, const struct batch *batch)
{
    CUstream stream = pipeline->cipher_stream;
    CHECK(cuGraphLaunch(batch->round_trip, stream));
    CHECK(cuEventRecord(batch->round_tripped, stream));
}

STAGE static void digest_plain_text(const struct pipeline *pipeline, const struct batch *batch)
{
    CUstream stream = pipeline->analysis_stream;
    CUdeviceptr digest = batch->results + offsetof(struct results, plain_digest);
    CHECK(cuStreamWaitEvent(stream, batch->uploaded, 0));
    CHECK(cuMemsetD32Async(digest, 0, BINS, stream));
    launch(pipeline->digest, stream, batch->plain, digest, DIGEST_ROUNDS);
}

STAGE static void count_cipher_bytes(const struct pipeline *pipeline, const struct batch *batch)
{
    CUstream stream = pipeline->analysis_stream;
    CUdeviceptr histogram = batch->results + offsetof(struct results, histogram);
    CHECK(cuStreamWaitEvent(stream, batch->encrypted, 0));
    CHECK(cuMemsetD32Async(histogram, 0, BINS, stream));
    launch(pipeline->histogram, stream, batch->cipher, histogram, HISTOGRAM_BYTES_PER_BLOCK);
    CHECK(cuEventRecord(batch->analysed, stream));
}

STAGE static void download_results(const struct pipeline *pipeline, const struct batch *batch)
{
    CUstream stream = pipeline->download_stream;
    CHECK(cuStreamWaitEvent(stream, batch->encrypted, 0));
    CHECK(cuMemcpyDtoHAsync(batch->host_cipher, batch->cipher, BATCH_BYTES, stream));
    CHECK(cuStreamWaitEvent(stream, batch->round_tripped, 0));
    CHECK(cuStreamWaitEvent(stream, batch->analysed, 0));
    CHECK(cuMemcpyDtoHAsync(batch->host_results, batch->results, sizeof(struct results), stream));
    CHECK(cuEventRecord(batch->downloaded, stream));
}

STAGE static void submit_batch(const struct pipeline *pipeline, struct batch *batch,
                               uint64_t number)
{
    batch->number = number;
    batch->in_flight = true;
    generate_plain_text(batch);
    upload_plain_text(pipeline, batch);
    encrypt_batch(pipeline, batch);
    replay_round_trip(pipeline, batch);
    digest_plain_text(pipeline, batch);
    count_cipher_bytes(pipeline, batch);
    download_results(pipeline, batch);
}

/* The same cipher and key as encrypt_blocks in streams.ptx. */
static uint64_t encrypt_on_host(uint64_t block)
{
    uint32_t v0 = (uint32_t)block;
    uint32_t v1 = (uint32_t)(block >> 32);
    uint32_t sum = 0;
    for (int round = 0; round < CIPHER_ROUNDS; round++) {
        sum += 0x9e3779b9;
        v0 += ((v1 << 4) + 0x243f6a88) ^ (v1 + sum) ^ ((v1 >> 5) + 0x85a308d3);
        v1 += ((v0 << 4) + 0x13198a2e) ^ (v0 + sum) ^ ((v0 >> 5) + 0x03707344);
    }
    return (uint64_t)v1 << 32 | v0;
}

/* Returns what is wrong with a downloaded batch, or NULL. */
static const char *find_fault(const struct batch *batch)
{
    size_t sample = batch->number * 7919 % BLOCKS_PER_BATCH;
    if (batch->host_cipher[sample] != encrypt_on_host(batch->host_plain[sample]))
        return "the cipher text differs from the host's";

    const struct results *results = batch->host_results;
    if (memcmp(results->plain_digest, results->decrypted_digest, sizeof results->plain_digest) != 0)
        return "decrypting did not restore the plain text";

    uint32_t counted = 0;
    for (size_t bin = 0; bin < BINS; bin++)
        counted += results->histogram[bin];
    if (counted != BLOCKS_PER_BATCH * HISTOGRAM_BYTES_PER_BLOCK)
        return "the histogram does not add up";
    return NULL;
}

STAGE static void finish_batch(struct batch *batch)
{
    if (!batch->in_flight)
        return;
    CHECK(cuEventSynchronize(batch->downloaded));
    batch->in_flight = false;
    const char *fault = find_fault(batch);
    if (fault) {
        fprintf(stderr, "streams: batch %" PRIu64 ": %s\n", batch->number, fault);
        exit(EXIT_FAILURE);
    }
}

STAGE static void capture_round_trip(const struct pipeline *pipeline, struct batch *batch)
{
    CUstream stream = pipeline->cipher_stream;
    CUdeviceptr digest = batch->results + offsetof(struct results, decrypted_digest);
    CUgraph graph;
    CHECK(cuStreamBeginCapture(stream, CU_STREAM_CAPTURE_MODE_THREAD_LOCAL));
    CHECK(cuMemsetD32Async(digest, 0, BINS, stream));
    launch(pipeline->decrypt, stream, batch->cipher, batch->decrypted, CIPHER_ROUNDS);
    launch(pipeline->digest, stream, batch->decrypted, digest, DIGEST_ROUNDS);
    CHECK(cuStreamEndCapture(stream, &graph));
    CHECK(cuGraphInstantiateWithFlags(&batch->round_trip, graph, 0));
    CHECK(cuGraphDestroy(graph));
}

static void *allocate_pinned(size_t bytes)
{
    void *memory;
    CHECK(cuMemAllocHost(&memory, bytes));
    return memory;
}

STAGE static void allocate_batch(struct batch *batch)
{
    batch->host_plain = allocate_pinned(BATCH_BYTES);
    batch->host_cipher = allocate_pinned(BATCH_BYTES);
    batch->host_results = allocate_pinned(sizeof(struct results));
    CHECK(cuMemAlloc(&batch->plain, BATCH_BYTES));
    CHECK(cuMemAlloc(&batch->cipher, BATCH_BYTES));
    CHECK(cuMemAlloc(&batch->decrypted, BATCH_BYTES));
    CHECK(cuMemAlloc(&batch->results, sizeof(struct results)));
    CHECK(cuEventCreate(&batch->uploaded, CU_EVENT_DISABLE_TIMING));
    CHECK(cuEventCreate(&batch->encrypted, CU_EVENT_DISABLE_TIMING));
    CHECK(cuEventCreate(&batch->round_tripped, CU_EVENT_DISABLE_TIMING));
    CHECK(cuEventCreate(&batch->analysed, CU_EVENT_DISABLE_TIMING));
    CHECK(cuEventCreate(&batch->downloaded, CU_EVENT_DISABLE_TIMING));
}

STAGE static void open_pipeline(struct pipeline *pipeline)
{
    /* CUDA 13's header turns cuCtxCreate into a symbol that early CUDA 12 drivers lack. */
    CUcontext context;
    CHECK(cuInit(0));
    CHECK(cuDeviceGet(&pipeline->device, 0));
    CHECK(cuDevicePrimaryCtxRetain(&context, pipeline->device));
    CHECK(cuCtxSetCurrent(context));

    CHECK(cuModuleLoadData(&pipeline->module, streams_ptx));
    CHECK(cuModuleGetFunction(&pipeline->encrypt, pipeline->module, "encrypt_blocks"));
    CHECK(cuModuleGetFunction(&pipeline->decrypt, pipeline->module, "decrypt_blocks"));
    CHECK(cuModuleGetFunction(&pipeline->digest, pipeline->module, "digest_blocks"));
    CHECK(cuModuleGetFunction(&pipeline->histogram, pipeline->module, "histogram_bytes"));

    CHECK(cuStreamCreate(&pipeline->upload_stream, CU_STREAM_NON_BLOCKING));
    CHECK(cuStreamCreate(&pipeline->cipher_stream, CU_STREAM_NON_BLOCKING));
    CHECK(cuStreamCreate(&pipeline->analysis_stream, CU_STREAM_NON_BLOCKING));
    CHECK(cuStreamCreate(&pipeline->download_stream, CU_STREAM_NON_BLOCKING));

    for (size_t i = 0; i < BATCHES_IN_FLIGHT; i++) {
        allocate_batch(&pipeline->batches[i]);
        capture_round_trip(pipeline, &pipeline->batches[i]);
    }
}

/* Returns how many batches were encrypted and checked. */
STAGE static uint64_t run_pipeline(struct pipeline *pipeline, double seconds)
{
    double start = now_seconds();
    double elapsed = 0;
    double next_progress = 1;
    uint64_t submitted = 0;
    while (elapsed < seconds) {
        struct batch *batch = &pipeline->batches[submitted % BATCHES_IN_FLIGHT];
        finish_batch(batch);
        submit_batch(pipeline, batch, submitted++);
        elapsed = now_seconds() - start;
        if (elapsed >= next_progress) {
            printf("%4.0f s  %7" PRIu64 " batches  %6.2f GB/s\n", elapsed, submitted,
                   (double)(submitted * BATCH_BYTES) / elapsed / 1e9);
            fflush(stdout);
            next_progress = (double)((uint64_t)elapsed + 1);
        }
    }
    for (size_t i = 0; i < BATCHES_IN_FLIGHT; i++)
        finish_batch(&pipeline->batches[i]);
    return submitted;
}

static bool parse_seconds(const char *text, double *seconds)
{
    char *end;
    *seconds = strtod(text, &end);
    return *end == '\0' && *seconds > 0;
}

int main(int argc, char **argv)
{
    double seconds = DEFAULT_SECONDS;
    if (argc > 2 || (argc == 2 && !parse_seconds(argv[1], &seconds))) {
        fprintf(stderr, "usage: streams [SECONDS]\n");
        return 2;
    }

    struct pipeline pipeline = {0};
    open_pipeline(&pipeline);
    uint64_t batches = run_pipeline(&pipeline, seconds);
    printf("%" PRIu64 " batches, all correct\n", batches);
    /* Frees the context's memory, streams, events and module with it. */
    CHECK(cuDevicePrimaryCtxRelease(pipeline.device));
    return 0;
}
