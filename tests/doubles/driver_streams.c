/* driver_streams.c: streams and graphs, in real time.
 *
 * A stream is only the time at which its queue will be empty. Work is stamped when it is queued,
 * and a synchronisation sleeps until that time. Streams never wait for each other.
 */
#include "driver.h"
#include "hardware.h"
#include "knobs.h"

#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>

enum {
    MAX_STREAMS = 1024,
    MAX_GRAPH_NODES = 64,
    FIRST_STREAM_ID = 7,
    LAUNCH_DELAY_NS = 5000,
    GAP_NS = 100
};

struct CUstream_st {
    uint32_t id; /* 0 while the slot is free. */
    CUcontext context;
    uint64_t idle_at_ns;
    CUgraph capture;
};

struct CUgraph_st {
    size_t node_count;
    struct fake_work nodes[MAX_GRAPH_NODES];
};

struct CUgraphExec_st {
    uint32_t id;
    struct CUgraph_st graph;
};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
/* Slots are reused, so one handle can name different streams in turn. */
static struct CUstream_st streams[MAX_STREAMS];
static CUstream default_streams[FAKE_DEVICE_COUNT];
static _Thread_local CUstream thread_streams[FAKE_DEVICE_COUNT];

static _Noreturn void exceed_limit(const char *what)
{
    fprintf(stderr, "fake driver: too many %s\n", what);
    abort();
}

static CUstream add_stream(CUcontext context)
{
    static uint32_t next_id = FIRST_STREAM_ID;
    for (size_t i = 0; i < MAX_STREAMS; i++) {
        if (streams[i].id == 0) {
            streams[i] = (struct CUstream_st){.id = next_id++, .context = context};
            return &streams[i];
        }
    }
    exceed_limit("streams");
}

/* Returns the stream behind a handle, with the lock held. The default stream gets the first id. */
static CUstream lock_stream(CUcontext context, CUstream handle)
{
    pthread_mutex_lock(&lock);
    if (handle && handle != CU_STREAM_LEGACY && handle != CU_STREAM_PER_THREAD)
        return handle;
    CUstream *slots = handle == CU_STREAM_PER_THREAD ? thread_streams : default_streams;
    if (!slots[context->device])
        slots[context->device] = add_stream(context);
    return slots[context->device];
}

uint32_t fake_stream_id(CUcontext context, CUstream handle, bool per_thread)
{
    uint32_t id = lock_stream(context, !handle && per_thread ? CU_STREAM_PER_THREAD : handle)->id;
    pthread_mutex_unlock(&lock);
    return id;
}

/* A node's handle is its work's address. */
static CUpti_GraphData capture_node(CUcontext context, CUgraph graph, const struct fake_work *work)
{
    static _Atomic uint64_t last_node_id;
    if (graph->node_count == MAX_GRAPH_NODES)
        exceed_limit("graph nodes");
    struct fake_work *node = &graph->nodes[graph->node_count++];
    *node = *work;
    node->graph_node_id = ++last_node_id;
    CUpti_GraphData created = {
        .graph = graph, .node = (CUgraphNode)node, .nodeType = CU_GRAPH_NODE_TYPE_MEMCPY};
    if (work->kind == CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL)
        created.nodeType = CU_GRAPH_NODE_TYPE_KERNEL;
    else if (work->kind == CUPTI_ACTIVITY_KIND_MEMSET)
        created.nodeType = CU_GRAPH_NODE_TYPE_MEMSET;
    CUpti_ResourceData data = {.context = context, .resourceDescriptor = &created};
    fake_tool->on_resource(CUPTI_CBID_RESOURCE_GRAPHNODE_CREATED, &data);
    return created;
}

static uint64_t queue_ns;

__attribute__((constructor)) static void limit_queues(void)
{
    queue_ns = 1000000 * knob_number("FAKE_QUEUE_MS", 0);
}

void fake_submit(const struct fake_call *call, CUstream handle, struct fake_work work)
{
    CUstream stream = lock_stream(call->context, handle);
    CUgraph capture = stream->capture;
    if (!capture) {
        uint64_t arrival_ns = fake_now_ns() + LAUNCH_DELAY_NS;
        work.start_ns =
            GAP_NS + (stream->idle_at_ns > arrival_ns ? stream->idle_at_ns : arrival_ns);
        work.end_ns = stream->idle_at_ns = work.start_ns + work.duration_ns;
        work.context = stream->context;
        work.stream_id = stream->id;
        work.correlation = call->correlation;
    }
    pthread_mutex_unlock(&lock);
    if (capture) {
        capture_node(call->context, capture, &work);
        return;
    }
    fake_tool->on_work(&work);
    if (queue_ns > 0)
        fake_sleep_until(work.start_ns - queue_ns);
}

void fake_wait_for_stream(CUcontext context, CUstream handle)
{
    uint64_t idle_at_ns = lock_stream(context, handle)->idle_at_ns;
    pthread_mutex_unlock(&lock);
    fake_sleep_until(idle_at_ns);
}

_Atomic int fake_captures;

void fake_wait_for_context(CUcontext context)
{
    uint64_t idle_at_ns = 0;
    pthread_mutex_lock(&lock);
    for (size_t i = 0; i < MAX_STREAMS; i++) {
        if (streams[i].context == context && streams[i].idle_at_ns > idle_at_ns)
            idle_at_ns = streams[i].idle_at_ns;
    }
    pthread_mutex_unlock(&lock);
    fake_sleep_until(idle_at_ns);
}

CUresult cuStreamCreate(CUstream *phStream, unsigned int Flags)
{
    struct fake_call call = BEGIN_CALL(cuStreamCreate, phStream, Flags);
    lock_stream(call.context, CU_STREAM_LEGACY);
    *phStream = add_stream(call.context);
    pthread_mutex_unlock(&lock);
    CUpti_ResourceData data = {.context = call.context, .resourceHandle.stream = *phStream};
    fake_tool->on_resource(CUPTI_CBID_RESOURCE_STREAM_CREATED, &data);
    return fake_end_call(&call, CUDA_SUCCESS);
}

CUresult cuStreamDestroy_v2(CUstream hStream)
{
    struct fake_call call = BEGIN_CALL(cuStreamDestroy_v2, hStream);
    CUpti_ResourceData data = {.context = hStream->context, .resourceHandle.stream = hStream};
    fake_tool->on_resource(CUPTI_CBID_RESOURCE_STREAM_DESTROY_STARTING, &data);
    fake_wait_for_stream(call.context, hStream);
    lock_stream(call.context, hStream)->id = 0;
    pthread_mutex_unlock(&lock);
    return fake_end_call(&call, CUDA_SUCCESS);
}

CUresult cuStreamSynchronize(CUstream hStream)
{
    struct fake_call call = BEGIN_CALL(cuStreamSynchronize, hStream);
    fake_wait_for_stream(call.context, hStream);
    return fake_end_call(&call, CUDA_SUCCESS);
}

CUresult cuCtxSynchronize(void)
{
    struct fake_call call = fake_begin_call(CUPTI_DRIVER_TRACE_CBID_cuCtxSynchronize, NULL, NULL);
    if (fake_captures > 0)
        abort(); /* the real one spoils the capture */
    fake_wait_for_context(call.context);
    return fake_end_call(&call, CUDA_SUCCESS);
}

CUresult cuStreamBeginCapture_v2(CUstream hStream, CUstreamCaptureMode mode)
{
    struct fake_call call = BEGIN_CALL(cuStreamBeginCapture_v2, hStream, mode);
    CUgraph graph = calloc(1, sizeof *graph);
    lock_stream(call.context, hStream)->capture = graph;
    fake_captures++;
    pthread_mutex_unlock(&lock);
    return fake_end_call(&call, graph ? CUDA_SUCCESS : CUDA_ERROR_OUT_OF_MEMORY);
}

CUresult cuStreamEndCapture(CUstream hStream, CUgraph *phGraph)
{
    struct fake_call call = BEGIN_CALL(cuStreamEndCapture, hStream, phGraph);
    CUstream stream = lock_stream(call.context, hStream);
    *phGraph = stream->capture;
    stream->capture = NULL;
    fake_captures--;
    pthread_mutex_unlock(&lock);
    return fake_end_call(&call, *phGraph ? CUDA_SUCCESS : CUDA_ERROR_ILLEGAL_STATE);
}

/* Copies the nodes one by one, because instantiation also fires GRAPHNODE_CREATED. */
CUresult cuGraphInstantiateWithFlags(CUgraphExec *phGraphExec, CUgraph hGraph,
                                     unsigned long long flags)
{
    static atomic_uint last_id;
    struct fake_call call = BEGIN_CALL(cuGraphInstantiateWithFlags, phGraphExec, hGraph, flags);
    CUgraphExec exec = calloc(1, sizeof *exec);
    if (!exec)
        return fake_end_call(&call, CUDA_ERROR_OUT_OF_MEMORY);
    exec->id = ++last_id;
    for (size_t i = 0; i < hGraph->node_count; i++) {
        CUpti_GraphData clone = capture_node(call.context, &exec->graph, &hGraph->nodes[i]);
        clone.originalNode = (CUgraphNode)&hGraph->nodes[i];
        CUpti_ResourceData data = {.context = call.context, .resourceDescriptor = &clone};
        fake_tool->on_resource(CUPTI_CBID_RESOURCE_GRAPHNODE_CLONED, &data);
    }
    *phGraphExec = exec;
    return fake_end_call(&call, CUDA_SUCCESS);
}

CUresult cuGraphLaunch(CUgraphExec hGraphExec, CUstream hStream)
{
    struct fake_call call = BEGIN_CALL(cuGraphLaunch, hGraphExec, hStream);
    for (size_t i = 0; i < hGraphExec->graph.node_count; i++) {
        struct fake_work node = hGraphExec->graph.nodes[i];
        node.graph_id = hGraphExec->id;

        fake_submit(&call, hStream, node);
    }
    return fake_end_call(&call, CUDA_SUCCESS);
}

CUresult cuGraphDestroy(CUgraph hGraph)
{
    struct fake_call call = BEGIN_CALL(cuGraphDestroy, hGraph);
    free(hGraph);
    return fake_end_call(&call, CUDA_SUCCESS);
}

CUresult cuGraphExecDestroy(CUgraphExec hGraphExec)
{
    struct fake_call call = BEGIN_CALL(cuGraphExecDestroy, hGraphExec);
    free(hGraphExec);
    return fake_end_call(&call, CUDA_SUCCESS);
}
