/* scene.h: all that one screen shows, as fetched from a source. */
#pragma once

#include "trace/source.h"
#include "tui/state.h"

#define RECENT_NS (10 * SECOND)

/* A row of the timeline: a lane, or the heading of a process's lanes. */
struct timeline_row {
    uint32_t lane; /* 0 in a heading */
    uint32_t process;
    bool has_ended;   /* its process, while the job goes on */
    uint32_t rank[3]; /* for sorting within the process */
};

enum scope {
    SCOPE_RECENT,
    SCOPE_WINDOW,
    SCOPE_WHOLE_RUN
};

const char *scope_name(enum scope scope);

/* Zeroed is empty. A reply that was not fetched has no catalog. */
struct scene {
    struct reply status, pending, cells, output;
    VECTOR(struct timeline_row) rows;
    int first_row; /* `cells` has a line for each row on screen, from this one */
    int64_t now_ns, from_ns, to_ns;
    bool is_moving; /* live, or replaying */

    /* These cost more and are read, not watched, so they are fetched less often. */
    struct figures {
        struct reply devices, totals, stacks;
        struct call_tree tree; /* instead of totals and stacks, in a view that shows one */
        char *source_line;     /* of what is selected, if its file is at hand */
        enum scope scope;
        int64_t busy_span_ns; /* what `devices` covers; 0 where the whole run's share is shown */
        uint64_t replayed_kernels;
    } figures;
};

bool scene_fetch(struct scene *scene, struct source *source, const struct view_state *state,
                 bool with_figures, struct error *err);
/* When to fetch figures again, given when their last fetch began and ended. A hub takes in no
 * events while it counts, so they get about a tenth of its time. */
int64_t scene_figures_due_ns(int64_t began_ns, int64_t ended_ns);
/* Takes over `newer`, keeping its own figures if that has none. */
void scene_update(struct scene *scene, struct scene *newer);
void scene_free(struct scene *scene);

/* The row of the selected kernel in the totals, or else 0. */
size_t scene_selected_index(const struct scene *scene, const struct view_state *state);
/* NULL if there are no kernels. */
const struct name_total *scene_selected(const struct scene *scene, const struct view_state *state);
