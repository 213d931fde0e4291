/* witness.h: deciding which of gputop's signals the job has missed.
 *
 * The keeper shares the job's process group and its command line. So a signal that reaches both
 * gputop and the keeper was sent to the group, to every process or by the job's name, and the job
 * has it already. One that reaches gputop alone has to be passed on. */
#pragma once

#include <signal.h>
#include <stdbool.h>
#include <stdint.h>

/* A zeroed witness has seen nothing. Times are on the monotonic clock. */
struct witness {
    int64_t seen_ns[NSIG];
    int64_t due_ns[NSIG];
};

/* A signal stays fresh until gputop has caught up with it, however late gputop gets to run.
 * Returns whether gputop has yet to be asked. */
bool witness_saw(struct witness *witness, int signal);
void witness_caught_up(struct witness *witness, int signal, int64_t now_ns);
void witness_heard_of(struct witness *witness, int signal, int64_t now_ns);
/* A signal to pass on now, or 0. */
int witness_take_due(struct witness *witness, int64_t now_ns);
/* END_OF_TIME if none is waiting. */
int64_t witness_next_due(const struct witness *witness);
