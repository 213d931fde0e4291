/* query.h: the questions that a trace answers. Views, reports and exporters use nothing else.
 *
 * An event belongs to a window if start_ns < to_ns and end_ns >= from_ns, and then counts whole.
 * A reply is bounded and stands alone: its rows refer to its own small catalog. Only the ids of
 * devices, processes and lanes, and the keys of names, mean the same in every reply. */
#pragma once

#include "base/bytes.h"
#include "base/clock.h"
#include "trace/catalog.h"

#define MAX_QUERY_LANES 256
#define MAX_QUERY_WIDTH 1024
#define PAGE_EVENTS 65536
#define MAX_FOUND_EVENTS 65536
#define MAX_QUERY_TEXT 64

/* In a query's `lanes`, these stand for several lanes merged: the streams of a process on a device,
 * or the CPU samples of its threads. 0 is any process or device. */
#define STREAMS_OF(process, device)                                                                \
    (MERGED_BIT | (uint32_t)(process) << DEVICE_BITS | ((device)&MAX_SELECTED_DEVICE))
#define SAMPLES_OF(process) (STREAMS_OF(process, 0) | SAMPLES_BIT)
#define MERGED_BIT (1U << 31)
#define SAMPLES_BIT (1U << 30)
#define DEVICE_BITS 12
#define MAX_SELECTED_DEVICE ((1U << DEVICE_BITS) - 1)
#define MAX_SELECTED_PROCESS ((SAMPLES_BIT >> DEVICE_BITS) - 1)
#define SELECTED_DEVICE(selector) ((selector)&MAX_SELECTED_DEVICE)
#define SELECTED_PROCESS(selector) ((selector) >> DEVICE_BITS & MAX_SELECTED_PROCESS)

enum query_kind {
    QUERY_STATUS,   /* one struct status; the catalog describes the run */
    QUERY_CELLS,    /* `width` of struct cell for each of `lanes`, over the window */
    QUERY_DEVICES,  /* struct device_reading for each device, then for the job; none if too wide */
    QUERY_TOTALS,   /* struct name_total for the ops of `op_kind` in the window, largest first */
    QUERY_STACKS,   /* struct stack_total for the name `name_key` in the window, largest first */
    QUERY_SITES,    /* struct stack_total by stack and name, of GPU work and CPU time */
    QUERY_EVENTS,   /* struct gputop_event in the window, by start; the catalog describes the run */
    QUERY_PENDING,  /* struct pending, now */
    QUERY_OUTPUT,   /* what the job wrote to its terminal, from `offset` or as near as is kept */
    QUERY_READINGS, /* `width` of uint64_t for each of `lanes`, which are counters; or none */
    QUERY_VARIANTS, /* struct name_total for each op with the name `name_key` */
    QUERY_TRENDS,   /* struct trend for the names that QUERY_TOTALS gives */
    QUERY_FIND,     /* struct found for the first `limit` events that match, in `order` */
    QUERY_STEP,     /* struct step_span nearest to `anchor`, whole by to_ns; `name_key` triggers */
    QUERY_ACCOUNT,  /* analysis/account.h's, of the whole run or the last seconds; or none */
    QUERY_THREADS,  /* struct thread_place for each thread of a live job: see there */
    /* Its catalog has the run's metrics, and the stalls of the kernel `name_key` or of all. The
     * rows are struct stack_total for the launches of those. */
    QUERY_INSPECTION,
    QUERY_CUBIN, /* a recording's `offset`th: its uint64_t id, then its bytes; or none */
};

enum find_order {
    FIND_FORWARDS,   /* by start, from `anchor` on; then by lane, correlation and end */
    FIND_BACKWARDS,  /* the reverse of that */
    FIND_LAST_ENDED, /* of those that end within the window */
    FIND_LONGEST,
};

/* For totals and stacks, this window includes what has left memory and disk. */
#define WHOLE_RUN .from_ns = 0, .to_ns = END_OF_TIME

struct query {
    int64_t from_ns, to_ns;
    int64_t page_ns; /* 0 for the first page of events, then the last reply's next_page_ns */
    uint64_t offset; /* bytes of output, or found events, to pass over */
    uint32_t kind;
    uint32_t limit; /* on rows of totals and stacks; 0 for all */
    uint32_t op_kind;
    uint32_t name_key;
    /* For a quicker answer. Totals then lack percentiles and histograms, found events lack stacks,
     * a status may lack lanes, and where scores of events share a cell, a few at its edges may
     * count for its neighbour. */
    uint32_t is_brief;
    uint32_t width; /* should divide the window's length */
    uint32_t lane_count;
    uint32_t lanes[MAX_QUERY_LANES];

    /* Events are found by these, `op_kind`, `name_key` and `lanes`. What is 0 or empty fits all. */
    uint32_t lane_kinds; /* a bit for each */
    uint32_t process, correlation;
    char text[MAX_QUERY_TEXT]; /* words of its name, or the file:line of a frame of its stack */
    uint32_t order;
    struct gputop_event anchor;
};

struct counts {
    uint64_t kernels, kernel_ns, memcpys, memcpy_bytes, memsets, host_tasks, cpu_ns;
    uint32_t stalls, metrics; /* definitions */
};

/* Those up to the second trace, and the third will again by itself. */
enum tracing_mode {
    TRACING_ON,
    TRACING_IN_RANGE, /* only within the capture range */
    TRACING_RESTING,  /* between the bursts of a budget */
    TRACING_OFF,      /* by a reader's wish */
    TRACING_DORMANT,
    TRACING_DELAYED,
    TRACING_OVER, /* the duration has passed */
};

struct status {
    struct counts counts;                 /* over the whole run */
    int64_t now_ns;                       /* the present while more can come, else the end */
    int64_t events_from_ns, events_to_ns; /* what the events at hand span; equal if none */
    int64_t complete_from_ns;             /* events before this may have been let go; or 0 */
    int64_t complete_to_ns; /* events that end from this on may not have been kept; or 0 */
    int64_t held_ns;  /* where a live picture should stand, since nothing follows for now; or 0 */
    uint32_t tracing; /* enum tracing_mode, while it is live */
    uint16_t lacks_stacks;
    uint16_t is_catching_up; /* the job has gone, and the hub reads what it sent last */
    uint16_t is_live;        /* more can come */
    uint16_t is_closing;     /* but only while the hub finishes the recording */
    uint16_t has_output;
    uint16_t has_steps; /* it answers QUERY_STEP */
};

/* Idle time of this length is more than what lies between kernels that are queued. */
#define IDLE_GAP_NS (10 * MICROSECOND)

/* Where a GPU's events have been let go, its merged streams still have their busy share. */
struct cell {
    uint32_t op;       /* of the event that fills most of it */
    uint32_t first_op; /* of the one that runs into it from the left, if any */
    uint32_t last_op;  /* of the one that begins in it and runs on to the right, if any */
    uint16_t busy;     /* share covered, of UINT16_MAX; at least 1 if any event touches it */
    uint16_t starts;   /* events that begin in it, up to UINT16_MAX */
    uint8_t first_end, last_start; /* where the first ends and the last begins, in eighths */
    uint16_t has_gap;              /* some of an idle gap is in it */
};

/* A cell of readings has the highest in it, else the last before it while that counts, or this. */
#define NO_READING UINT64_MAX

#define COUNTER_KINDS (GPUTOP_COUNTER_SLOWDOWN + 1)

/* A reading still counts for a window that ends this long after it. */
#define READING_LIFE_NS (2 * SECOND)

struct device_reading {
    int64_t busy_ns;
    uint64_t counters[COUNTER_KINDS]; /* the last readings before the window ends */
    uint32_t known;                   /* a bit for each counter */
    uint32_t reserved;
};

#define HISTOGRAM_BINS 32
#define TREND_BINS 16

struct name_total {
    uint64_t count, total_ns, min_ns, max_ns, p50_ns, p99_ns, bytes;
    uint32_t op; /* the variant that took the most time */
    uint32_t name_key;
    uint64_t histogram[HISTOGRAM_BINS]; /* counts, in equal ratios over histogram_range */
};

/* The time of the events that start in each equal part of the window. */
struct trend {
    uint64_t total_ns, part_ns[TREND_BINS];
    uint64_t name_key;
};

struct found {
    struct gputop_event event;
    uint64_t name_key;
};

struct step_span {
    int64_t from_ns, to_ns; /* up to the next one's start */
    int64_t usual_ns;       /* the median length of those around it */
    uint64_t number;        /* from 1; 0 if those before it were not counted */
};

struct stack_total {
    uint64_t count, total_ns,
        bytes; /* copied or allocated; failed allocations have their own rows */
    uint32_t stack;
    uint32_t op; /* one of those with the name */
};

/* On a stream, `count` launches whose kernels have not been heard of. With a count of 0, a call in
 * progress on a thread, or a range that is still open. */
struct pending {
    int64_t since_ns; /* of the oldest */
    uint32_t count;
    uint32_t lane; /* 0 if the stream is unknown */
    uint32_t op, stack;
};

/* Where a thread was when it was looked at. A process's rows are together, after its parent's.
 *
 * Looking takes a while. A query with `offset` 0 asks for a look, whose number comes back as
 * next_offset. A query with that number then gets the rows, once end_offset has reached it. */
struct thread_place {
    uint32_t pid, parent, tid;
    uint32_t rank;               /* or GPUTOP_NO_RANK */
    uint32_t process_name, name; /* strings */
    uint32_t stack;
    uint32_t trouble; /* string: why its process's frames may be missing */
    uint32_t state;   /* enum thread_state */
    uint32_t leads;   /* its process is a rank, and not a launcher or a rank's helper */
};

enum thread_state {
    THREAD_WAITING,
    THREAD_RUNNING,
    THREAD_STOPPED,
};

struct reply {
    struct reply_head {
        int64_t next_page_ns; /* 0 after the last page of events */
        uint64_t is_partial; /* some of the page's events may have been let go, or output skipped */
        uint64_t next_offset, end_offset; /* in the output: after these bytes, and after all */
        uint64_t progress;                /* of a live job's inspection: a string, or 0 */
        /* Of totals and stacks, before the limit: */
        uint64_t all_rows, all_events, all_ns;
    } head;
    struct bytes rows;
    struct catalog *catalog;
};

#define REPLY_ROWS(reply, type) ((type *)(void *)(reply)->rows.at)
#define REPLY_COUNT(reply, type) ((reply)->rows.count / sizeof(type))

static inline bool op_is_gpu_work(uint32_t kind)
{
    return kind == GPUTOP_OP_KERNEL || kind == GPUTOP_OP_MEMCPY || kind == GPUTOP_OP_MEMSET;
}

static inline bool event_in_window(const struct gputop_event *event, int64_t from_ns, int64_t to_ns)
{
    return event->start_ns < to_ns && event->end_ns >= from_ns;
}

static inline int64_t gap_start_ns(const struct gputop_gap *gap, bool on_gpu)
{
    return on_gpu ? MAX(gap->from_ns, gap->work_until_ns) : gap->from_ns;
}

static inline int64_t gap_end_ns(const struct gputop_gap *gap, bool on_gpu)
{
    return on_gpu ? MAX(gap->to_ns, gap->work_again_ns) : gap->to_ns;
}

static inline bool query_needs_totals(const struct query *query)
{
    return query->kind == QUERY_TOTALS || query->kind == QUERY_STACKS ||
           query->kind == QUERY_SITES || query->kind == QUERY_VARIANTS;
}

static inline bool query_is_whole_run(const struct query *query)
{
    return query->from_ns == 0 && query->to_ns == END_OF_TIME;
}

/* The earliest time that the answer depends on. */
static inline int64_t query_reach_ns(const struct query *query)
{
    if (query->kind == QUERY_READINGS)
        return query->from_ns - READING_LIFE_NS;
    int64_t reading_ns = query->to_ns - READING_LIFE_NS;
    return query->kind == QUERY_DEVICES && reading_ns < query->from_ns ? reading_ns
                                                                       : query->from_ns;
}

/* Accepts a zeroed reply, and leaves one. */
void reply_free(struct reply *reply);
/* Zeros if the reply holds no status. */
const struct status *reply_status(const struct reply *reply);
/* It is live, and not merely finishing its recording. */
bool job_goes_on(const struct status *status);
/* From the shortest to the longest, but at least a doubling, so that steady times look steady. */
struct duration_range {
    double low_ns, high_ns;
} histogram_range(const struct name_total *total);
/* The events counted in the catalog's gaps of one reason. */
uint64_t count_gap_events(const struct catalog *catalog, enum gputop_gap_reason reason);
/* When the latest GPU work ended, or 0. */
int64_t last_work_ns(const struct catalog *catalog);
/* When the first began, or END_OF_TIME. */
int64_t first_work_ns(const struct catalog *catalog);
bool any_process_is(const struct catalog *catalog, enum gputop_process_state state);
/* How much of a window was not traced: in the process that missed least. That is of a device's
 * time, or with 0 of the host's. Where a gap stands for several, its part in the window is
 * estimated. */
int64_t untraced_time(const struct catalog *catalog, uint32_t device, int64_t from_ns,
                      int64_t to_ns);
/* Whether a lane is among those that `selector`, an id or merged lanes, stands for. */
bool lane_is_selected(const struct catalog *catalog, uint32_t id, uint32_t selector);
/* Brings a query from outside within its limits. */
void query_make_safe(struct query *query);
