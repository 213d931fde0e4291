#include "collector/activity.h"

#include <stdatomic.h>

#include "base/clock.h"
#include "collector/chosen.h"
#include "collector/dictionary.h"
#include "collector/gate.h"
#include "collector/gpu_clock.h"
#include "collector/graphs.h"
#include "collector/guests.h"
#include "collector/host_records.h"
#include "collector/turns.h"

#define KIND_COUNT 4
#define ATTEMPTS_TO_END_SERIAL 50

/* Copies and memsets are never left off: graphs with such nodes would leak. */
static const CUpti_ActivityKind kinds[KIND_COUNT] = {
    CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL, CUPTI_ACTIVITY_KIND_MEMCPY, CUPTI_ACTIVITY_KIND_MEMCPY2,
    CUPTI_ACTIVITY_KIND_MEMSET};

/* Where disabling is unsafe, CUPTI goes on recording between these. */
static int64_t disabled_ns, enabled_again_ns;
static atomic_bool is_enabled;
static _Atomic int serial_attempts; /* left; 0 while kernels are not traced serially */

/* The rest works without them. */
static void switch_host_records(CUptiResult (*change)(CUpti_ActivityKind kind))
{
    if (cupti.version < FIRST_CUPTI_WITH_HOST_RECORDS)
        return;
    change((CUpti_ActivityKind)KIND_HOST_LAUNCH);
    change((CUpti_ActivityKind)KIND_GRAPH_HOST_NODE);
}

CUptiResult activity_enable(void)
{
    is_enabled = true;
    gpu_clock_begin();
    enabled_again_ns = monotonic_ns();
    guests_note_displaced();
    CUptiResult result = buffers_register();
    for (int i = 0; result == CUPTI_SUCCESS && i < KIND_COUNT; i++)
        result = cupti.ActivityEnable(kinds[i]);
    if (result == CUPTI_SUCCESS)
        switch_host_records(cupti.ActivityEnable);
    return result;
}

/* A guest that could not wait for us may be recording already. */
static CUptiResult disable_unless_shared(CUpti_ActivityKind kind)
{
    return guests_record(kind) ? CUPTI_SUCCESS : cupti.ActivityDisable(kind);
}

void activity_trace_serially(void)
{
    if (!is_enabled || !cupti_can_stop_kernels() ||
        cupti.ActivityDisable(CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL) != CUPTI_SUCCESS)
        return;
    CUptiResult result = cupti.ActivityEnable(CUPTI_ACTIVITY_KIND_KERNEL);
    serial_attempts = ATTEMPTS_TO_END_SERIAL;
    if (result != CUPTI_SUCCESS)
        activity_trace_concurrently();
}

void activity_trace_concurrently(void)
{
    int attempts = atomic_exchange(&serial_attempts, 0);
    if (attempts == 0)
        return;
    CUptiResult result = cupti.ActivityDisable(CUPTI_ACTIVITY_KIND_KERNEL);
    if (result == CUPTI_SUCCESS && is_enabled)
        result = cupti.ActivityEnable(CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL);
    if (result == CUPTI_SUCCESS)
        return;
    serial_attempts = attempts - 1;
    if (attempts == 1)
        dictionary_printf(MESSAGE_NOTICE,
                          "Since counters were read, kernels may go untimed or run one at a time: "
                          "CUPTI would not switch back (%s).",
                          cupti_describe(result));
}

void activity_disable(void)
{
    is_enabled = false;
    activity_trace_concurrently();
    for (int i = 0; cupti_can_stop_kernels() && i < KIND_COUNT; i++)
        disable_unless_shared(kinds[i]);
    switch_host_records(disable_unless_shared);
    disabled_ns = monotonic_ns();
    enabled_again_ns = END_OF_TIME;
}

void activity_take_back_buffers(void)
{
    if (!guests_are_at_work())
        cupti.ActivityFlushAll(CUPTI_ACTIVITY_FLAG_FLUSH_FORCED);
}

/* When the dictionary is nearly full, work loses its launch shape, and then its name. */
static uint32_t define_work(const struct gputop_op *op)
{
    uint32_t id = dictionary_define_within(SHARE_OF_DETAILS, MESSAGE_OP, op, sizeof *op);
    struct gputop_op plain = {.kind = op->kind, .name = op->name, .flags = op->flags};
    if (id == 0 && op->kind == GPUTOP_OP_KERNEL)
        id = dictionary_define_within(SHARE_OF_NAMES, MESSAGE_OP, &plain, sizeof plain);
    plain.name = 0;
    return id ? id
              : dictionary_define(MESSAGE_OP, op->kind == GPUTOP_OP_KERNEL ? &plain : op,
                                  sizeof *op);
}

static struct gputop_event make_event(const struct gputop_op *op, uint64_t start, uint64_t end)
{
    struct gputop_event event = {.op = define_work(op)};
    int64_t start_ns = gpu_clock_convert(start), end_ns = gpu_clock_convert(end);
    if (start_ns != 0 && start_ns <= end_ns) {
        event.start_ns = start_ns;
        event.end_ns = end_ns;
        buffers_observe_work(end_ns - start_ns);
    }
    return event;
}

/* The fields that every kind of record has, under the same names but in different places. */
#define EVENT_FROM(record, op, event_value, event)                                                 \
    do {                                                                                           \
        (op).flags |= (record)->graphId ? GPUTOP_OP_IN_GRAPH : 0;                                  \
        *(event) = make_event(&(op), (record)->start, (record)->end);                              \
        (event)->value = (event_value);                                                            \
        (event)->lane = define_stream((record)->deviceId, (record)->streamId);                     \
        (event)->stack = graphs_stack((record)->graphNodeId);                                      \
        (event)->correlation = (record)->correlationId;                                            \
    } while (0)

static struct gputop_op kernel_op(const CUpti_ActivityKernel9 *kernel)
{
    return (struct gputop_op){
        .kind = GPUTOP_OP_KERNEL,
        .name = dictionary_string(kernel->name),
        .grid = {kernel->gridX, kernel->gridY, kernel->gridZ},
        .block = {kernel->blockX, kernel->blockY, kernel->blockZ},
        .registers = kernel->registersPerThread,
        .static_shared_bytes = kernel->staticSharedMemory,
        .dynamic_shared_bytes = kernel->dynamicSharedMemory,
        .local_bytes = kernel->localMemoryPerThread,
    };
}

static enum gputop_memory memory_kind(unsigned kind)
{
    static const uint8_t known[] = {
        [CUPTI_ACTIVITY_MEMORY_KIND_PAGEABLE] = GPUTOP_MEMORY_PAGEABLE,
        [CUPTI_ACTIVITY_MEMORY_KIND_PINNED] = GPUTOP_MEMORY_PINNED,
        [CUPTI_ACTIVITY_MEMORY_KIND_DEVICE] = GPUTOP_MEMORY_DEVICE,
        [CUPTI_ACTIVITY_MEMORY_KIND_ARRAY] = GPUTOP_MEMORY_ARRAY,
        [CUPTI_ACTIVITY_MEMORY_KIND_MANAGED] = GPUTOP_MEMORY_MANAGED,
        [CUPTI_ACTIVITY_MEMORY_KIND_DEVICE_STATIC] = GPUTOP_MEMORY_DEVICE,
        [CUPTI_ACTIVITY_MEMORY_KIND_MANAGED_STATIC] = GPUTOP_MEMORY_MANAGED,
    };
    return kind < sizeof known ? known[kind] : GPUTOP_MEMORY_UNKNOWN;
}

static struct gputop_op copy_op(unsigned kind, unsigned source, unsigned destination)
{
    /* A CUDA array is device memory. */
    static const uint8_t directions[] = {
        [CUPTI_ACTIVITY_MEMCPY_KIND_HTOD] = GPUTOP_COPY_HOST_TO_DEVICE,
        [CUPTI_ACTIVITY_MEMCPY_KIND_HTOA] = GPUTOP_COPY_HOST_TO_DEVICE,
        [CUPTI_ACTIVITY_MEMCPY_KIND_DTOH] = GPUTOP_COPY_DEVICE_TO_HOST,
        [CUPTI_ACTIVITY_MEMCPY_KIND_ATOH] = GPUTOP_COPY_DEVICE_TO_HOST,
        [CUPTI_ACTIVITY_MEMCPY_KIND_ATOA] = GPUTOP_COPY_DEVICE_TO_DEVICE,
        [CUPTI_ACTIVITY_MEMCPY_KIND_ATOD] = GPUTOP_COPY_DEVICE_TO_DEVICE,
        [CUPTI_ACTIVITY_MEMCPY_KIND_DTOA] = GPUTOP_COPY_DEVICE_TO_DEVICE,
        [CUPTI_ACTIVITY_MEMCPY_KIND_DTOD] = GPUTOP_COPY_DEVICE_TO_DEVICE,
        [CUPTI_ACTIVITY_MEMCPY_KIND_HTOH] = GPUTOP_COPY_HOST_TO_HOST,
        [CUPTI_ACTIVITY_MEMCPY_KIND_PTOP] = GPUTOP_COPY_PEER_TO_PEER,
    };
    return (struct gputop_op){
        .kind = GPUTOP_OP_MEMCPY,
        .direction = kind < sizeof directions ? directions[kind] : GPUTOP_COPY_UNKNOWN,
        .source_memory = memory_kind(source),
        .destination_memory = memory_kind(destination),
    };
}

/* Newer CUPTIs only append to these structs, so their fields can be read from any version. */
static bool convert(const CUpti_Activity *record, struct gputop_event *event)
{
    struct gputop_op op = {.kind = GPUTOP_OP_HOST_FUNCTION};
    if (record->kind == CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL ||
        record->kind == CUPTI_ACTIVITY_KIND_KERNEL) {
        const CUpti_ActivityKernel9 *kernel = (const void *)record;
        op = kernel_op(kernel);
        enum kernel_role role = chosen_take_kernel(kernel, op.name);
        if (role == KERNEL_OF_CUPTI)
            return false;
        op.flags = role == KERNEL_MEASURED ? GPUTOP_OP_MEASURED : 0;
        EVENT_FROM(kernel, op, kernel->graphId, event);
    } else if (record->kind == CUPTI_ACTIVITY_KIND_MEMCPY) {
        const CUpti_ActivityMemcpy5 *copy = (const void *)record;
        op = copy_op(copy->copyKind, copy->srcKind, copy->dstKind);
        EVENT_FROM(copy, op, copy->bytes, event);
    } else if (record->kind == CUPTI_ACTIVITY_KIND_MEMCPY2) {
        const CUpti_ActivityMemcpyPtoP4 *copy = (const void *)record;
        op = copy_op(copy->copyKind, copy->srcKind, copy->dstKind);
        EVENT_FROM(copy, op, copy->bytes, event);
    } else if (record->kind == CUPTI_ACTIVITY_KIND_MEMSET) {
        const CUpti_ActivityMemset4 *fill = (const void *)record;
        op = (struct gputop_op){.kind = GPUTOP_OP_MEMSET,
                                .destination_memory = memory_kind(fill->memoryKind)};
        EVENT_FROM(fill, op, fill->bytes, event);
    } else if ((unsigned)record->kind == KIND_GRAPH_HOST_NODE) {
        EVENT_FROM((const struct host_node_record *)record, op, 0, event);
    } else if ((unsigned)record->kind == KIND_HOST_LAUNCH) {
        const struct host_launch_record *launch = (const void *)record;
        *event = make_event(&op, launch->start, launch->end);
        event->lane = define_stream(launch->deviceId, launch->streamId);
        event->correlation = launch->correlationId;
    } else {
        return false;
    }
    return true;
}

static bool is_wanted(const struct gputop_event *event)
{
    bool is_from_pause = !cupti_can_stop_kernels() && disabled_ns &&
                         event->start_ns >= disabled_ns && event->start_ns < enabled_again_ns;
    return !is_from_pause && !gate_passed_over(event->correlation);
}

uint64_t activity_read(struct activity_buffer *buffers,
                       void (*consume)(const struct gputop_event *events, size_t count))
{
    size_t dropped = 0;
    /* Out of turn, they hold nothing that we asked for, and their names may have been freed. */
    for (struct activity_buffer *next; buffers && !turns_is_ours(); buffers = next) {
        next = buffers->next;
        buffer_release(buffers);
    }
    if (turns_is_ours())
        gpu_clock_pair();
    if (!buffers)
        return buffers_take_lost();
    for (struct activity_buffer *buffer = buffers, *next; buffer; buffer = next) {
        CUpti_Activity *record = NULL;
        CUptiResult result = CUPTI_ERROR_MAX_LIMIT_REACHED;
        struct gputop_event event;
        while (buffer->valid_size > 0 &&
               (result = cupti.ActivityGetNextRecord(buffer->records, buffer->valid_size,
                                                     &record)) == CUPTI_SUCCESS)
            if (convert(record, &event) && is_wanted(&event))
                consume(&event, 1);
        /* An invalid kind marks an incomplete record, whose launch the hub counts as untimed. */
        if (result != CUPTI_ERROR_MAX_LIMIT_REACHED && result != CUPTI_ERROR_INVALID_KIND)
            dictionary_printf(MESSAGE_NOTICE,
                              "Some GPU work is missing: CUPTI could not read "
                              "its own records (%s).",
                              cupti_describe(result));
        next = buffer->next;
        buffer_release(buffer);
    }
    buffers_adapt(monotonic_ns());
    if (cupti.ActivityGetNumDroppedRecords(NULL, 0, &dropped) != CUPTI_SUCCESS)
        dropped = 0;
    return dropped + buffers_take_lost();
}
