#include "collector/callbacks.h"

#include <errno.h>
#include <string.h>

#include "base/clock.h"
#include "base/hash.h"
#include "collector/capture_range.h"
#include "collector/cubins.h"
#include "collector/dictionary.h"
#include "collector/driver_api.h"
#include "collector/gate.h"
#include "collector/graphs.h"
#include "collector/holding.h"
#include "collector/leak_notice.h"
#include "collector/live_streams.h"
#include "collector/lull.h"
#include "collector/stacks.h"
#include "collector/subscription.h"

#define MAX_CALLBACK_ID 1024

static struct traced_call {
    struct driver_call api;
    _Atomic uint32_t op; /* defined at first use */
} traced[MAX_CALLBACK_ID];

static _Atomic uint32_t epoch;      /* changes when calls may have gone unseen; 0 while muted */
static _Atomic uint32_t generation; /* changes whenever a handle may have been freed */
static atomic_bool fatal_error;
static _Atomic int64_t slow_ns;

static uint32_t define_op(const struct driver_call *api, uint32_t flags)
{
    struct gputop_op op = {.kind = GPUTOP_OP_HOST_TASK,
                           .name = dictionary_define(MESSAGE_STRING, api->name, strlen(api->name)),
                           .flags = flags,
                           .task = api->task};
    return dictionary_define(MESSAGE_OP, &op, sizeof op);
}

static bool holds(const struct cached_handle *entry, struct cached_handle wanted)
{
    return entry->handle == wanted.handle && entry->context == wanted.context &&
           entry->generation == wanted.generation;
}

/* The entry for a handle, whose id is 0 if it has to be looked up. It has two places, since among
 * a few dozen kernels two are likely to share one. */
static struct cached_handle *cached(struct thread *thread, const void *handle, const void *context)
{
    uint64_t hash = hash_number((uintptr_t)handle + (uintptr_t)context) >> 32;
    struct cached_handle *pair = thread->handles[hash % HANDLE_PAIRS];
    struct cached_handle wanted = {.handle = handle,
                                   .context = context,
                                   .generation =
                                       atomic_load_explicit(&generation, memory_order_relaxed)};
    if (holds(&pair[0], wanted))
        return &pair[0];
    if (holds(&pair[1], wanted))
        return &pair[1];
    pair[1] = pair[0];
    pair[0] = wanted;
    return &pair[0];
}

static uint32_t target_stream(struct thread *thread, const struct driver_call *api,
                              const CUpti_CallbackData *data)
{
    if (!api->stream || !data->context)
        return 0;
    CUstream stream = api->stream(data->functionParams);
    bool per_thread = stream ? stream == CU_STREAM_PER_THREAD : api->per_thread_stream;
    struct cached_handle *entry =
        cached(thread, per_thread ? CU_STREAM_PER_THREAD : stream, data->context);
    if (per_thread || stream == CU_STREAM_LEGACY)
        stream = NULL;
    uint32_t number, ordinal;
    if (entry->id == 0 &&
        cupti.GetStreamIdEx(data->context, stream, per_thread, &number) == CUPTI_SUCCESS &&
        cupti.GetDeviceId(data->context, &ordinal) == CUPTI_SUCCESS)
        entry->id = define_stream(ordinal, number);
    return entry->id;
}

static uint32_t kernel_name(struct thread *thread, const char *symbol)
{
    if (!symbol)
        return 0;
    struct cached_handle *entry = cached(thread, symbol, NULL);
    if (entry->id == 0)
        entry->id = dictionary_string(symbol);
    return entry->id;
}

static uint64_t call_value(struct thread *thread, const struct driver_call *api,
                           const CUpti_CallbackData *data)
{
    if (api->task == GPUTOP_TASK_LAUNCH)
        return launch_value(target_stream(thread, api, data),
                            kernel_name(thread, data->symbolName));
    if (api->task == GPUTOP_TASK_GRAPH_LAUNCH)
        return launch_value(target_stream(thread, api, data), 0);
    return api->allocated_bytes ? api->allocated_bytes(data->functionParams) : 0;
}

/* Returns whether it is traced. */
static bool enter_call(uint32_t id, const CUpti_CallbackData *data, uint32_t current_epoch)
{
    struct traced_call *call = &traced[id];
    if (!gate_admit(data->correlationId, call->api.task == GPUTOP_TASK_LAUNCH ||
                                             call->api.task == GPUTOP_TASK_GRAPH_LAUNCH))
        return false;
    struct thread *thread = thread_current();
    if (thread && atomic_load_explicit(&thread->epoch, memory_order_relaxed) != current_epoch) {
        /* Calls that were open when tracing stopped will never be seen to return. */
        for (; thread->depth > 0; thread->depth--)
            thread->calls[thread->depth - 1].start_ns = 0;
        memset(thread->handles, 0, sizeof thread->handles);
        thread->epoch = current_epoch;
    }
    if (!thread || thread->depth == MAX_CALL_DEPTH) {
        threads_count_dropped();
        return false;
    }
    if (call->api.task == GPUTOP_TASK_LAUNCH)
        leak_note_launch(&thread->leaking_launches);
    else if (call->api.task == GPUTOP_TASK_GRAPH_LAUNCH)
        leak_note_graph();
    if (call->op == 0)
        call->op = define_op(&call->api, 0);
    int64_t start_ns = monotonic_ns();
    struct gputop_event event = {.start_ns = start_ns,
                                 .value = call_value(thread, &call->api, data),
                                 .op = call->op,
                                 .stack = stack_capture(thread, start_ns),
                                 .correlation = data->correlationId};
    struct open_call *open = &thread->calls[thread->depth++];
    atomic_store_explicit(&open->callback_id, id, memory_order_relaxed);
    open->captured = false;
    /* A new stack takes long enough that it must not be charged to the call. */
    if (thread->was_slow) {
        event.start_ns = monotonic_ns();
        slow_ns += event.start_ns - start_ns;
        thread->was_slow = false;
    }
    thread_open_call(open, &event);
    return true;
}

static struct open_call *innermost_call(struct thread *thread)
{
    return thread && thread->depth > 0 ? &thread->calls[thread->depth - 1] : NULL;
}

/* Returns the call's flags. A GPU that others have filled may have run nothing of this job's yet.
 */
static uint32_t note_failure(CUresult result, CUcontext context)
{
    uint32_t ordinal;
    if (result != CUDA_ERROR_OUT_OF_MEMORY)
        return GPUTOP_OP_FAILED;
    if (context && cupti.GetDeviceId(context, &ordinal) == CUPTI_SUCCESS)
        note_device(ordinal);
    return GPUTOP_OP_FAILED | GPUTOP_OP_OUT_OF_MEMORY;
}

static void exit_call(uint32_t id, const CUpti_CallbackData *data)
{
    int64_t end_ns = monotonic_ns();
    struct thread *thread = thread_current_if_known();
    struct open_call *open = innermost_call(thread);
    if (!open || open->callback_id != id || open->correlation != data->correlationId)
        return;
    const CUresult *result = data->functionReturnValue;
    uint32_t flags =
        (result && *result != CUDA_SUCCESS ? note_failure(*result, data->context) : 0) |
        (open->captured ? GPUTOP_OP_CAPTURED : 0);
    thread_close_call(thread, open, flags ? define_op(&traced[id].api, flags) : open->op, end_ns);
    thread->depth--;
}

static uint64_t node_id(CUgraphNode node)
{
    uint64_t id;
    return node && cupti.GetGraphNodeId(node, &id) == CUPTI_SUCCESS ? id : 0;
}

/* A call that makes a graph node is being captured, and runs nothing now. Instantiating a graph
 * makes nodes too, but those are then cloned from the captured ones. */
static void on_node_created(const CUpti_GraphData *graph)
{
    struct open_call *open = innermost_call(thread_current_if_known());
    enum gputop_task task = open ? traced[open->callback_id].api.task : GPUTOP_TASK_NONE;
    if (task == GPUTOP_TASK_NONE || task == GPUTOP_TASK_MODULE || task == GPUTOP_TASK_GRAPH_LAUNCH)
        return;
    open->captured = true;
    holding_note_capture();
    if (graph)
        graphs_remember(node_id(graph->node), open->stack);
}

static void on_node_cloned(const CUpti_GraphData *graph)
{
    uint32_t stack = graph ? graphs_stack(node_id(graph->originalNode)) : 0;
    if (stack)
        graphs_remember(node_id(graph->node), stack);
}

static void on_resource(uint32_t id, const CUpti_ResourceData *resource)
{
    const CUpti_GraphData *graph = resource ? resource->resourceDescriptor : NULL;
    CUstream stream = resource ? resource->resourceHandle.stream : NULL;
    switch (id) {
    case CUPTI_CBID_RESOURCE_GRAPHNODE_CREATED:
        leak_note_graph();
        on_node_created(graph);
        return;
    case CUPTI_CBID_RESOURCE_GRAPHNODE_CLONED:
        on_node_cloned(graph);
        return;
    case CUPTI_CBID_RESOURCE_STREAM_CREATED:
        live_streams_add(stream);
        return;
    case CUPTI_CBID_RESOURCE_STREAM_DESTROY_STARTING:
        live_streams_remove(stream);
        break;
    case CUPTI_CBID_RESOURCE_CONTEXT_DESTROY_STARTING:
        live_streams_clear();
        cubins_forget_all();
        break;
    case CUPTI_CBID_RESOURCE_MODULE_LOADED:
    case CUPTI_CBID_RESOURCE_MODULE_PROFILED:
        cubins_note(resource ? resource->resourceDescriptor : NULL);
        return;
    case CUPTI_CBID_RESOURCE_MODULE_UNLOAD_STARTING:
        cubins_forget(resource ? resource->resourceDescriptor : NULL);
        break;
    default:
        break;
    }
    generation++;
}

static void note_hold(int64_t since_ns, uint32_t correlation)
{
    static const struct driver_call hold = {.name = "held by gputop", .task = GPUTOP_TASK_HELD};
    struct thread *thread = thread_current();
    struct open_call call = {.start_ns = since_ns, .correlation = correlation};
    if (thread)
        thread_close_call(thread, &call, define_op(&hold, 0), monotonic_ns());
}

static bool may_queue_work(uint32_t id)
{
    return traced[id].api.task != GPUTOP_TASK_NONE && traced[id].api.task != GPUTOP_TASK_SYNC;
}

static void on_driver_call(uint32_t id, const CUpti_CallbackData *data, uint32_t current_epoch)
{
    bool is_entering = data->callbackSite == CUPTI_API_ENTER;
    if (id == CUPTI_DRIVER_TRACE_CBID_cuProfilerStart ||
        id == CUPTI_DRIVER_TRACE_CBID_cuProfilerStop) {
        if (!is_entering)
            capture_range_set_profiling(id == CUPTI_DRIVER_TRACE_CBID_cuProfilerStart);
        return;
    }
    /* The time for which a call is held is not the call's own. */
    const struct driver_call *api = &traced[id].api;
    if (!is_entering && api->task != GPUTOP_TASK_NONE) {
        exit_call(id, data);
        lull_leave_call(data->correlationId);
    }
    int64_t held_since_ns = 0;
    bool is_inspectors = holding_pass(api, data, &held_since_ns);
    if (held_since_ns)
        note_hold(held_since_ns, data->correlationId);
    if (is_inspectors || !is_entering || api->task == GPUTOP_TASK_NONE)
        return;
    /* The gate may close after it admits a call, and before that can be seen to be open. */
    if (!(enter_call(id, data, current_epoch) && gate_is_open()) && may_queue_work(id))
        lull_enter_call(data->correlationId);
}

static void CUPTIAPI on_callback(void *unused, CUpti_CallbackDomain domain, CUpti_CallbackId id,
                                 const void *payload)
{
    (void)unused;
    uint32_t current_epoch = atomic_load_explicit(&epoch, memory_order_acquire);
    if (current_epoch == 0)
        return;
    int saved_errno = errno;
    if (domain == CUPTI_CB_DOMAIN_DRIVER_API && id < MAX_CALLBACK_ID) {
        on_driver_call(id, payload, current_epoch);
    } else if (domain == CUPTI_CB_DOMAIN_RESOURCE) {
        on_resource(id, payload);
    } else if (domain == CUPTI_CB_DOMAIN_STATE) {
        const CUpti_StateData *state = payload;
        const char *cause = state ? state->notification.message : NULL;
        dictionary_printf(MESSAGE_NOTICE,
                          "Tracing stopped: CUPTI shut itself down (%s). To trace again, restart "
                          "the job, with a newer CUPTI if there is one.",
                          cause ? cause : "fatal error");
        fatal_error = true;
        gate_set_cause(GPUTOP_CAUSE_FAILURE); /* the gap begins now, not at the next flush */
    }
    errno = saved_errno;
}

static void begin_epoch(void)
{
    static uint32_t epochs;
    epoch = ++epochs;
}

CUptiResult callbacks_follow_calls(bool follows)
{
    static bool described;
    begin_epoch();
    holding_set_watched(follows);
    lull_forget_calls();
    CUptiResult result = CUPTI_ERROR_NOT_SUPPORTED; /* unless some call can be traced */
    for (uint32_t id = 1; id < MAX_CALLBACK_ID; id++) {
        const char *name = NULL;
        if (!described &&
            cupti.GetCallbackName(CUPTI_CB_DOMAIN_DRIVER_API, id, &name) == CUPTI_SUCCESS && name)
            driver_call_describe(name, &traced[id].api);
        if (traced[id].api.task == GPUTOP_TASK_NONE && traced[id].api.edge == EDGE_NONE)
            continue;
        CUptiResult enabled = subscription_enable(follows, CUPTI_CB_DOMAIN_DRIVER_API, id);
        if (result != CUPTI_SUCCESS)
            result = enabled;
    }
    described = true;
    return result;
}

CUptiResult callbacks_subscribe(void)
{
    static const CUpti_CallbackId resources[] = {CUPTI_CBID_RESOURCE_GRAPHNODE_CREATED,
                                                 CUPTI_CBID_RESOURCE_GRAPHNODE_CLONED,
                                                 CUPTI_CBID_RESOURCE_STREAM_CREATED,
                                                 CUPTI_CBID_RESOURCE_STREAM_DESTROY_STARTING,
                                                 CUPTI_CBID_RESOURCE_CONTEXT_DESTROY_STARTING,
                                                 CUPTI_CBID_RESOURCE_MODULE_UNLOAD_STARTING,
                                                 CUPTI_CBID_RESOURCE_MODULE_LOADED};
    static const CUpti_CallbackId profiling[] = {CUPTI_DRIVER_TRACE_CBID_cuProfilerStart,
                                                 CUPTI_DRIVER_TRACE_CBID_cuProfilerStop};

    live_streams_clear();
    cubins_forget_all();
    CUptiResult result = subscription_open(on_callback);
    if (result != CUPTI_SUCCESS)
        return result;
    for (size_t i = 0; result == CUPTI_SUCCESS && capture_range_is_profilers() && i < 2; i++)
        result = subscription_enable(true, CUPTI_CB_DOMAIN_DRIVER_API, profiling[i]);
    for (size_t i = 0; result == CUPTI_SUCCESS && i < sizeof resources / sizeof *resources; i++)
        result = subscription_enable(true, CUPTI_CB_DOMAIN_RESOURCE, resources[i]);
    if (result != CUPTI_SUCCESS) {
        subscription_close();
        return result;
    }
    /* CUPTI 12.1 lacks this domain, and works without it. */
    subscription_enable(true, CUPTI_CB_DOMAIN_STATE, CUPTI_CBID_STATE_FATAL_ERROR);
    begin_epoch();
    return CUPTI_SUCCESS;
}

void callbacks_unsubscribe(void)
{
    callbacks_mute();
    cubins_forget_all();
    subscription_close();
}

void callbacks_mute(void)
{
    epoch = 0;
    holding_set_watched(false);
    holding_cancel();
}

size_t callbacks_read_open_calls(struct gputop_event *calls, size_t capacity)
{
    return threads_read_open_calls(epoch, calls, capacity);
}

bool callbacks_may_be_queueing_work(void)
{
    return threads_any_in_call(epoch, may_queue_work);
}

int64_t callbacks_take_slow_ns(void)
{
    return atomic_exchange(&slow_ns, 0);
}

bool callbacks_saw_fatal_error(void)
{
    return fatal_error;
}

bool callbacks_stream_number(CUstream stream, uint32_t *number)
{
    if (epoch == 0)
        return false;
    int saved_errno = errno;
    bool per_thread = stream == CU_STREAM_PER_THREAD;
    bool is_default = !stream || per_thread || stream == CU_STREAM_LEGACY;
    CUcontext context = is_default ? current_context() : NULL;
    bool known = (is_default ? context != NULL : live_streams_has(stream)) &&
                 cupti.GetStreamIdEx(context, is_default ? NULL : stream, per_thread, number) ==
                     CUPTI_SUCCESS;
    errno = saved_errno;
    return known;
}
