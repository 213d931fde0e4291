#ifndef GPUTOP_JOBS_KNOWN_WORK_H
#define GPUTOP_JOBS_KNOWN_WORK_H

/* Runs and tallies some of every kind of GPU work, in the current context, and waits for it. */
void run_known_work(unsigned graph_replays);

#endif
