/* driver.h: the driver double's objects, and the private channel that the CUPTI double uses. */
#ifndef GPUTOP_DOUBLES_DRIVER_H
#define GPUTOP_DOUBLES_DRIVER_H

#include <cuda.h>
#include <cupti.h>
#include <stdbool.h>
#include <stdint.h>

struct CUctx_st {
    uint32_t device;
    uint32_t id;
};

struct CUfunc_st {
    CUmodule module;
    const char *name; /* Outlives the module, since records point to it. */
};

/* One driver call, from entry to exit. */
struct fake_call {
    CUpti_CallbackId id;
    const void *params;
    const char *symbol;
    CUcontext context;
    CUresult result;
    uint32_t correlation;
    uint64_t correlation_data;
};

/* CUPTI 13.1's, which older headers lack. */
#define FAKE_KIND_GRAPH_HOST_NODE ((CUpti_ActivityKind)56)
#define FAKE_KIND_HOST_LAUNCH ((CUpti_ActivityKind)58)

/* One kernel, copy or memset. Its times are known as soon as it is queued. */
struct fake_work {
    CUpti_ActivityKind kind;
    uint64_t duration_ns, start_ns, end_ns;
    CUcontext context;
    uint32_t stream_id, correlation, graph_id;
    uint64_t graph_node_id;

    const char *name;
    unsigned grid[3], block[3], shared_bytes;

    uint64_t bytes;
    CUpti_ActivityMemcpyKind direction;
    CUpti_ActivityMemoryKind source, destination;
    CUcontext source_context, destination_context;
};

struct fake_tool {
    /* Assigns the correlation id on entry. */
    void (*on_call)(struct fake_call *call, CUpti_ApiCallbackSite site);
    void (*on_resource)(CUpti_CallbackId id, const CUpti_ResourceData *data);
    void (*on_work)(const struct fake_work *work);
    /* A synchronous copy has finished, and its call has yet to return. */
    void (*on_copy_done)(void);
};

/* Never NULL: it does nothing until the CUPTI double is loaded. */
extern const struct fake_tool *_Atomic fake_tool;

/* The first copy of CUPTI to get a subscriber keeps the others out, for good. */
extern _Atomic bool fake_driver_is_held;
extern _Atomic int fake_captures; /* in progress */
/* The file that FAKE_CUBIN names, which every kernel is in. Its size serves as its checksum. */
#define FAKE_CUBIN_MODULE 1000000
extern char fake_cubin[];
extern size_t fake_cubin_size;
/* Steps the wall clock as CUPTI sees it. The second gives what that clock showed at a time since
 * the step before the last. */
void fake_step_clock(int64_t step_ns);
uint64_t fake_wall_time(uint64_t time_ns);

/* CLOCK_REALTIME, which is CUPTI's default. */
uint64_t fake_now_ns(void);
void fake_sleep_until(uint64_t time_ns);

struct fake_call fake_begin_call(CUpti_CallbackId id, const void *params, const char *symbol);
/* Returns result. */
CUresult fake_end_call(struct fake_call *call, CUresult result);
#define BEGIN_CALL(name, ...)                                                                      \
    fake_begin_call(CUPTI_DRIVER_TRACE_CBID_##name, &(name##_params){__VA_ARGS__}, NULL)

CUpti_ActivityMemoryKind fake_host_memory_kind(const void *pointer);

/* Accepts the default stream's special handles. Returns 0 for a destroyed stream. */
uint32_t fake_stream_id(CUcontext context, CUstream handle, bool per_thread);
/* Queues work behind the stream's earlier work, or adds it to the graph being captured. */
void fake_submit(const struct fake_call *call, CUstream handle, struct fake_work work);
void fake_wait_for_stream(CUcontext context, CUstream handle);
void fake_wait_for_context(CUcontext context);

#endif
