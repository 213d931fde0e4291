#include "collector/inspection.h"

#include <string.h>

#include "base/clock.h"
#include "base/thread.h"
#include "collector/activity.h"
#include "collector/counters.h"
#include "collector/link.h"
#include "collector/pc_sampling.h"
#include "collector/subscription.h"

/* Less than a profiler in the job, or its exit, waits for us. */
#define ENDING_PATIENCE_NS (2 * SECOND)

static struct wire_inspection order, order_to_come;
static _Atomic bool is_running, is_exiting;
static bool follows_modules, is_written_off;

static void *inspect(void *unused)
{
    static struct outcome outcome;
    outcome = (struct outcome){0};
    holding_claim_thread();
    (order.kind == INSPECT_STALLS ? pc_sampling_run : counters_run)(&order, &outcome);
    holding_close();
    outcome.flags.has_exited = is_exiting;
    answer_send(MESSAGE_INSPECTED, &outcome, sizeof outcome.flags + strlen(outcome.text));
    is_running = false;
    return unused;
}

/* This callback comes with every launch, and names modules that were loaded before we came. */
static void follow_modules(bool is_on)
{
    if (follows_modules != is_on)
        subscription_enable(is_on, CUPTI_CB_DOMAIN_RESOURCE, CUPTI_CBID_RESOURCE_MODULE_PROFILED);
    follows_modules = is_on;
}

static void refuse(bool is_lasting, const char *cause)
{
    struct outcome outcome = {0};
    outcome_fail(&outcome, is_lasting, "%s", cause);
    link_queue(MESSAGE_INSPECTED, &outcome, sizeof outcome.flags + strlen(outcome.text));
}

static void start(void)
{
    pthread_t thread;
    order = order_to_come;
    order.counters[MAX_COUNTER_TEXT - 1] = 0;
    follow_modules(order.kind == INSPECT_STALLS);
    holding_open();
    is_written_off = false;
    is_running = true;
    if (thread_start(&thread, "gputop-inspect", inspect, NULL)) {
        pthread_detach(thread);
        return;
    }
    is_running = false;
    holding_close();
    refuse(false, "the process may start no more threads.");
}

void inspection_follow(bool is_tracing)
{
    answers_pass_on();
    if (inspection_is_running() && holding_is_stuck()) {
        holding_abandon();
        is_written_off = true;
        refuse(true, "the GPU never fell idle, as with a kernel that runs for good. What was "
                     "switched on stays on.");
    }
    if (inspection_is_running())
        return;
    activity_trace_concurrently();
    follow_modules(false);
    if (!link_take_inspection(&order_to_come))
        return;
    if (is_running)
        refuse(true, "an earlier measurement in this process still waits for the GPU.");
    else if (is_tracing)
        start();
    else
        refuse(false, "the process was not being traced. Try again while it is.");
}

bool inspection_is_running(void)
{
    return is_running && !is_written_off;
}

void inspection_stop_sampling(void)
{
    if (is_running && order.kind == INSPECT_STALLS)
        holding_cancel();
}

void inspection_end(bool exits)
{
    is_exiting = exits;
    holding_cancel();
    for (int64_t deadline_ns = monotonic_ns() + ENDING_PATIENCE_NS;
         is_running && !holding_is_abandoned(); sleep_ns(MILLISECOND)) {
        answers_pass_on();
        link_exchange(monotonic_ns() + MILLISECOND, true);
        if (monotonic_ns() > deadline_ns)
            holding_abandon();
    }
    follow_modules(false);
}
