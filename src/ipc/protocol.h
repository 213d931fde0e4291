/* protocol.h: the messages on a hub's socket. Both ends are the same build, which
 * the hello checks, so structs travel as they are. Collectors' times are CLOCK_MONOTONIC. */
#pragma once

#include <stddef.h>
#include <stdint.h>

#include "base/numbers.h"
#include "gputop/records.h"

#define PROTOCOL_VERSION 7
#define MAX_MESSAGE_BYTES (256 * MIB)
#define MAX_NAME_BYTES (256 * KIB)
#define MAX_STACK_DEPTH 512
#define MAX_ORDINALS 64
#define MAX_RANGE_NAME_BYTES (2 * KIB)
#define MAX_RANGE_DEPTH 64
/* How often a collector with no hub looks for one. */
#define RECONNECT_NS (500 * MILLISECOND)
/* By which the CPU sampler knows the collector's own thread. */
#define SENDER_THREAD_NAME "gputop-sender"
/* A collector numbers its definitions from 1, in one series for all kinds. */
#define MAX_COLLECTOR_DEFINITIONS (384 * 1024)

enum message_type {
    /* These two keep their numbers, and the hello its first field, in every version. */
    MESSAGE_HELLO,   /* struct hello: first from every peer */
    MESSAGE_REFUSAL, /* text: why the hub hangs up */

    /* From a collector. Definitions come before their first use, and again after reconnecting. */
    MESSAGE_STRING, /* definition: text */
    MESSAGE_MODULE, /* definition: struct wire_module, then its path */
    MESSAGE_CODE,   /* definition: struct wire_code, then a name, a file and a line table */
    MESSAGE_STACK,  /* definition: struct wire_stack, then what it describes */
    MESSAGE_OP,     /* definition: struct gputop_op, whose name may be mangled or 0 */
    MESSAGE_DEVICE, /* definition: struct wire_device */
    MESSAGE_STREAM, /* definition: struct wire_stream */
    MESSAGE_THREAD, /* definition: struct wire_thread */
    MESSAGE_FACT,   /* definition: "key=value" */
    MESSAGE_NOTICE, /* definition: text */
    MESSAGE_STATE,  /* uint32_t: enum gputop_process_state, where ENDED says that all was sent */
    /* struct gputop_event[]. GPU work has the stack that captured it into a graph, if any, and
     * start_ns 0 if its times are not valid. */
    MESSAGE_EVENTS,
    MESSAGE_OPEN_CALLS, /* struct gputop_event[]: all calls now in progress */
    MESSAGE_GAP,        /* struct gputop_gap */

    MESSAGE_ORDER, /* to a collector, after its hello and at each change: struct wire_order */

    /* Between a reader and the hub. */
    MESSAGE_QUERY,
    MESSAGE_REPLY,

    MESSAGE_ANNOTATION, /* from a collector: struct wire_annotation, then a name */
    MESSAGE_COST,     /* from a collector: int64_t, the most that tracing has cost since the last */
    MESSAGE_WISH,     /* from a reader, with no reply: uint32_t, enum wish */
    MESSAGE_IN_RANGE, /* from a collector, with no payload: the capture range has been entered */

    /* From a reader, with no reply: struct wire_request. To a collector: struct wire_inspection. */
    MESSAGE_INSPECT,
    /* The collector's answer: */
    MESSAGE_STALLS,    /* struct wire_stall[] */
    MESSAGE_CUBIN,     /* struct wire_cubin, then that piece of it */
    MESSAGE_METRIC,    /* struct wire_metric, then its name */
    MESSAGE_INSPECTED, /* last: struct wire_inspected, then what went wrong, with its remedy */
};

enum order_flag {
    ORDER_TRACE = 1,
    ORDER_WITHOUT_STACKS = 2,
    ORDER_IN_RANGE = 4, /* only while the job is in its capture range */
    ORDER_REPORT_COST = 8,
    ORDER_RESTING = 16, /* tracing is off only until the next burst */
};

struct wire_order {
    uint32_t flags : 8;
    uint32_t hub_pid : 24; /* if the hub asks to be let read the process's memory; else 0 */
    /* If tracing is to stop, it goes on until it has seen a multiple of so many launches; or 0. */
    uint32_t step_launches;
};

enum wish {
    WISH_TRACING_OFF,
    WISH_TRACING_ON,
    WISH_STACKS_OFF,
    WISH_STACKS_ON,
    /* These last while the reader is connected. */
    WISH_WATCH,    /* trace a job that was started dormant */
    WISH_SNAPSHOT, /* trace any job */
    WISH_LET_GO,   /* end those two before that */
};

/* Adds to a gap another of its reason, which may be some way off. A zeroed gap is none. */
static inline void gap_join(struct gputop_gap *gap, const struct gputop_gap *more)
{
    if (gap->to_ns == 0) {
        *gap = *more;
        return;
    }
    int64_t between_ns = MAX(gap->from_ns, more->from_ns) - MIN(gap->to_ns, more->to_ns);
    if (gap->reason == GPUTOP_GAP_NOT_TRACED)
        gap->traced_ns = MAX(gap->traced_ns + more->traced_ns + between_ns, 0);
    gap->work_until_ns = gap->from_ns <= more->from_ns ? gap->work_until_ns : more->work_until_ns;
    gap->work_again_ns = gap->to_ns >= more->to_ns ? gap->work_again_ns : more->work_again_ns;
    gap->from_ns = MIN(gap->from_ns, more->from_ns);
    gap->to_ns = MAX(gap->to_ns, more->to_ns);
    gap->events += more->events;
    gap->estimated_kernels += more->estimated_kernels;
    gap->estimated_kernel_ns += more->estimated_kernel_ns;
}

/* The payload follows, padded to a multiple of 8 bytes. */
struct message {
    uint32_t size; /* of the payload, without padding */
    uint32_t type : 8;
    uint32_t id : 24; /* of a definition */
};

static inline size_t message_total_size(size_t payload_size)
{
    return sizeof(struct message) + (payload_size + 7) / 8 * 8;
}

enum peer_role {
    PEER_COLLECTOR,
    PEER_READER,
    PEER_KEEPER, /* of a rank that shares the hub. All that follows is struct keeper_message. */
};

struct hello {
    uint32_t version;
    uint32_t role;
    /* A collector's: */
    uint64_t instance; /* the same when it reconnects, unlike a pid */
    uint32_t pid;
    uint32_t rank;
    char name[64];
};

struct wire_module {
    uint64_t start, end;
    uint64_t bias;       /* what the loader added to the file's addresses */
    uint64_t generation; /* so that a module that returns to its place is defined again */
};

/* A Python code object. */
struct wire_code {
    uint64_t identity;
    uint32_t minor; /* of the interpreter's version */
    uint32_t first_line;
    uint32_t name_size, file_size;
};

struct wire_python_frame {
    uint64_t code;      /* its identity */
    uint32_t offset;    /* in the bytecode */
    uint32_t ends_loop; /* it is the outermost that one call of the interpreter's loop runs */
};

enum {
    WIRE_STACK_AMBIGUOUS = 1, /* it runs for one of several callers */
    WIRE_STACK_AWAITED = 2,   /* all that is known of its caller is that it was waiting */
};

/* Followed by the return addresses and then the Python frames, each innermost first. If there are
 * both, a uint16_t for each Python frame comes last: the index of the native frame that runs it. */
struct wire_stack {
    uint32_t caller; /* definition: the stack of another thread, which this one works for */
    uint32_t flags : 8;
    uint32_t caller_thread : 24; /* definition */
    uint32_t generation;         /* of the modules */
    uint16_t native_count, python_count;
};

/* The size of all but the indexes, which follow from the rest. */
static inline size_t wire_stack_key_size(const struct wire_stack *stack)
{
    return sizeof *stack + stack->native_count * sizeof(uint64_t) +
           stack->python_count * sizeof(struct wire_python_frame);
}

struct wire_device {
    uint32_t ordinal;
    uint8_t uuid[16]; /* zeros if unknown */
    char name[108];
};

struct wire_stream {
    uint32_t ordinal; /* of a device, which is defined before any event uses the stream */
    uint32_t number;
};

struct wire_thread {
    uint32_t tid;
    char name[16];
};

/* What `number` holds is given for each. */
enum annotation_kind {
    ANNOTATION_PUSH,    /* the depth of this range, in its thread and domain */
    ANNOTATION_POP,     /* the same */
    ANNOTATION_MARK,    /* how many ranges it is in */
    ANNOTATION_START,   /* an id */
    ANNOTATION_END,     /* that id; `thread` is the one that started it, and this may come first */
    ANNOTATION_CUT_OFF, /* nothing: from this time, none of any thread were recorded */
    ANNOTATION_NAME_THREAD, /* a thread's id in the system */
    ANNOTATION_NAME_STREAM, /* a stream's number */
};

/* An NVTX call. Those of one thread come in order, and ahead of its later calls' GPU work. */
struct wire_annotation {
    int64_t time_ns;
    uint64_t number;
    uint32_t kind;
    uint32_t thread; /* definition */
    uint32_t domain; /* definition: a string, or 0 */
    uint32_t padding;
};

enum inspection_kind {
    INSPECT_STALLS,
    INSPECT_COUNTERS,
};

struct wire_request {
    uint32_t kind;
    uint32_t name_key;
};

#define MAX_COUNTER_TEXT 4096
#define MAX_CUBIN_BYTES (128 * MIB)

struct wire_inspection {
    uint32_t kind;
    uint32_t interval_log2, duration_ms; /* of sampling; the first is of cycles */
    uint32_t kernel;                     /* definition: the name of the one to measure */
    uint32_t grid[3], block[3];
    char counters[MAX_COUNTER_TEXT]; /* with a comma between them */
};

struct wire_stall {
    uint64_t cubin;            /* its id */
    uint32_t function, reason; /* definitions: strings */
    uint32_t offset;           /* in the function */
    uint32_t samples;
};

struct wire_cubin {
    uint64_t id;
    uint32_t size, offset;
};

struct wire_inspected {
    uint32_t is_lasting; /* it would go wrong for any kernel */
    uint32_t has_exited; /* the process cut it short */
};

struct wire_metric {
    double value;
    uint64_t launches;
};

/* On the wire, the value of a launch names what to show until its kernel is known to have run. */
static inline uint64_t launch_value(uint32_t stream, uint32_t kernel_name)
{
    return (uint64_t)kernel_name << 32 | stream;
}
