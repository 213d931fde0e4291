#include "collector/sender.h"

#include <errno.h>
#include <semaphore.h>
#include <string.h>

#include "base/clock.h"
#include "base/thread.h"
#include "collector/activity.h"
#include "collector/annotations.h"
#include "collector/callbacks.h"
#include "collector/copies.h"
#include "collector/gate.h"
#include "collector/hub_starter.h"
#include "collector/inspection.h"
#include "collector/link.h"
#include "collector/threads.h"
#include "collector/tracing.h"
#include "collector/turns.h"

#define TICK_NS (20 * MILLISECOND)
/* A flush holds up the calls that the job makes meanwhile, so a busy one gets fewer. */
#define BUSY_FLUSH_NS (50 * MILLISECOND)
#define BUSY_EVENTS_A_TICK 200
#define TRIM_NS (2 * SECOND)
#define STALLED_HUB_NS SECOND
#define EXIT_PATIENCE_NS (5 * SECOND)
#define FIRST_ORDER_PATIENCE_NS (500 * MILLISECOND)
/* More than was measured on any job, CUPTI's share included: see docs/tracing.md. */
#define COST_OF_CALL_NS (8 * MICROSECOND)
#define COST_OF_RECORD_NS (2 * MICROSECOND)
/* A hub that was found may end before it is reached. */
#define HUB_ATTEMPTS 3
#define MAX_OPEN_CALLS 1024
#define MAX_OWED_ENDS 1024

static sem_t finish_asked, finished;

/* CUPTI numbers calls from 1 again after each subscription; the hub sees one rising series. */
static uint32_t correlation_base, newest_correlation;

static struct {
    unsigned generation;
    uint32_t state;
    size_t open_calls;
    unsigned range_generation;
} told;

/* Pops and ends that found no room. Without them, their ranges would hold all later GPU work. */
static struct {
    struct wire_annotation at[MAX_OWED_ENDS];
    size_t count;
} owed;
static struct wire_annotation cut_off = {.kind = ANNOTATION_CUT_OFF}; /* owed, if it has a time */

static uint64_t events_since_tick;
static struct gputop_gap loss = {.reason = GPUTOP_GAP_DROPPED};
static struct untraced untraced;
static int64_t unreported_cost_ns;

static void queue_events(const struct gputop_event *events, size_t count)
{
    define_new_devices();
    events_since_tick += count;
    for (size_t i = 0; i < count; i++) {
        struct gputop_event event = events[i];
        newest_correlation = event.correlation += correlation_base;
        link_queue_events(&event, 1);
    }
}

/* A pop also ends the ranges inside its own, so one is enough for each thread and domain. */
static void owe_end(const struct wire_annotation *end)
{
    for (size_t i = 0; end->kind == ANNOTATION_POP && i < owed.count; i++) {
        struct wire_annotation *known = &owed.at[i];
        if (known->kind == end->kind && known->thread == end->thread &&
            known->domain == end->domain) {
            *known = end->number < known->number ? *end : *known;
            loss.events++;
            return;
        }
    }
    if (owed.count < MAX_OWED_ENDS) {
        owed.at[owed.count++] = *end;
    } else {
        cut_off.time_ns = MAX(cut_off.time_ns, end->time_ns);
        loss.events++;
    }
}

/* Returns whether none is left. */
static bool queue_owed_ends(void)
{
    size_t done = 0;
    while (done < owed.count && link_queue(MESSAGE_ANNOTATION, &owed.at[done], sizeof *owed.at))
        done++;
    owed.count -= done;
    if (done > 0)
        memmove(owed.at, owed.at + done, owed.count * sizeof *owed.at);
    return owed.count == 0;
}

static void queue_annotation(const void *payload, size_t size)
{
    if (queue_owed_ends() && link_queue(MESSAGE_ANNOTATION, payload, size))
        return;
    struct wire_annotation annotation;
    memcpy(&annotation, payload, sizeof annotation);
    if (annotation_ends_range(&annotation))
        owe_end(&annotation);
    else
        loss.events++;
}

static void queue_open_calls(void)
{
    static struct gputop_event calls[MAX_OPEN_CALLS];
    bool tracing = tracing_state() == GPUTOP_PROCESS_TRACING;
    size_t count = tracing ? callbacks_read_open_calls(calls, MAX_OPEN_CALLS) : 0;
    for (size_t i = 0; i < count; i++)
        calls[i].correlation += correlation_base;
    define_new_devices();
    if ((count || told.open_calls) && link_queue(MESSAGE_OPEN_CALLS, calls, count * sizeof *calls))
        told.open_calls = count;
}

/* A gap that cannot be queued stays open, and grows. */
static void queue_loss(void)
{
    int64_t now = monotonic_ns();
    loss.to_ns = now;
    if (loss.events == 0 || link_queue(MESSAGE_GAP, &loss, sizeof loss)) {
        loss.from_ns = now;
        loss.events = 0;
    }
}

static void queue_untraced(void)
{
    size_t done = 0;
    gate_take_gaps(&untraced);
    while (done < untraced.count &&
           link_queue(MESSAGE_GAP, &untraced.at[done], sizeof *untraced.at))
        done++;
    untraced.count -= done;
    memmove(untraced.at, untraced.at + done, untraced.count * sizeof *untraced.at);
    if (gate_has_been_in_range() && told.range_generation != link_generation() &&
        link_queue(MESSAGE_IN_RANGE, "", 0))
        told.range_generation = link_generation();
}

static void queue_cost(uint64_t records)
{
    unreported_cost_ns += (int64_t)gate_take_calls() * COST_OF_CALL_NS +
                          (int64_t)records * COST_OF_RECORD_NS + callbacks_take_slow_ns() +
                          tracing_take_switching_ns();
    bool is_asked = link_order().flags & ORDER_REPORT_COST;
    if (!is_asked || (unreported_cost_ns > 0 &&
                      link_queue(MESSAGE_COST, &unreported_cost_ns, sizeof unreported_cost_ns)))
        unreported_cost_ns = 0;
}

static void queue_state(uint32_t state)
{
    if ((told.generation != link_generation() || told.state != state) &&
        link_queue(MESSAGE_STATE, &state, sizeof state)) {
        told.generation = link_generation();
        told.state = state;
    }
}

/* The order makes sure that the hub hears of GPU work after its call, and the gaps around that. */
static void gather(void)
{
    struct activity_buffer *buffers = buffers_take_completed();
    queue_untraced();
    queue_owed_ends();
    queue_open_calls();
    /* Not added in one statement, since draining changes the loss too. */
    uint64_t dropped = threads_drain(queue_events, queue_annotation);
    loss.events += dropped;
    uint64_t events_before = events_since_tick;
    loss.events += activity_read(buffers, queue_events);
    queue_cost(events_since_tick - events_before);
    loss.events += link_take_dropped();
    queue_loss();
}

/* They stop only without a hub, which will not see the end of the ranges that are open then. */
static void switch_annotations(bool on)
{
    if (!on && cut_off.time_ns == 0)
        cut_off.time_ns = monotonic_ns();
    if (on && cut_off.time_ns != 0 && link_queue(MESSAGE_ANNOTATION, &cut_off, sizeof cut_off))
        cut_off.time_ns = 0;
    annotations_set(on ? ANNOTATING_ON : ANNOTATING_OFF);
}

static void follow_hub(void)
{
    switch_annotations(link_is_up());
    copies_look();
    if (link_is_up() ? tracing_follow(link_order()) : tracing_abandon(false)) {
        gather();
        /* Clear of the ids of calls that were in flight or untraced. */
        correlation_base = newest_correlation + (1U << 20);
    }
    tracing_end_turn_if_idle();
}

static void flush_if_due(void)
{
    static int64_t flushed_ns;
    int64_t now_ns = monotonic_ns();
    if (events_since_tick < BUSY_EVENTS_A_TICK || now_ns - flushed_ns >= BUSY_FLUSH_NS) {
        tracing_flush(false);
        flushed_ns = now_ns;
    }
    events_since_tick = 0;
}

/* Or the job would keep, for good, the memory of its worst backlog. */
static void trim_if_due(void)
{
    static int64_t trimmed_ns;
    if (monotonic_ns() - trimmed_ns < TRIM_NS)
        return;
    trimmed_ns = monotonic_ns();
    threads_trim();
    buffers_trim();
    link_trim();
}

/* Before glibc 2.30 it is absent, and a wait has to follow the wall clock, steps and all. */
#if !__GLIBC_PREREQ(2, 30)
int sem_clockwait(sem_t *semaphore, clockid_t clock, const struct timespec *deadline);
#endif
#pragma weak sem_clockwait

static bool wait_for(sem_t *semaphore, int64_t duration_ns)
{
    clockid_t clock = sem_clockwait ? CLOCK_MONOTONIC : CLOCK_REALTIME;
    struct timespec deadline = timespec_from_ns(clock_read_ns(clock) + duration_ns);
    while ((sem_clockwait ? sem_clockwait(semaphore, clock, &deadline)
                          : sem_timedwait(semaphore, &deadline)) != 0)
        if (errno != EINTR)
            return false;
    return true;
}

static void send_everything(void)
{
    while (link_has_unsent() && link_exchange(monotonic_ns() + STALLED_HUB_NS, true))
        continue;
}

static void say_goodbye(void)
{
    link_exchange(0, false); /* notices a broken connection while the events are still ours */
    if (!link_connect())
        return;
    tracing_flush(true);
    gather();
    send_everything();
    if (link_has_unsent())
        return;
    queue_untraced();
    queue_loss();
    queue_state(GPUTOP_PROCESS_ENDED);
    send_everything();
}

static bool reach_or_start_hub(void)
{
    for (int attempt = 0; !link_connect() && attempt < HUB_ATTEMPTS && hub_starter_run();)
        attempt++;
    return link_is_up();
}

static void *run(void *unused)
{
    (void)unused;
    for (int64_t next_tick = 0; !wait_for(&finish_asked, link_is_up() ? 0 : RECONNECT_NS);) {
        if (!link_connect() && hub_starter_take_request())
            reach_or_start_hub();
        follow_hub();
        inspection_follow(tracing_state() == GPUTOP_PROCESS_TRACING);
        flush_if_due();
        gather();
        queue_state(tracing_state());
        trim_if_due();
        next_tick = MAX(next_tick + TICK_NS, monotonic_ns() + TICK_NS / 4);
        link_exchange(next_tick, false);
        /* A connection that the job closed can be had again at once, with tracing unbroken. */
        if (!link_is_up() && !link_connect())
            follow_hub();
    }
    /* Exit handlers that run after ours must not wait for this thread. */
    gate_expect_range(false);
    inspection_end(true);
    say_goodbye();
    turns_give_back();
    sem_post(&finished);
    return NULL;
}

bool sender_start(void)
{
    sem_init(&finish_asked, 0, 0);
    sem_init(&finished, 0, 0);
    loss.from_ns = monotonic_ns();
    tracing_prepare();
    if (reach_or_start_hub() && !(link_order().flags & ORDER_TRACE))
        link_await_order(monotonic_ns() + FIRST_ORDER_PATIENCE_NS);
    follow_hub();
    gate_begin_gaps();
    /* Even a process that dies at once is known to have started CUDA. */
    queue_state(tracing_state());
    link_exchange(0, true);
    pthread_t thread;
    if (!thread_start(&thread, SENDER_THREAD_NAME, run, NULL)) {
        tracing_abandon(true);
        tracing_end_turn_if_idle();
        return false;
    }
    pthread_detach(thread);
    return true;
}

void sender_finish(void)
{
    sem_post(&finish_asked);
    wait_for(&finished, EXIT_PATIENCE_NS);
}
