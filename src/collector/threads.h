/* threads.h: what we keep for each thread of the job that calls CUDA or NVTX, and how its events
 * reach the sender. A thread writes only its own state, so a call costs no lock. */
#pragma once

#include <stdatomic.h>
#include <stdbool.h>

#include "collector/fingerprint.h"
#include "collector/unwinder.h"
#include "ipc/protocol.h"
#include "python/frames.h"

#define MAX_CALL_DEPTH 4
#define HANDLE_PAIRS 128
#define MAX_OPEN_DOMAINS 16

/* A call in progress. The sender reads it while start_ns is nonzero and unchanged. */
struct open_call {
    _Atomic int64_t start_ns;
    _Atomic uint64_t value;
    _Atomic uint32_t op, stack, correlation, callback_id;
    bool captured;
};

struct cached_handle {
    const void *handle, *context;
    uint32_t generation, id;
};

/* How many ranges of one NVTX domain are open. */
struct domain_depth {
    const char *name;
    uint32_t id, depth;
    uint64_t queued; /* a bit for each depth whose push was queued, and no pop yet */
};

/* The outermost range on a thread that is the capture range. */
struct open_capture {
    bool is_open;
    uint32_t domain, depth;
};

/* Room to put a stack together, which may be too large for the thread's own. */
struct stack_scratch {
    struct wire_stack stack;
    uint64_t rest[MAX_STACK_DEPTH * 4]; /* what follows it in its definition */
    struct python_frame python_frames[MAX_STACK_DEPTH];
    struct unwound_frame stepped[MAX_STACK_DEPTH];
};

struct caller_search;
struct page;
struct stack_cache;

struct thread {
    _Atomic uint32_t lane, tid;
    unsigned depth;
    _Atomic uint32_t epoch; /* in which its open calls began */
    struct open_call calls[MAX_CALL_DEPTH];
    atomic_bool unwinding;
    bool was_slow; /* in taking its last stack */
    atomic_bool is_autograd;
    struct caller_search *caller_search;
    struct stack_cache *stack_cache;
    uint32_t leaking_launches;
    uint32_t stacks_taken;          /* until its cache is opened */
    _Atomic uintptr_t python_state; /* as of its last call; it may have been freed since */
    struct frame_trail trail;
    struct cached_handle handles[HANDLE_PAIRS][2];

    uint32_t ranges_epoch;
    struct domain_depth domains[MAX_OPEN_DOMAINS]; /* the default is first */
    struct open_capture capture;
    struct thread *next;

    /* Private to threads.c. */
    atomic_bool owned;
    uint32_t shared_number;
    struct page *writing;
    struct page *_Atomic reading;
    uint32_t read_count;

    struct stack_scratch scratch; /* last, since little of it is ever touched */
};

/* `on_thread_end` is called on each thread that ends. */
bool threads_init(void (*on_thread_end)(struct thread *thread));
/* For the sender alone: see pool_trim. */
void threads_trim(void);
/* Forgets every thread and all that is queued. */
void threads_reset_in_child(void);
/* The calling thread's state, made at its first call. NULL without memory. */
struct thread *thread_current(void);
/* NULL if it has never called CUDA. */
struct thread *thread_current_if_known(void);
/* The start of a list, by `next`, that only grows. */
const struct thread *threads_first(void);
/* Publishes the innermost call, whose other fields are set. */
void thread_open_call(struct open_call *call, const struct gputop_event *event);
/* Queues the call as an event, or counts it as dropped. */
void thread_close_call(struct thread *thread, struct open_call *call, uint32_t op, int64_t end_ns);
/* False if it was counted as dropped. */
bool thread_queue_annotation(struct thread *thread, const struct wire_annotation *annotation,
                             const char *name, size_t length);
void threads_count_dropped(void);
bool threads_any_unwinding(void);

/* For the sender alone. A call that has begun is among the open ones or in a later drain. */
size_t threads_read_open_calls(uint32_t epoch, struct gputop_event *calls, size_t capacity);
bool threads_any_in_call(uint32_t epoch, bool (*counts)(uint32_t callback_id));
/* Returns how many events were dropped since the last drain. */
uint64_t threads_drain(void (*take_calls)(const struct gputop_event *events, size_t count),
                       void (*take_annotation)(const void *payload, size_t size));
