#include "collector/tracing.h"

#include "base/clock.h"
#include "collector/activity.h"
#include "collector/callbacks.h"
#include "collector/capture_range.h"
#include "collector/chosen.h"
#include "collector/copies.h"
#include "collector/dictionary.h"
#include "collector/gate.h"
#include "collector/guests.h"
#include "collector/inspection.h"
#include "collector/leak_notice.h"
#include "collector/lull.h"
#include "collector/second_copy.h"
#include "collector/stacks.h"
#include "collector/turns.h"

/* CUPTI stays on for so long after a capture range, since the next may be near. */
#define LINGERING_NS SECOND
/* After these, work that is still running counts as untimed. A guest is kept waiting meanwhile. */
#define DRAINING_PATIENCE_NS (10 * SECOND)
#define YIELDING_PATIENCE_NS (500 * MILLISECOND)

static bool opened, subscribed, is_tracing, is_kept_out;
static enum gputop_gap_cause lasting_cause; /* of never using CUPTI again */
static int64_t switching_ns;

/* While it is tracing, with the gate closed. */
static struct {
    int64_t since_ns; /* or 0 */
    bool has_marked;
} draining;

static enum gputop_gap_cause cause(void)
{
    return lasting_cause                 ? lasting_cause
           : callbacks_saw_fatal_error() ? GPUTOP_CAUSE_FAILURE
           : is_kept_out                 ? GPUTOP_CAUSE_PROFILER
                                         : GPUTOP_CAUSE_CHOICE;
}

enum gputop_process_state tracing_state(void)
{
    return is_tracing                         ? GPUTOP_PROCESS_TRACING
           : cause() == GPUTOP_CAUSE_PROFILER ? GPUTOP_PROCESS_YIELDED
                                              : GPUTOP_PROCESS_DORMANT;
}

void tracing_prepare(void)
{
    if (!libraries_load())
        lasting_cause = GPUTOP_CAUSE_FAILURE;
}

static void give_up(CUptiResult result)
{
    bool is_taken = result == CUPTI_ERROR_MULTIPLE_SUBSCRIBERS_NOT_SUPPORTED;
    lasting_cause = is_taken ? GPUTOP_CAUSE_PROFILER : GPUTOP_CAUSE_FAILURE;
    if (is_taken)
        dictionary_printf(MESSAGE_NOTICE, "Not traced: another profiler or debugger has CUPTI. "
                                          "Run the job without it to see its kernels here.");
    else
        dictionary_printf(MESSAGE_NOTICE,
                          "Not traced: CUPTI refused (%s). Use a CUPTI that is no newer than the "
                          "driver and supports this GPU; GPUTOP_CUPTI names one.",
                          cupti_describe(result));
}

static bool take_turn(void)
{
    is_kept_out = !(turns_is_ours() || turns_take()) || guests_are_at_work();
    if (!is_kept_out && !opened) {
        opened = true;
        copies_enter_loader();
        if (libraries_open())
            stacks_init();
        else
            lasting_cause = GPUTOP_CAUSE_FAILURE;
        copies_leave_loader();
    }
    if (!is_kept_out && !lasting_cause && guests_lasting_cause()) {
        lasting_cause = GPUTOP_CAUSE_PROFILER;
        dictionary_printf(MESSAGE_NOTICE, "Not traced since the job brought its own profiler: %s.",
                          guests_lasting_cause());
    }
    return cause() == GPUTOP_CAUSE_CHOICE;
}

static bool subscribe(void)
{
    if (!subscribed && !lasting_cause && take_turn()) {
        gate_forget_calls();
        chosen_forget_launches();
        CUptiResult result = callbacks_subscribe();
        if ((subscribed = result == CUPTI_SUCCESS)) {
            second_copy_note_start();
            copies_look(); /* the job may call a second copy before our next tick */
        } else {
            give_up(result);
        }
    }
    return subscribed;
}

static void unsubscribe(void)
{
    if (subscribed)
        callbacks_unsubscribe();
    subscribed = false;
}

/* With the gate closed. Returns false, having done nothing, if it may wait for a lull and has none.
 * A call that outlasts one that was insisted on ends unseen, so no later lull can be trusted. */
static bool end_records(bool must)
{
    if (cupti_can_stop_kernels() && !lull_begin(must, callbacks_may_be_queueing_work)) {
        if (!must)
            return false;
        cupti_never_stop_kernels();
        dictionary_printf(MESSAGE_NOTICE,
                          "CUPTI records for the rest of this process, traced or not: it had to be "
                          "let go of while a thread was held up in a CUDA call.");
    }
    int64_t began_ns = monotonic_ns();
    activity_disable();
    lull_end();
    activity_take_back_buffers();
    switching_ns += monotonic_ns() - began_ns;
    return true;
}

static void start(bool follows_guest)
{
    int64_t began_ns = monotonic_ns();
    if (!subscribe())
        return;
    /* It is open for ranges while a guest has CUPTI, but no call may pass before records do. */
    if (follows_guest)
        gate_set(GATE_CLOSED);
    CUptiResult result = callbacks_follow_calls(true);
    if (result == CUPTI_SUCCESS && (result = activity_enable()) != CUPTI_SUCCESS)
        end_records(true);
    if (!(is_tracing = result == CUPTI_SUCCESS)) {
        unsubscribe();
        give_up(result);
    }
    switching_ns += monotonic_ns() - began_ns;
}

/* Returns whether it has. */
static bool stop(bool must)
{
    if (!end_records(must))
        return false;
    int64_t began_ns = monotonic_ns();
    if (capture_range_is_profilers())
        callbacks_follow_calls(false);
    else
        unsubscribe();
    is_tracing = false;
    draining.since_ns = 0;
    switching_ns += monotonic_ns() - began_ns;
    return true;
}

/* A traced call that is in progress may yet get a record, and one that has returned has it. */
static bool has_drained(int64_t now_ns, int64_t patience_ns)
{
    struct gputop_event open_call;
    if (draining.since_ns == 0) {
        draining.since_ns = now_ns;
        draining.has_marked = false;
    } else if (!draining.has_marked && callbacks_read_open_calls(&open_call, 1) == 0) {
        buffers_mark();
        draining.has_marked = true;
    }
    return (draining.has_marked && buffers_marked_are_back()) ||
           now_ns - draining.since_ns > patience_ns;
}

/* Returns whether it has just stopped. */
static bool yield(uint32_t order_flags, int64_t now_ns)
{
    bool was_tracing = is_tracing;
    is_kept_out = true;
    inspection_end(false);
    gate_expect_range(false);
    gate_set_cause(cause());
    gate_close(0);
    if (is_tracing && !has_drained(now_ns, YIELDING_PATIENCE_NS))
        return false;
    if (is_tracing)
        stop(true);
    unsubscribe();
    if (capture_range_is_profilers()) {
        capture_range_set_profiling(false);
        dictionary_printf(MESSAGE_NOTICE,
                          "cudaProfilerStart is not seen while the job's own profiler "
                          "has CUPTI, and a capture range that was open ends.");
    }
    /* For the ranges that the guest's caller opens next. */
    if (order_flags & ORDER_TRACE)
        gate_set(order_flags & ORDER_IN_RANGE ? GATE_IN_RANGE : GATE_OPEN);
    return was_tracing;
}

static void warn_of_what_never_rests(void)
{
    leak_note_rest();
    if (!cupti_can_stop_kernels())
        dictionary_printf(MESSAGE_NOTICE,
                          "The budget may not hold: CUPTI cannot stop recording kernels here. "
                          "13.0 never can before its first update.");
}

bool tracing_follow(struct wire_order order)
{
    int64_t now_ns = monotonic_ns();
    bool is_ordered = order.flags & ORDER_TRACE, in_range = order.flags & ORDER_IN_RANGE;
    if (subscribed && (turns_is_asked_for() || guests_lasting_cause()))
        return yield(order.flags, now_ns);
    gate_count_calls(order.flags & ORDER_REPORT_COST);
    stacks_switch(!(order.flags & ORDER_WITHOUT_STACKS));
    gate_expect_range(is_ordered && in_range);
    bool is_wanted = is_ordered && !(in_range && gate_close_if_unused_since(now_ns - LINGERING_NS));
    bool was_kept_out = is_kept_out;
    is_kept_out = false;
    if (capture_range_is_profilers())
        subscribe();
    if (is_wanted && !is_tracing)
        start(was_kept_out);
    /* The gate still follows the order, since NVTX ranges need no CUPTI. */
    if (is_wanted)
        gate_set(in_range ? GATE_IN_RANGE : GATE_OPEN);
    gate_set_cause(is_ordered ? cause() : GPUTOP_CAUSE_CHOICE);
    bool is_closed = !is_wanted && (is_ordered || gate_close(is_tracing ? order.step_launches : 0));
    /* A burst is shorter than any useful sampling, which was asked for as much as the budget. */
    if (is_closed && !(order.flags & ORDER_RESTING))
        inspection_stop_sampling();
    if (!is_closed || !is_tracing || inspection_is_running()) {
        draining.since_ns = 0;
        return false;
    }
    if (!has_drained(now_ns, DRAINING_PATIENCE_NS) || !stop(false))
        return false;
    if (order.flags & ORDER_REPORT_COST)
        warn_of_what_never_rests();
    return true;
}

bool tracing_abandon(bool is_last_call)
{
    bool was_tracing = is_tracing;
    if (was_tracing)
        inspection_end(false);
    gate_expect_range(false);
    gate_set_cause(GPUTOP_CAUSE_NO_HUB);
    gate_close(0);
    if (was_tracing && !stop(is_last_call || turns_is_asked_for()))
        return false;
    unsubscribe();
    return was_tracing;
}

void tracing_end_turn_if_idle(void)
{
    if (!subscribed)
        turns_give_back();
}

int64_t tracing_take_switching_ns(void)
{
    int64_t taken_ns = switching_ns;
    switching_ns = 0;
    return taken_ns;
}

void tracing_flush(bool everything)
{
    if (!is_tracing)
        return;
    if (callbacks_saw_fatal_error()) {
        callbacks_mute();
        is_tracing = subscribed = false;
        lasting_cause = GPUTOP_CAUSE_FAILURE;
        return;
    }
    CUptiResult result = cupti.ActivityFlushAll(everything ? CUPTI_ACTIVITY_FLAG_FLUSH_FORCED : 0);
    if (result != CUPTI_SUCCESS)
        dictionary_printf(MESSAGE_NOTICE,
                          "GPU work may be late or missing: CUPTI could not flush "
                          "(%s).",
                          cupti_describe(result));
}
