/* threads.h: what we keep for each thread of the job that calls CUDA, and how its events reach the
 * sender. A thread writes only its own state, so a call costs no lock. */
#pragma once

#include <stdatomic.h>
#include <stdbool.h>

#include "ipc/protocol.h"

#define MAX_CALL_DEPTH 4
#define HANDLE_CACHE_SIZE 256

/* A call in progress. The sender reads it while start_ns is nonzero and unchanged. */
struct open_call {
    _Atomic int64_t start_ns;
    _Atomic uint64_t value;
    _Atomic uint32_t op, stack, correlation;
    uint32_t callback_id;
    bool captured;
};

struct cached_handle {
    const void *handle, *context;
    uint32_t generation, id;
};

struct page;

struct thread {
    _Atomic uint32_t lane;
    unsigned depth;
    uint32_t epoch; /* in which its open calls began */
    struct open_call calls[MAX_CALL_DEPTH];
    atomic_bool unwinding;
    void *return_addresses[MAX_STACK_DEPTH];
    struct cached_handle handles[HANDLE_CACHE_SIZE];

    /* Private to threads.c. */
    struct thread *next;
    atomic_bool owned;
    struct page *writing;
    struct page *_Atomic reading;
    uint32_t read_count;
};

bool threads_init(void);
/* The calling thread's state, made at its first call. NULL without memory. */
struct thread *thread_current(void);
/* NULL if it has never called CUDA. */
struct thread *thread_current_if_known(void);
/* Publishes the innermost call, whose other fields are set. */
void thread_open_call(struct open_call *call, const struct gputop_event *event);
/* Queues the call as an event, or counts it as dropped. */
void thread_close_call(struct thread *thread, struct open_call *call, uint32_t op, int64_t end_ns);
void threads_count_dropped(void);
bool threads_any_unwinding(void);

/* For the sender alone. A call that has begun is among the open ones or in a later drain. */
size_t threads_read_open_calls(struct gputop_event *calls, size_t capacity);
/* Returns how many events were dropped since the last drain. */
uint64_t threads_drain(void (*consume)(const struct gputop_event *events, size_t count));
