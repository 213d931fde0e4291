/* Every test runs on both backends. */
#include <errno.h>
#include <sys/socket.h>
#include <unistd.h>

#include "check.h"
#include "ipc/loop.h"

static bool wants_io_uring;

struct end {
    struct operation operation;
    struct loop *loop;
    bool repeats; /* until its buffer is used up */
    int result, completions;
};

static void on_complete(void *owner, int result)
{
    struct end *end = owner;
    end->result = result;
    end->completions++;
    if (end->repeats && result > 0 && (end->operation.size -= (size_t)result) > 0) {
        end->operation.buffer = (char *)end->operation.buffer + result;
        loop_start(end->loop, &end->operation);
    }
}

static void start(struct loop *loop, struct end *end, enum operation_kind kind, int fd,
                  void *buffer, size_t size)
{
    end->loop = loop;
    end->operation = (struct operation){kind, fd, buffer, size, on_complete, end, false};
    loop_start(loop, &end->operation);
}

/* The deadline only turns a hang into a failure. */
static void await(struct end *end)
{
    int64_t deadline_ns = monotonic_ns() + 60 * SECOND;
    while (end->operation.active && monotonic_ns() < deadline_ns)
        loop_run_once(end->loop, deadline_ns);
    assert_false(end->operation.active);
}

static struct loop *open_loop(int pair[2])
{
    struct loop *loop = loop_new(wants_io_uring);
    if (wants_io_uring && strcmp(loop_backend(loop), "io_uring") != 0) {
        loop_free(loop);
        loop = NULL;
        skip(); /* this system refuses io_uring */
    }
    assert_string_equal(loop_backend(loop), wants_io_uring ? "io_uring" : "poll");
    assert_int_equal(socketpair(AF_UNIX, SOCK_STREAM, 0, pair), 0);
    return loop;
}

static void close_loop(struct loop *loop, const int pair[2])
{
    loop_free(loop);
    close(pair[0]);
    close(pair[1]);
}

TEST(more_than_a_socket_holds_arrives_in_order)
{
    static uint8_t sent[2 * MIB], received[sizeof sent];
    for (size_t i = 0; i < sizeof sent; i++)
        sent[i] = (uint8_t)random_bits();
    memset(received, 0, sizeof received);
    int pair[2];
    struct loop *loop = open_loop(pair);
    struct end sender = {.repeats = true}, receiver = {.repeats = true};
    start(loop, &sender, OPERATION_SEND, pair[0], sent, sizeof sent);
    start(loop, &receiver, OPERATION_RECEIVE, pair[1], received, sizeof received);
    await(&receiver);
    await(&sender);
    assert_int_equal(memcmp(sent, received, sizeof sent), 0);
    close_loop(loop, pair);
}

TEST(a_shutdown_cancels_a_receive_and_fails_a_send)
{
    int pair[2];
    char byte = 0;
    struct loop *loop = open_loop(pair);
    struct end end = {0};
    start(loop, &end, OPERATION_RECEIVE, pair[0], &byte, 1);
    loop_run_once(loop, 0);
    assert_int_equal(end.completions, 0);
    shutdown(pair[0], SHUT_RDWR);
    await(&end);
    assert_int_equal(end.result, 0);
    start(loop, &end, OPERATION_SEND, pair[1], &byte, 1);
    await(&end);
    assert_int_equal(end.result, -EPIPE);
    close_loop(loop, pair);
}

TEST(more_operations_than_the_ring_holds_each_complete_once)
{
    int pair[2];
    struct loop *loop = open_loop(pair);
    struct end ends[600] = {0};
    for (size_t i = 0; i < COUNT_OF(ends); i++)
        start(loop, &ends[i], OPERATION_AWAIT_READABLE, pair[0], NULL, 0);
    loop_run_once(loop, 0);
    assert_int_equal(ends[0].completions, 0);
    assert_int_equal(write(pair[1], "x", 1), 1);
    for (size_t i = 0; i < COUNT_OF(ends); i++) {
        await(&ends[i]);
        assert_true(ends[i].completions == 1 && ends[i].result >= 0);
    }
    close_loop(loop, pair);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        CASE(more_than_a_socket_holds_arrives_in_order),
        CASE(a_shutdown_cancels_a_receive_and_fails_a_send),
        CASE(more_operations_than_the_ring_holds_each_complete_once),
    };
    int failures = cmocka_run_group_tests_name("poll", tests, NULL, NULL);
    wants_io_uring = true;
    return failures + cmocka_run_group_tests_name("io_uring", tests, NULL, NULL);
}
