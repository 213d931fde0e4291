/* window.h: the stretch of time on screen, and how keys move it. */
#pragma once

#include "base/units.h"
#include "tui/state.h"

#define RECENT_NS (10 * SECOND)

struct window {
    int64_t earliest_ns, now_ns; /* what there is to see */
    int64_t kept_from_ns;        /* before which events have left the history; or 0 */
    int64_t from_ns, to_ns;      /* a whole number of nanoseconds for each column */
    bool is_moving;              /* live, or replaying */
    struct step_span step;       /* the latest, or the one that is held; zeros if none is known */
};

struct period {
    enum scope scope;
    int64_t from_ns, to_ns;
};

/* Sets what there is to see, from a reply to QUERY_STATUS. */
struct window window_of_run(const struct reply *reply, const struct view_state *state);
/* Then, once it has its step, what is seen. */
void window_place(struct window *window, const struct view_state *state, int columns);
bool window_is_locked(const struct window *window, const struct view_state *state);
bool window_follows_now(const struct window *window, const struct view_state *state);

struct period window_period(const struct window *window, const struct view_state *state,
                            enum scope scope);
struct label period_name(struct period period);

/* `window` is what is on screen. Keys can come faster than screens, so these go by the state. */
int64_t window_span(const struct view_state *state, const struct window *window);
int64_t window_start(const struct view_state *state, const struct window *window);
void window_pause(struct view_state *state, const struct window *window);
void window_follow(struct view_state *state, const struct window *window);
/* Pauses, unless a step is locked. */
void window_move_to(struct view_state *state, const struct window *window, int64_t from_ns,
                    int64_t span_ns);
/* `fixed_ns` keeps its column. If it is 0, that is the middle, or the present while following. */
void window_zoom(struct view_state *state, const struct window *window, double factor,
                 int64_t fixed_ns);
void window_fit(struct view_state *state, const struct window *window);
void window_toggle_lock(struct view_state *state, const struct window *window);
/* Also goes to the timeline. */
void window_lock_on(struct view_state *state, const struct window *window, struct name trigger);
