/* profiler.c: a profiler inside a job, which uses CUPTI as the well-known ones do. Built with
 * LINKED it calls through the PLT, like PyTorch's; otherwise it loads PROFILER_CUPTI and keeps what
 * dlsym gives, like JAX's and Proton. Each command is a word:
 *
 *   subscribe, subscribe2, unsubscribe   follow, unfollow   its callbacks for the driver's calls
 *   clock       gives CUPTI a clock with other units        register   its buffers
 *   on, off     kernel records                              flush, finalize
 *   streams     its callback for each new stream
 *   counters, samples   the first call for hardware counters, or for PC samples
 *   locate      prints the name of its CUPTI
 *   print       what it has seen since it last did
 *
 * PROFILER_ON_LOAD is a command for its constructor. */
#include <cupti.h>
#include <dlfcn.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

#define BUFFER_BYTES (1 << 20)
#define TICKS_PER_NS 3
#define MARK 0x6d696e65

#ifdef LINKED
#define CUPTI(name) cupti##name
#else
#define CUPTI(name)                                                                                \
    ({                                                                                             \
        static __typeof__(cupti##name) *found;                                                     \
        found = found ? found : find("cupti" #name);                                               \
    })
#endif
#define CHECK(call) check(call, #call)

static CUpti_SubscriberHandle subscriber;
static atomic_int kernels, untimed, calls, foreign_buffers, other_records;
/* Keeps one that never comes back from counting as a leak. */
static uint8_t *_Atomic latest_buffer __attribute__((used));

static void *find(const char *name)
{
    static void *library;
    const char *path = getenv("PROFILER_CUPTI");
    library = library ? library : dlopen(path ? path : "libcupti.so.13", RTLD_LAZY | RTLD_LOCAL);
    return dlsym(library, name);
}

static void check(CUptiResult result, const char *call)
{
    if (result != CUPTI_SUCCESS)
        printf("%s gave %d\n", call, result);
}

/* Each takes a struct that begins with its size. */
static void begin_inspecting(const char *name)
{
    CUptiResult (*function)(size_t *) = find(name);
    check(function((size_t[4]){4 * sizeof(size_t)}), name);
}

static void on_callback(void *userdata, CUpti_CallbackDomain domain, CUpti_CallbackId id,
                        const void *data)
{
    calls += userdata == &subscriber ? 1 : 1000000;
}

static uint64_t read_clock(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return TICKS_PER_NS * (now.tv_sec * 1000000000ULL + now.tv_nsec);
}

/* The mark is beyond the room that CUPTI is given. */
static void on_request(uint8_t **buffer, size_t *size, size_t *max_records)
{
    *buffer = malloc(BUFFER_BYTES + sizeof(int));
    *(int *)(*buffer + BUFFER_BYTES) = MARK;
    *size = BUFFER_BYTES;
    latest_buffer = *buffer;
    *max_records = 0;
}

static void on_complete(CUcontext context, uint32_t stream, uint8_t *buffer, size_t size,
                        size_t valid_size)
{
    if (size != BUFFER_BYTES || *(int *)(buffer + BUFFER_BYTES) != MARK) {
        foreign_buffers++;
        return;
    }
    for (CUpti_Activity *record = NULL;
         CUPTI(ActivityGetNextRecord)(buffer, valid_size, &record) == CUPTI_SUCCESS;) {
        bool is_kernel = record->kind == CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL;
        kernels += is_kernel;
        other_records += !is_kernel;
        untimed += is_kernel && ((CUpti_ActivityKernel9 *)record)->start == 0;
    }
    free(buffer);
}

__attribute__((visibility("default"))) void profiler_do(const char *command);
void profiler_do(const char *command)
{
#define IS(word) (strcmp(command, word) == 0)
    CUptiResult (*subscribe2)(CUpti_SubscriberHandle *, CUpti_CallbackFunc, void *, void *);
    Dl_info owner;
    if (IS("subscribe"))
        CHECK(CUPTI(Subscribe)(&subscriber, on_callback, &subscriber));
    else if (IS("subscribe2") && (subscribe2 = find("cuptiSubscribe_v2")))
        CHECK(subscribe2(&subscriber, on_callback, &subscriber, NULL));
    else if (IS("unsubscribe"))
        CHECK(CUPTI(Unsubscribe)(subscriber));
    else if (IS("follow") || IS("unfollow"))
        CHECK(CUPTI(EnableDomain)(IS("follow"), subscriber, CUPTI_CB_DOMAIN_DRIVER_API));
    else if (IS("streams"))
        CHECK(CUPTI(EnableCallback)(1, subscriber, CUPTI_CB_DOMAIN_RESOURCE,
                                    CUPTI_CBID_RESOURCE_STREAM_CREATED));
    else if (IS("clock"))
        CHECK(CUPTI(ActivityRegisterTimestampCallback)(read_clock));
    else if (IS("register"))
        CHECK(CUPTI(ActivityRegisterCallbacks)(on_request, on_complete));
    else if (IS("on"))
        CHECK(CUPTI(ActivityEnable)(CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL));
    else if (IS("off"))
        CHECK(CUPTI(ActivityDisable)(CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL));
    else if (IS("flush"))
        CHECK(CUPTI(ActivityFlushAll)(CUPTI_ACTIVITY_FLAG_FLUSH_FORCED));
    else if (IS("finalize"))
        CHECK(CUPTI(Finalize)());
    else if (IS("counters"))
        begin_inspecting("cuptiProfilerInitialize");
    else if (IS("samples"))
        begin_inspecting("cuptiPCSamplingEnable");
    else if (IS("locate") && dladdr(find("cuptiUnsubscribe"), &owner))
        puts(strrchr(owner.dli_fname, '/'));
    else if (IS("print"))
        printf(
            "profiled %d kernels, %d untimed, %d callbacks, %d other records, %d other buffers\n",
            atomic_exchange(&kernels, 0), atomic_exchange(&untimed, 0), atomic_exchange(&calls, 0),
            atomic_exchange(&other_records, 0), atomic_exchange(&foreign_buffers, 0));
}

__attribute__((constructor)) static void on_load(void)
{
    const char *command = getenv("PROFILER_ON_LOAD");
    if (command) {
        usleep(100000); /* for the collector to notice the library */
        profiler_do(command);
    }
}
