#include "floor.h"

#include <cupti.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <unistd.h>

#define FLUSH_PERIOD_US 50000

static const CUpti_ActivityKind kinds[] = {CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL,
                                           CUPTI_ACTIVITY_KIND_MEMCPY, CUPTI_ACTIVITY_KIND_MEMCPY2,
                                           CUPTI_ACTIVITY_KIND_MEMSET};
static const CUpti_CallbackId calls[] = {CUPTI_DRIVER_TRACE_CBID_cuLaunchKernel,
                                         CUPTI_DRIVER_TRACE_CBID_cuLaunchKernelEx,
                                         CUPTI_DRIVER_TRACE_CBID_cuGraphLaunch};
static CUpti_SubscriberHandle subscriber;
static atomic_long seen_bytes;
static _Atomic size_t buffer_bytes;
static atomic_bool is_flushing;
static pthread_t flusher;

static void CUPTIAPI on_request(uint8_t **buffer, size_t *size, size_t *max_records)
{
    *buffer = malloc(*size = buffer_bytes);
    *max_records = 0;
}

static void CUPTIAPI on_complete(CUcontext context, uint32_t stream, uint8_t *buffer, size_t size,
                                 size_t valid_size)
{
    (void)context, (void)stream, (void)size;
    seen_bytes += (long)valid_size;
    free(buffer);
}

static void CUPTIAPI on_call(void *data, CUpti_CallbackDomain domain, CUpti_CallbackId id,
                             const void *call)
{
    (void)data, (void)domain, (void)id, (void)call;
}

static void *keep_flushing(void *unused)
{
    for (; is_flushing; usleep(FLUSH_PERIOD_US))
        cuptiActivityFlushAll(0);
    return unused;
}

static int start(int with_callbacks)
{
    int failed = cuptiActivityRegisterCallbacks(on_request, on_complete) != CUPTI_SUCCESS;
    if (with_callbacks)
        failed |= cuptiSubscribe(&subscriber, on_call, NULL) != CUPTI_SUCCESS;
    for (size_t i = 0; with_callbacks && i < sizeof calls / sizeof *calls; i++)
        failed |= cuptiEnableCallback(1, subscriber, CUPTI_CB_DOMAIN_DRIVER_API, calls[i]) !=
                  CUPTI_SUCCESS;
    for (size_t i = 0; i < sizeof kinds / sizeof *kinds; i++)
        failed |= cuptiActivityEnable(kinds[i]) != CUPTI_SUCCESS;
    return failed;
}

int floor_start(int with_callbacks, int with_flushes)
{
    buffer_bytes = with_flushes ? 512 << 10 : 4 << 20;
    is_flushing = with_flushes;
    return start(with_callbacks) ||
           (with_flushes && pthread_create(&flusher, NULL, keep_flushing, NULL) != 0);
}

long floor_stop(void)
{
    if (atomic_exchange(&is_flushing, 0))
        pthread_join(flusher, NULL);
    for (size_t i = 0; i < sizeof kinds / sizeof *kinds; i++)
        cuptiActivityDisable(kinds[i]);
    cuptiActivityFlushAll(CUPTI_ACTIVITY_FLAG_FLUSH_FORCED);
    if (subscriber)
        cuptiUnsubscribe(subscriber);
    subscriber = NULL;
    return atomic_exchange(&seen_bytes, 0);
}

/* As a floor for memory, with small buffers. */
int InitializeInjection(void)
{
    buffer_bytes = 64 << 10;
    if (start(1) != 0)
        abort();
    return 1;
}
