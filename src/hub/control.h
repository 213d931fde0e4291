/* control.h: carries the schedule out in the hub: what it is told of the job, and what rests with
 * tracing. The server passes its orders on to the collectors. */
#pragma once

#include "hub/samples.h"
#include "hub/schedule.h"
#include "hub/step_watch.h"

struct control {
    struct schedule schedule;
    struct intake_targets *targets;
    struct step_watch *steps;
    struct samples *samples; /* optional */
    bool is_idle;            /* nothing is traced, and no burst is awaited */
};

/* Says among the run's facts what the plan leaves out. */
void control_describe_plan(const struct tracing_plan *plan, struct trace *trace);
void control_tick(struct control *control, int64_t now_ns);
/* Once the job has ended: says so if it never came to its capture range. */
void control_finish(const struct control *control);
/* Fills in what the status says of tracing. */
void control_describe(const struct control *control, struct status *status);
