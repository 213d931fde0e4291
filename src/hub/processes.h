/* processes.h: each process of the job that has started CUDA, across its connections. */
#pragma once

#include "hub/gap_edges.h"
#include "hub/linker.h"
#include "hub/pace.h"
#include "hub/projections.h"
#include "hub/recorder.h"
#include "ipc/protocol.h"

struct process {
    uint32_t id; /* in the catalog */
    uint64_t instance;
    unsigned connections;
    int64_t last_heard_ns;
    bool said_goodbye, ended;
    struct map lanes;
    struct map titles; /* by a kind of lane and its number: a string */
    struct linker linker;
    struct ranges ranges;
    struct projections projections;
    VECTOR(struct gputop_event) open_calls;
    int64_t cost_ns; /* reported, and not yet charged to the budget */
    struct pace pace;
    struct gap_edges gap_edges;
    bool has_been_in_range;
    uint64_t dropped, untimed, unlinked; /* the last two since they were last made into gaps */
};

struct processes {
    struct trace *trace;
    struct recorder *recorder;
    VECTOR(struct process *) all;
    struct range_lanes range_lanes;
};

/* Times are the trace's. */
struct process *processes_connect(struct processes *processes, const struct hello *hello,
                                  int64_t now_ns);
void processes_disconnect(struct processes *processes, struct process *process, int64_t now_ns);
/* Closes the books of those that have gone: at once if `all`, else when they have had time to
 * reconnect. Also records the ranges that have settled. */
void processes_retire(struct processes *processes, int64_t now_ns, bool all);
bool processes_any_connected(const struct processes *processes);
/* When the oldest launch whose work has not been heard of began, or END_OF_TIME. */
int64_t processes_awaited_since(const struct processes *processes);
void processes_answer_pending(const struct processes *processes, struct import *import,
                              struct reply *reply);

uint32_t process_lane(struct processes *processes, struct process *process,
                      struct gputop_lane lane);
/* Names a thread or stream, which need not have a lane yet. */
void process_set_title(struct processes *processes, struct process *process,
                       enum gputop_lane_kind kind, uint32_t number, const char *title);
void process_set_state(struct processes *processes, struct process *process,
                       enum gputop_process_state state);
void process_add_gap(struct processes *processes, struct process *process, struct gputop_gap gap);
/* These take an event with its op, and leave it to the caller to record it. `launched` says, for a
 * launch, on which stream (lane), what (op) and for whom (caller_thread); they fill in the rest. */
void process_open_call(struct process *process, const struct gputop_event *event,
                       const struct gputop_op *op, struct call *launched);
void process_close_call(struct process *process, const struct gputop_event *event,
                        const struct gputop_op *op, struct call *launched);
/* Returns the call behind some GPU work, or NULL. The work has start_ns 0 if it is untimed. */
const struct call *process_link_work(struct process *process, const struct gputop_event *event,
                                     const struct gputop_op *op);
/* After each batch of events: makes gaps of what was counted as missing. */
void process_account(struct processes *processes, struct process *process, int64_t now_ns);
