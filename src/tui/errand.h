/* errand.h: one piece of work at a time on another thread, so that keys never wait for a source. */
#pragma once

#include <pthread.h>
#include <stdatomic.h>
#include <stdbool.h>

/* Zeroed, but for `wake`, is idle. */
struct errand {
    int wake; /* an eventfd, written to when the work is done */
    bool running;
    atomic_bool done;
    bool has_thread;
    pthread_t thread;
    void (*work)(void *argument);
    void *argument;
};

void errand_start(struct errand *errand, void (*work)(void *argument), void *argument);
/* True once for each piece of work: when it is done or, with `wait`, after waiting for that. */
bool errand_collect(struct errand *errand, bool wait);
