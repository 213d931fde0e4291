#include "ipc/loop.h"

#include <errno.h>
#include <liburing.h>
#include <poll.h>
#include <sys/socket.h>

#include "base/clock.h"
#include "base/memory.h"
#include "base/numbers.h"

#define RING_ENTRIES 256

struct loop {
    bool has_ring;
    struct io_uring ring;
    VECTOR(struct operation *) waiting; /* for poll, or for room in the ring */
    VECTOR(struct pollfd) polled;
};

struct loop *loop_new(bool allow_io_uring)
{
    /* Without these (before Linux 5.11) each receive takes a thread and timeouts take entries. */
    const unsigned needed = IORING_FEAT_FAST_POLL | IORING_FEAT_EXT_ARG | IORING_FEAT_NODROP;
    struct loop *loop = xcalloc(1, sizeof *loop);
    struct io_uring_params params = {0};
    if (allow_io_uring && io_uring_queue_init_params(RING_ENTRIES, &loop->ring, &params) == 0) {
        loop->has_ring = (params.features & needed) == needed;
        if (!loop->has_ring)
            io_uring_queue_exit(&loop->ring);
    }
    return loop;
}

void loop_free(struct loop *loop)
{
    if (loop->has_ring)
        io_uring_queue_exit(&loop->ring);
    vector_free(&loop->waiting);
    vector_free(&loop->polled);
    free(loop);
}

const char *loop_backend(const struct loop *loop)
{
    return loop->has_ring ? "io_uring" : "poll";
}

void loop_start(struct loop *loop, struct operation *operation)
{
    operation->active = true;
    vector_push(&loop->waiting, operation);
}

static void complete(struct loop *loop, struct operation *operation, int result)
{
    if (result == -EAGAIN || result == -EINTR) {
        loop_start(loop, operation);
        return;
    }
    operation->active = false;
    operation->on_complete(operation->owner, result);
}

static void drop_waiting(struct loop *loop, size_t count)
{
    loop->waiting.count -= count;
    for (size_t i = 0; i < loop->waiting.count; i++)
        loop->waiting.at[i] = loop->waiting.at[i + count];
}

static void fill_ring(struct loop *loop)
{
    size_t taken = 0;
    for (struct io_uring_sqe *entry;
         taken < loop->waiting.count && (entry = io_uring_get_sqe(&loop->ring)); taken++) {
        struct operation *op = loop->waiting.at[taken];
        if (op->kind == OPERATION_RECEIVE)
            io_uring_prep_recv(entry, op->fd, op->buffer, op->size, 0);
        else if (op->kind == OPERATION_SEND)
            io_uring_prep_send(entry, op->fd, op->buffer, op->size, MSG_NOSIGNAL);
        else
            io_uring_prep_poll_add(entry, op->fd, POLLIN);
        io_uring_sqe_set_data(entry, op);
    }
    drop_waiting(loop, taken);
}

static void run_ring(struct loop *loop, int64_t deadline_ns)
{
    fill_ring(loop);
    int64_t wait_ns = loop->waiting.count ? 0 : MAX(deadline_ns - monotonic_ns(), 0);
    struct __kernel_timespec timeout = {.tv_sec = wait_ns / SECOND, .tv_nsec = wait_ns % SECOND};
    struct io_uring_cqe *done;
    io_uring_submit_and_wait_timeout(&loop->ring, &done, 1, &timeout, NULL);
    while (io_uring_peek_cqe(&loop->ring, &done) == 0) {
        struct operation *operation = io_uring_cqe_get_data(done);
        int result = done->res;
        io_uring_cqe_seen(&loop->ring, done);
        complete(loop, operation, result);
    }
}

static int perform(const struct operation *op)
{
    ssize_t result = 0;
    if (op->kind == OPERATION_RECEIVE)
        result = recv(op->fd, op->buffer, op->size, MSG_DONTWAIT);
    else if (op->kind == OPERATION_SEND)
        result = send(op->fd, op->buffer, op->size, MSG_DONTWAIT | MSG_NOSIGNAL);
    return result < 0 ? -errno : (int)result;
}

static void run_poll(struct loop *loop, int64_t deadline_ns)
{
    size_t count = loop->waiting.count;
    vector_reserve(&loop->polled, count);
    for (size_t i = 0; i < count; i++) {
        const struct operation *op = loop->waiting.at[i];
        loop->polled.at[i] =
            (struct pollfd){.fd = op->fd, .events = op->kind == OPERATION_SEND ? POLLOUT : POLLIN};
    }
    if (poll(loop->polled.at, count, poll_timeout_until(deadline_ns)) <= 0)
        return;
    for (size_t i = 0; i < count; i++) {
        struct operation *op = loop->waiting.at[i];
        complete(loop, op, loop->polled.at[i].revents ? perform(op) : -EAGAIN);
    }
    drop_waiting(loop, count);
}

void loop_run_once(struct loop *loop, int64_t deadline_ns)
{
    if (loop->has_ring)
        run_ring(loop, deadline_ns);
    else
        run_poll(loop, deadline_ns);
}
