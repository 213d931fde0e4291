/* schedule.h: whether the job is to be traced now, by its options and its readers' wishes. */
#pragma once

#include "hub/budget.h"
#include "ipc/protocol.h"
#include "trace/query.h"

/* Zeroed, it traces all the time. */
struct tracing_plan {
    bool starts_dormant;
    int64_t delay_ns, duration_ns;
    const char *capture_range;
    double budget; /* a share of the job's time */
};

/* Times are on the monotonic clock. */
struct schedule {
    struct tracing_plan plan;
    struct budget budget;
    int64_t start_ns, now_ns;
    int64_t began_ns; /* when the plan's duration began, or 0 */
    enum {
        AS_PLANNED,
        SWITCHED_ON,
        SWITCHED_OFF
    } choice;
    bool lacks_stacks;
    unsigned holders, lease_era; /* of the wishes that last while a reader is connected */
};

struct schedule schedule_new(const struct tracing_plan *plan, int64_t start_ns);
/* Returns whether a burst has just ended. */
bool schedule_advance(struct schedule *schedule, int64_t now_ns, bool has_been_in_range,
                      int64_t cost_ns);
/* `lease` is the reader's own, and starts as 0. */
void schedule_wish(struct schedule *schedule, enum wish wish, unsigned *lease);
void schedule_release(struct schedule *schedule, unsigned lease);

enum tracing_mode schedule_mode(const struct schedule *schedule);
/* Of enum order_flag. */
uint32_t schedule_order(const struct schedule *schedule);
