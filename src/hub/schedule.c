#include "hub/schedule.h"

struct schedule schedule_new(const struct tracing_plan *plan, int64_t start_ns)
{
    return (struct schedule){.plan = *plan,
                             .budget = budget_new(plan->budget, start_ns),
                             .start_ns = start_ns,
                             .now_ns = start_ns,
                             .began_ns = plan->capture_range ? 0 : start_ns + plan->delay_ns,
                             .lease_era = 1};
}

static enum tracing_mode planned_mode(const struct schedule *schedule)
{
    const struct tracing_plan *plan = &schedule->plan;
    if (plan->starts_dormant)
        return TRACING_DORMANT;
    if (schedule->now_ns - schedule->start_ns < plan->delay_ns)
        return TRACING_DELAYED;
    if (plan->duration_ns && schedule->began_ns &&
        schedule->now_ns - schedule->began_ns >= plan->duration_ns)
        return TRACING_OVER;
    return plan->capture_range ? TRACING_IN_RANGE : TRACING_ON;
}

enum tracing_mode schedule_mode(const struct schedule *schedule)
{
    enum tracing_mode mode = schedule->holders > 0 || schedule->choice == SWITCHED_ON ? TRACING_ON
                             : schedule->choice == SWITCHED_OFF                       ? TRACING_OFF
                                                                : planned_mode(schedule);
    return mode <= TRACING_IN_RANGE && schedule->budget.is_resting ? TRACING_RESTING : mode;
}

bool schedule_advance(struct schedule *schedule, int64_t now_ns, bool has_been_in_range,
                      int64_t cost_ns)
{
    schedule->now_ns = now_ns;
    if (schedule->began_ns == 0 && has_been_in_range)
        schedule->began_ns = now_ns;
    return schedule->plan.budget > 0 && budget_advance(&schedule->budget, now_ns, cost_ns);
}

static void hold(struct schedule *schedule, unsigned *lease)
{
    schedule->holders += *lease != schedule->lease_era;
    *lease = schedule->lease_era;
}

/* Switching back undoes a switch, so that the plan holds again. */
void schedule_wish(struct schedule *schedule, enum wish wish, unsigned *lease)
{
    enum tracing_mode planned = planned_mode(schedule);
    switch (wish) {
    case WISH_TRACING_OFF:
        schedule->holders = 0;
        schedule->lease_era++;
        schedule->choice = planned == TRACING_ON ? SWITCHED_OFF : AS_PLANNED;
        break;
    case WISH_TRACING_ON:
        if (planned == TRACING_DORMANT)
            hold(schedule, lease);
        else
            schedule->choice = planned == TRACING_ON ? AS_PLANNED : SWITCHED_ON;
        break;
    case WISH_STACKS_OFF:
    case WISH_STACKS_ON:
        schedule->lacks_stacks = wish == WISH_STACKS_OFF;
        break;
    case WISH_WATCH:
    case WISH_SNAPSHOT:
        if (wish == WISH_SNAPSHOT || planned == TRACING_DORMANT)
            hold(schedule, lease);
        break;
    case WISH_LET_GO:
        schedule_release(schedule, *lease);
        *lease = 0;
        break;
    }
}

void schedule_release(struct schedule *schedule, unsigned lease)
{
    schedule->holders -= lease == schedule->lease_era;
}

uint32_t schedule_order(const struct schedule *schedule)
{
    enum tracing_mode mode = schedule_mode(schedule);
    return (mode <= TRACING_IN_RANGE ? ORDER_TRACE : 0) |
           (mode == TRACING_IN_RANGE ? ORDER_IN_RANGE : 0) |
           (mode == TRACING_RESTING ? ORDER_RESTING : 0) |
           (schedule->lacks_stacks ? ORDER_WITHOUT_STACKS : 0) |
           (schedule->plan.budget > 0 ? ORDER_REPORT_COST : 0);
}
