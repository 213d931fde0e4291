/* cupti.c: the CUPTI double's subscriber, callbacks and small queries. */
#include "cupti_double.h"
#include "knobs.h"

#include <stdatomic.h>

enum {
    VERSION = 130001,
    MAX_CALLBACK_ID = 1024
};

struct CUpti_Subscriber_st {
    atomic_bool taken;
    _Atomic CUpti_CallbackFunc callback;
    void *_Atomic userdata;
    atomic_bool enabled[CUPTI_CB_DOMAIN_SIZE][MAX_CALLBACK_ID];
};

static struct CUpti_Subscriber_st client;
static _Atomic uint32_t next_correlation;
static uint64_t fatal_after_kernels;

#define CALL(name) [CUPTI_DRIVER_TRACE_CBID_##name] = #name
static const char *const call_names[MAX_CALLBACK_ID] = {
    CALL(cuCtxSetCurrent),
    CALL(cuCtxSynchronize),
    CALL(cuDevicePrimaryCtxRelease_v2),
    CALL(cuDevicePrimaryCtxRetain),
    CALL(cuGraphDestroy),
    CALL(cuGraphExecDestroy),
    CALL(cuGraphInstantiateWithFlags),
    CALL(cuGraphLaunch),
    CALL(cuLaunchHostFunc),
    CALL(cuLaunchKernel),
    CALL(cuLaunchKernelEx),
    CALL(cuLaunchKernel_ptsz),
    CALL(cuMemAlloc_v2),
    CALL(cuMemFreeHost),
    CALL(cuMemFree_v2),
    CALL(cuMemHostAlloc),
    CALL(cuMemcpyDtoDAsync_v2),
    CALL(cuMemcpyDtoHAsync_v2),
    CALL(cuMemcpyDtoH_v2),
    CALL(cuMemcpyHtoDAsync_v2),
    CALL(cuMemcpyHtoD_v2),
    CALL(cuMemcpyPeerAsync),
    CALL(cuMemsetD8Async),
    CALL(cuModuleGetFunction),
    CALL(cuModuleLoadData),
    CALL(cuModuleUnload),
    CALL(cuProfilerStart),
    CALL(cuProfilerStop),
    CALL(cuStreamBeginCapture_v2),
    CALL(cuStreamCreate),
    CALL(cuStreamDestroy_v2),
    CALL(cuStreamEndCapture),
    CALL(cuStreamSynchronize),
};

static void notify(CUpti_CallbackDomain domain, CUpti_CallbackId id, const void *data)
{
    if (client.enabled[domain][id])
        atomic_load (&client.callback)(client.userdata, domain, id, data);
}

static void disable_callbacks(void)
{
    for (size_t domain = 0; domain < CUPTI_CB_DOMAIN_SIZE; domain++) {
        for (size_t id = 0; id < MAX_CALLBACK_ID; id++)
            client.enabled[domain][id] = false;
    }
}

/* Ids skip, as they do when the runtime's own calls take some. 0 is never used. */
static uint32_t new_correlation(CUpti_CallbackId id)
{
    uint32_t correlation;
    do {
        correlation = atomic_fetch_add(&next_correlation, 1 + id % 3);
    } while (correlation == 0);
    return correlation;
}

/* The real one corrupts the heap if its last kind is disabled while a call that is making a
 * record waits for room in the queue. */
static _Thread_local bool is_making_record;

static void finish_record(void)
{
    if (is_making_record && !fake_buffers_take_any() && knob_number("FAKE_QUEUE_MS", 0))
        abort();
    is_making_record = false;
}

static void on_call(struct fake_call *call, CUpti_ApiCallbackSite site)
{
    if (site == CUPTI_API_ENTER)
        call->correlation = new_correlation(call->id);
    else
        finish_record();
    CUpti_CallbackData data = {
        .callbackSite = site,
        .functionName = call_names[call->id],
        .functionParams = call->params,
        .functionReturnValue = site == CUPTI_API_EXIT ? &call->result : NULL,
        .symbolName = call->symbol,
        .context = call->context,
        .contextUid = call->context ? call->context->id : 0,
        .correlationData = &call->correlation_data,
        .correlationId = call->correlation,
    };
    notify(CUPTI_CB_DOMAIN_DRIVER_API, call->id, &data);
    if (site == CUPTI_API_ENTER && call->symbol && fake_cubin_size) {
        CUpti_ModuleResourceData module = {FAKE_CUBIN_MODULE, fake_cubin_size, fake_cubin};
        notify(CUPTI_CB_DOMAIN_RESOURCE, CUPTI_CBID_RESOURCE_MODULE_PROFILED,
               &(CUpti_ResourceData){.resourceDescriptor = &module});
    }
}

static void on_resource(CUpti_CallbackId id, const CUpti_ResourceData *data)
{
    notify(CUPTI_CB_DOMAIN_RESOURCE, id, data);
}

/* Strikes inside a launch, whose exit callback then never comes. */
static void fail_fatally(void)
{
    CUpti_StateData data = {.notification = {CUPTI_ERROR_UNKNOWN, "simulated fatal error"}};
    notify(CUPTI_CB_DOMAIN_STATE, CUPTI_CBID_STATE_FATAL_ERROR, &data);
    disable_callbacks();
    fake_buffers_shut_down();
}

static void on_work(const struct fake_work *work)
{
    static _Atomic uint64_t kernels;
    if (work->kind == CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL && kernels++ == fatal_after_kernels)
        fail_fatally();
    fake_profiling_note(work);
    struct fake_work reported = *work;
    if (work->kind == FAKE_KIND_HOST_LAUNCH && work->graph_id)
        reported.kind = FAKE_KIND_GRAPH_HOST_NODE;
    if (work->kind == CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL &&
        fake_buffers_take(CUPTI_ACTIVITY_KIND_KERNEL))
        reported.kind = CUPTI_ACTIVITY_KIND_KERNEL;
    is_making_record = fake_buffers_take(reported.kind);
    fake_buffers_add(&reported);
}

static const struct fake_tool tool = {on_call, on_resource, on_work, fake_buffers_flush_finished};

__attribute__((constructor)) static void attach_to_driver(void)
{
    next_correlation = (uint32_t)knob_number("FAKE_FIRST_CORRELATION", 1);
    fatal_after_kernels = knob_number("FAKE_FATAL_AFTER", UINT64_MAX);
    fake_tool = &tool;
}

static atomic_bool holds_driver;

static CUptiResult subscribe(CUpti_SubscriberHandle *subscriber, CUpti_CallbackFunc callback,
                             void *userdata)
{
    if (client.taken || (!holds_driver && atomic_exchange(&fake_driver_is_held, true)))
        return CUPTI_ERROR_MULTIPLE_SUBSCRIBERS_NOT_SUPPORTED;
    client.taken = holds_driver = true;
    client.callback = callback;
    client.userdata = userdata;
    *subscriber = &client;
    fake_tool = &tool;
    return CUPTI_SUCCESS;
}

CUptiResult cuptiSubscribe(CUpti_SubscriberHandle *subscriber, CUpti_CallbackFunc callback,
                           void *userdata)
{
    RETURN_IF_TOLD_TO_FAIL();
    return subscribe(subscriber, callback, userdata);
}

/* Under another name, since only newer headers declare it. */
CUptiResult subscribe_with_options(CUpti_SubscriberHandle *subscriber, CUpti_CallbackFunc callback,
                                   void *userdata, void *options) __asm__("cuptiSubscribe_v2");
CUptiResult subscribe_with_options(CUpti_SubscriberHandle *subscriber, CUpti_CallbackFunc callback,
                                   void *userdata, void *options)
{
    return subscribe(subscriber, callback, userdata);
}

static void unsubscribe(void)
{
    disable_callbacks();
    next_correlation = 1;
    client.taken = false;
}

CUptiResult cuptiFinalize(void)
{
    unsubscribe();
    fake_buffers_reset();
    return CUPTI_SUCCESS;
}

CUptiResult cuptiUnsubscribe(CUpti_SubscriberHandle subscriber)
{
    RETURN_IF_TOLD_TO_FAIL();
    if (subscriber != &client || !client.taken)
        return CUPTI_ERROR_INVALID_PARAMETER;
    unsubscribe();
    return CUPTI_SUCCESS;
}

CUptiResult cuptiEnableCallback(uint32_t enable, CUpti_SubscriberHandle subscriber,
                                CUpti_CallbackDomain domain, CUpti_CallbackId cbid)
{
    RETURN_IF_TOLD_TO_FAIL();
    if (subscriber != &client || !client.taken || domain >= CUPTI_CB_DOMAIN_SIZE ||
        cbid >= MAX_CALLBACK_ID)
        return CUPTI_ERROR_INVALID_PARAMETER;
    client.enabled[domain][cbid] = enable != 0;
    return CUPTI_SUCCESS;
}

CUptiResult cuptiEnableDomain(uint32_t enable, CUpti_SubscriberHandle subscriber,
                              CUpti_CallbackDomain domain)
{
    if (subscriber != &client || !client.taken || domain >= CUPTI_CB_DOMAIN_SIZE)
        return CUPTI_ERROR_INVALID_PARAMETER;
    for (size_t id = 0; id < MAX_CALLBACK_ID; id++)
        client.enabled[domain][id] = enable != 0;
    return CUPTI_SUCCESS;
}

CUptiResult cuptiGetCallbackName(CUpti_CallbackDomain domain, uint32_t cbid, const char **name)
{
    RETURN_IF_TOLD_TO_FAIL();
    if (domain != CUPTI_CB_DOMAIN_DRIVER_API || cbid >= MAX_CALLBACK_ID || !call_names[cbid])
        return CUPTI_ERROR_INVALID_PARAMETER;
    *name = call_names[cbid];
    return CUPTI_SUCCESS;
}

CUptiResult cuptiGetVersion(uint32_t *version)
{
    RETURN_IF_TOLD_TO_FAIL();
    *version = (uint32_t)knob_number("FAKE_CUPTI_VERSION", VERSION);
    return CUPTI_SUCCESS;
}

#define RESULT(name) [name] = #name
static const char *const result_names[] = {
    RESULT(CUPTI_SUCCESS),
    RESULT(CUPTI_ERROR_INVALID_PARAMETER),
    RESULT(CUPTI_ERROR_INVALID_CONTEXT),
    RESULT(CUPTI_ERROR_OUT_OF_MEMORY),
    RESULT(CUPTI_ERROR_MAX_LIMIT_REACHED),
    RESULT(CUPTI_ERROR_NOT_INITIALIZED),
    RESULT(CUPTI_ERROR_INVALID_STREAM),
    RESULT(CUPTI_ERROR_INVALID_KIND),
    RESULT(CUPTI_ERROR_NOT_SUPPORTED),
    RESULT(CUPTI_ERROR_INSUFFICIENT_PRIVILEGES),
    RESULT(CUPTI_ERROR_MULTIPLE_SUBSCRIBERS_NOT_SUPPORTED),
    RESULT(CUPTI_ERROR_UNKNOWN),
};

CUptiResult cuptiGetResultString(CUptiResult result, const char **str)
{
    RETURN_IF_TOLD_TO_FAIL();
    *str = result < sizeof result_names / sizeof *result_names ? result_names[result] : NULL;
    return *str ? CUPTI_SUCCESS : CUPTI_ERROR_INVALID_PARAMETER;
}

CUptiResult cuptiGetTimestamp(uint64_t *timestamp)
{
    RETURN_IF_TOLD_TO_FAIL();
    *timestamp = fake_wall_time(fake_now_ns());
    return CUPTI_SUCCESS;
}

CUptiResult cuptiGetGraphNodeId(CUgraphNode node, uint64_t *nodeId)
{
    RETURN_IF_TOLD_TO_FAIL();
    *nodeId = ((const struct fake_work *)node)->graph_node_id;
    return CUPTI_SUCCESS;
}

CUptiResult cuptiGetDeviceId(CUcontext context, uint32_t *deviceId)
{
    RETURN_IF_TOLD_TO_FAIL();
    if (!context)
        return CUPTI_ERROR_INVALID_CONTEXT;
    *deviceId = context->device;
    return CUPTI_SUCCESS;
}

CUptiResult cuptiGetStreamIdEx(CUcontext context, CUstream stream, uint8_t perThreadStream,
                               uint32_t *streamId)
{
    RETURN_IF_TOLD_TO_FAIL();
    if (!context && !stream)
        return CUPTI_ERROR_INVALID_CONTEXT;
    *streamId = fake_stream_id(context, stream, perThreadStream != 0);
    return *streamId ? CUPTI_SUCCESS : CUPTI_ERROR_INVALID_STREAM;
}
