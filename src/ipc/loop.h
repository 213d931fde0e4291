/* loop.h: socket operations that complete later, on io_uring or, where that is refused, on poll.
 * Not thread-safe. To cancel an operation, shut its socket down and wait for it to complete. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum operation_kind {
    OPERATION_RECEIVE,
    OPERATION_SEND,
    OPERATION_AWAIT_READABLE
};

/* Owned by the caller, who leaves it and its buffer alone while it is active. */
struct operation {
    enum operation_kind kind;
    int fd;
    void *buffer;
    size_t size;
    /* `result` is a count of bytes or -errno. May start operations, this one included. */
    void (*on_complete)(void *owner, int result);
    void *owner;
    bool active;
};

struct loop;

struct loop *loop_new(bool allow_io_uring);
/* Abandons active operations. */
void loop_free(struct loop *loop);
/* "io_uring" or "poll". */
const char *loop_backend(const struct loop *loop);
void loop_start(struct loop *loop, struct operation *operation);
/* Completes what is ready, waiting for something at most until a time on the monotonic clock. */
void loop_run_once(struct loop *loop, int64_t deadline_ns);
