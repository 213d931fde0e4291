#include "tui/window.h"

#include <stdio.h>

#include "base/numbers.h"
#include "trace/range_names.h"

#define LIVE_SPAN_NS (2 * SECOND)
#define NARROWEST_NS MICROSECOND
#define WIDEST_LIVE_NS (60 * SECOND)
/* A locked step has this part of its length to spare on each side. */
#define STEP_MARGIN 32

struct window window_of_run(const struct reply *reply, const struct view_state *state)
{
    const struct status *status = reply_status(reply);
    int64_t all_ns = status->events_to_ns - status->events_from_ns;
    return (struct window){
        .earliest_ns =
            status->events_to_ns ? status->events_from_ns : catalog_run(reply->catalog)->start_ns,
        .now_ns = state->is_replay && all_ns ? status->events_from_ns + state->replayed_ns % all_ns
                  : status->held_ns          ? status->held_ns
                  : status->is_live || all_ns == 0 ? status->now_ns
                                                   : status->events_to_ns,
        .kept_from_ns = status->complete_from_ns,
        .is_moving = status->is_live || state->is_replay};
}

bool window_is_locked(const struct window *window, const struct view_state *state)
{
    return state->lock.is_on && window->step.to_ns > window->step.from_ns;
}

bool window_follows_now(const struct window *window, const struct view_state *state)
{
    return window->is_moving && !state->paused && !window_is_locked(window, state);
}

static int64_t whole_span(const struct window *window)
{
    return MAX(window->now_ns - window->earliest_ns, NARROWEST_NS);
}

/* The scale stays put from step to step, unless one is far from the usual length. */
static int64_t step_span(const struct step_span *step)
{
    int64_t length_ns = step->to_ns - step->from_ns;
    bool is_usual = length_ns <= step->usual_ns + step->usual_ns / STEP_MARGIN &&
                    length_ns > step->usual_ns / 2;
    length_ns = is_usual ? step->usual_ns : length_ns;
    return MAX(length_ns + 2 * (length_ns / STEP_MARGIN), NARROWEST_NS);
}

int64_t window_span(const struct view_state *state, const struct window *window)
{
    if (window_is_locked(window, state))
        return state->lock.span_ns ? state->lock.span_ns : step_span(&window->step);
    return state->span_ns                                               ? state->span_ns
           : window->is_moving || window->now_ns <= window->earliest_ns ? LIVE_SPAN_NS
                                                                        : whole_span(window);
}

int64_t window_start(const struct view_state *state, const struct window *window)
{
    int64_t span_ns = window_span(state, window);
    if (window_is_locked(window, state))
        return window->step.from_ns +
               (state->lock.span_ns ? state->lock.offset_ns : -span_ns / (STEP_MARGIN + 2));
    return (state->paused ? state->window_end_ns : window->now_ns) - span_ns;
}

void window_place(struct window *window, const struct view_state *state, int columns)
{
    int64_t span_ns = window_span(state, window), cell_ns = (span_ns + columns - 1) / columns;
    window->to_ns = window_start(state, window) + span_ns;
    /* With cells at fixed times the picture slides; otherwise it shimmers. */
    if (window_follows_now(window, state))
        window->to_ns -= window->to_ns % cell_ns;
    window->from_ns = window->to_ns - cell_ns * columns;
}

struct period window_period(const struct window *window, const struct view_state *state,
                            enum scope scope)
{
    if (scope == SCOPE_AS_SHOWN)
        scope = state_has_mark(state)             ? SCOPE_MARK
                : window_is_locked(window, state) ? SCOPE_STEP
                : state->paused                   ? SCOPE_WINDOW
                : window->is_moving               ? SCOPE_RECENT
                                                  : SCOPE_WHOLE_RUN;
    switch (scope) {
    case SCOPE_RECENT:
        return (struct period){
            scope, CLAMP(window->kept_from_ns, window->now_ns - RECENT_NS, window->now_ns),
            window->now_ns};
    case SCOPE_WINDOW:
        return (struct period){scope, window->from_ns, window->to_ns};
    case SCOPE_MARK:
        return (struct period){scope, state->mark_from_ns, state->mark_to_ns};
    case SCOPE_STEP: /* without what ends just as it begins */
        return (struct period){scope, window->step.from_ns + 1, window->step.to_ns};
    default:
        return (struct period){scope, 0, state->is_replay ? window->now_ns : END_OF_TIME};
    }
}

struct label period_name(struct period period)
{
    static const struct label names[] = {[SCOPE_WHOLE_RUN] = {"whole run"},
                                         [SCOPE_RECENT] = {"last 10 s"},
                                         [SCOPE_WINDOW] = {"this window"},
                                         [SCOPE_STEP] = {"this step"}};
    struct label name = names[period.scope];
    if (period.scope == SCOPE_RECENT && period.to_ns - period.from_ns < RECENT_NS)
        snprintf(name.text, sizeof name.text, "last %.16s",
                 format_duration(period.to_ns - period.from_ns).text);
    if (period.scope == SCOPE_MARK)
        snprintf(name.text, sizeof name.text, "marked %.16s",
                 format_duration(period.to_ns - period.from_ns).text);
    return name;
}

void window_pause(struct view_state *state, const struct window *window)
{
    if (state->paused)
        return;
    if (!window_is_locked(window, state))
        state->span_ns = window_span(state, window);
    state->window_end_ns = window->to_ns;
    state->lock.held_ns = window->step.from_ns;
    state->paused = true;
}

void window_follow(struct view_state *state, const struct window *window)
{
    state->paused = false;
    if (!window->is_moving)
        state->span_ns = 0;
}

void window_move_to(struct view_state *state, const struct window *window, int64_t from_ns,
                    int64_t span_ns)
{
    int64_t widest_ns = MAX(whole_span(window), window->is_moving ? WIDEST_LIVE_NS : 0);
    span_ns = CLAMP(span_ns, NARROWEST_NS, widest_ns);
    if (window_is_locked(window, state)) {
        const struct step_span *step = &window->step;
        state->lock.offset_ns =
            CLAMP(from_ns, step->from_ns - span_ns, step->to_ns) - step->from_ns;
        state->lock.span_ns = span_ns;
        return;
    }
    state->paused = true;
    state->span_ns = span_ns;
    state->window_end_ns = MIN(MAX(from_ns, window->earliest_ns) + span_ns, window->now_ns);
}

void window_zoom(struct view_state *state, const struct window *window, double factor,
                 int64_t fixed_ns)
{
    int64_t before_ns = window_span(state, window), from_ns = window_start(state, window);
    double span_ns = CLAMP((double)before_ns * factor, NARROWEST_NS, (double)END_OF_TIME / 2);
    bool follows = window_follows_now(window, state);
    double share = fixed_ns ? (double)(fixed_ns - from_ns) / (double)before_ns : 0.5;
    window_move_to(state, window, from_ns + (int64_t)(share * ((double)before_ns - span_ns)),
                   (int64_t)span_ns);
    state->paused &= !follows;
}

void window_fit(struct view_state *state, const struct window *window)
{
    state->lock.span_ns = 0;
    if (window_is_locked(window, state))
        return;
    state->span_ns = whole_span(window);
    state->window_end_ns = window->now_ns;
}

void window_toggle_lock(struct view_state *state, const struct window *window)
{
    if (window_is_locked(window, state) && state->paused) {
        int64_t from_ns = window_start(state, window), span_ns = window_span(state, window);
        state->lock.is_on = false;
        window_move_to(state, window, from_ns, span_ns);
    } else if (state->lock.is_on) {
        state->lock.is_on = false;
    } else {
        if (!window->is_moving)
            window_pause(state, window);
        state->lock = (struct lock){
            .is_on = true, .held_ns = window_start(state, window) + window_span(state, window) / 2};
    }
    if (!state->lock.is_on)
        state->lock = (struct lock){0};
    state->form++;
}

void window_lock_on(struct view_state *state, const struct window *window, struct name trigger)
{
    if (!trigger.key || (trigger.kind != GPUTOP_OP_KERNEL && !op_is_range_or_mark(trigger.kind))) {
        state->remark = "Select a kernel or a range first.";
        return;
    }
    if (!state->lock.is_on)
        window_toggle_lock(state, window);
    state->lock.trigger = trigger;
    state->lock.span_ns = 0;
    state->timeline.selection = (struct gputop_event){0};
    state->paused &= !window->is_moving;
    state_show(state, VIEW_TIMELINE);
}
