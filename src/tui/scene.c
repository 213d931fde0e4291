#include "tui/scene.h"

#include "base/files.h"
#include "base/numbers.h"
#include "tui/layout.h"
#include "tui/tree_cursor.h"

#define LIVE_SPAN_NS (2 * SECOND)
#define FIGURES_NS (500 * MILLISECOND)
#define SLOWEST_FIGURES_NS (5 * SECOND)
#define MAX_KERNEL_ROWS 1000
#define MAX_STACK_ROWS 50
/* Most of the newest work has yet to be reported, and would make the GPU look idle. */
#define REPORTING_DELAY_NS (200 * MILLISECOND)

const char *scope_name(enum scope scope)
{
    return scope == SCOPE_RECENT   ? "last 10 s"
           : scope == SCOPE_WINDOW ? "this window"
                                   : "whole run";
}

static int in_timeline_order(const void *a, const void *b)
{
    const struct timeline_row *x = a, *y = b;
    int order = x->has_ended != y->has_ended ? COMPARE(x->has_ended, y->has_ended)
                                             : COMPARE(x->process, y->process);
    for (size_t i = 0; order == 0 && i < COUNT_OF(x->rank); i++)
        order = COMPARE(x->rank[i], y->rank[i]);
    return order;
}

/* Process by process, those still running first: its threads, then its streams GPU by GPU. */
static void list_rows(struct scene *scene)
{
    const struct catalog *catalog = scene->status.catalog;
    bool with_headings = catalog_count(catalog, GPUTOP_DEF_PROCESS) > 1;
    struct map headed = {0};
    for (uint32_t id = 1; id <= catalog_count(catalog, GPUTOP_DEF_LANE); id++) {
        const struct gputop_lane *lane = catalog_lane(catalog, id);
        bool is_stream = lane->kind == GPUTOP_LANE_STREAM;
        if (!is_stream && lane->kind != GPUTOP_LANE_THREAD)
            continue;
        vector_push(&scene->rows,
                    (struct timeline_row){.lane = id,
                                          .process = lane->process,
                                          .rank = {1 + is_stream,
                                                   catalog_device(catalog, lane->device)->number,
                                                   lane->number}});
        if (with_headings && (*map_slot(&headed, lane->process))++ == 0)
            vector_push(&scene->rows, (struct timeline_row){.process = lane->process});
    }
    map_free(&headed);
    for (size_t i = 0; reply_status(&scene->status)->is_live && i < scene->rows.count; i++)
        scene->rows.at[i].has_ended =
            catalog_process(catalog, scene->rows.at[i].process)->state == GPUTOP_PROCESS_ENDED;
    vector_sort(&scene->rows, in_timeline_order);
}

static void choose_window(struct scene *scene, const struct view_state *state, int columns)
{
    const struct status *status = reply_status(&scene->status);
    int64_t all_ns = status->events_to_ns - status->events_from_ns;
    scene->is_moving = status->is_live || state->is_replay;
    scene->now_ns = state->is_replay ? status->events_from_ns + state->replayed_ns % MAX(all_ns, 1)
                    : status->is_live || all_ns == 0 ? status->now_ns
                                                     : status->events_to_ns;
    int64_t span_ns = state->span_ns                    ? state->span_ns
                      : scene->is_moving || all_ns == 0 ? LIVE_SPAN_NS
                                                        : all_ns;
    int64_t cell_ns = (span_ns + columns - 1) / columns;
    scene->to_ns = state->paused ? state->window_end_ns : scene->now_ns;
    /* With cells at fixed times the picture slides; otherwise it shimmers. */
    if (scene->is_moving && !state->paused)
        scene->to_ns -= scene->to_ns % cell_ns;
    scene->from_ns = scene->to_ns - cell_ns * columns;
}

static bool fetch_cells(struct scene *scene, struct source *source, const struct view_state *state,
                        struct rect area, struct error *err)
{
    int shown = MIN(MIN(area.height, MAX_QUERY_LANES), (int)scene->rows.count);
    scene->first_row = CLAMP(state->first_lane, 0, (int)scene->rows.count - shown);
    struct query query = {.kind = QUERY_CELLS,
                          .from_ns = scene->from_ns,
                          .to_ns = scene->to_ns,
                          .width = (uint32_t)area.width,
                          .lane_count = (uint32_t)shown};
    for (int i = 0; i < shown; i++)
        query.lanes[i] = scene->rows.at[scene->first_row + i].lane;
    return source_ask(source, &query, &scene->cells, err);
}

static bool fetch_devices(struct scene *scene, struct source *source,
                          const struct view_state *state, struct error *err)
{
    bool following = scene->is_moving && !state->paused;
    bool measurable = following || (state->paused && scene->to_ns - scene->from_ns <= RECENT_NS);
    int64_t span_ns = measurable && !following ? scene->to_ns - scene->from_ns : SECOND;
    int64_t to_ns =
        following ? scene->now_ns - REPORTING_DELAY_NS : MIN(scene->to_ns, scene->now_ns);
    scene->figures.busy_span_ns = measurable ? span_ns : 0;
    struct query query = {.kind = QUERY_DEVICES, .from_ns = to_ns - span_ns, .to_ns = to_ns};
    return source_ask(source, &query, &scene->figures.devices, err);
}

static bool fetch_tree(struct figures *figures, struct source *source,
                       const struct view_state *state, struct query query, enum tree_shape shape,
                       struct error *err)
{
    struct reply sites = {0};
    query.kind = QUERY_SITES;
    query.limit = 0;
    if (!source_ask(source, &query, &sites, err))
        return false;
    figures->tree = call_tree_build(&sites, &state->rules, shape, state->weight);
    reply_free(&sites);
    const struct call_node *node =
        &figures->tree.nodes.at[tree_selected_node(&figures->tree, state)];
    figures->source_line =
        read_source_line(catalog_text(figures->tree.strings, node->file), node->line);
    return true;
}

static char *launching_line(const struct reply *stacks, const struct view_state *state)
{
    struct outliner outliner = {.catalog = stacks->catalog, .rules = &state->rules};
    if (REPLY_COUNT(stacks, struct stack_total) > 0)
        outline_stack(&outliner, REPLY_ROWS(stacks, struct stack_total)->stack);
    const struct outline_line *line = outline_innermost(&outliner, LINE_MINE);
    const struct gputop_frame *frame = catalog_frame(stacks->catalog, line ? line->frame : 0);
    outliner_free(&outliner);
    return read_source_line(catalog_text(stacks->catalog, frame->file), frame->line);
}

static bool fetch_totals(struct scene *scene, struct source *source, const struct view_state *state,
                         struct error *err)
{
    struct figures *figures = &scene->figures;
    struct query query = {.kind = QUERY_TOTALS, WHOLE_RUN, .op_kind = GPUTOP_OP_KERNEL, .limit = 1};
    if (state->is_replay) {
        query.to_ns = scene->now_ns;
        if (!source_ask(source, &query, &figures->totals, err))
            return false;
        figures->replayed_kernels = figures->totals.head.all_events;
    }
    figures->scope = state->whole_run   ? SCOPE_WHOLE_RUN
                     : state->paused    ? SCOPE_WINDOW
                     : scene->is_moving ? SCOPE_RECENT
                                        : SCOPE_WHOLE_RUN;
    if (figures->scope != SCOPE_WHOLE_RUN) {
        query.to_ns = figures->scope == SCOPE_WINDOW ? scene->to_ns : scene->now_ns;
        query.from_ns = figures->scope == SCOPE_WINDOW ? scene->from_ns : query.to_ns - RECENT_NS;
    }
    enum tree_shape shape;
    if (tree_shape_for(state, &shape))
        return fetch_tree(figures, source, state, query, shape, err);
    query.limit = MAX_KERNEL_ROWS;
    if (!source_ask(source, &query, &figures->totals, err))
        return false;
    const struct name_total *selected = scene_selected(scene, state);
    query.kind = QUERY_STACKS;
    query.limit = state->view == VIEW_STACKS ? MAX_STACK_ROWS : 1;
    query.name_key = selected ? selected->name_key : 0;
    if (selected && !source_ask(source, &query, &figures->stacks, err))
        return false;
    if (selected && state->view == VIEW_STACKS)
        figures->source_line = launching_line(&figures->stacks, state);
    return true;
}

bool scene_fetch(struct scene *scene, struct source *source, const struct view_state *state,
                 bool with_figures, struct error *err)
{
    if (!source_ask(source, &(struct query){.kind = QUERY_STATUS}, &scene->status, err) ||
        !source_ask(source, &(struct query){.kind = QUERY_PENDING}, &scene->pending, err))
        return false;
    list_rows(scene);
    struct rect cells = layout_screen(scene, state).cells;
    choose_window(scene, state, MAX(cells.width, 1));
    if (state->view == VIEW_TIMELINE && !fetch_cells(scene, source, state, cells, err))
        return false;
    if (state->view == VIEW_OUTPUT &&
        !source_ask(source, &(struct query){.kind = QUERY_OUTPUT}, &scene->output, err))
        return false;
    /* The last scene of all has to be complete. */
    return (!with_figures && scene->is_moving) ||
           (fetch_devices(scene, source, state, err) &&
            (state->view == VIEW_OUTPUT || fetch_totals(scene, source, state, err)));
}

int64_t scene_figures_due_ns(int64_t began_ns, int64_t ended_ns)
{
    return began_ns + CLAMP(10 * (ended_ns - began_ns), FIGURES_NS, SLOWEST_FIGURES_NS);
}

void scene_update(struct scene *scene, struct scene *newer)
{
    if (!newer->figures.devices.catalog) {
        newer->figures = scene->figures;
        scene->figures = (struct figures){0};
    }
    scene_free(scene);
    *scene = *newer;
    *newer = (struct scene){0};
}

void scene_free(struct scene *scene)
{
    struct reply *replies[] = {
        &scene->status,          &scene->pending,        &scene->cells,         &scene->output,
        &scene->figures.devices, &scene->figures.totals, &scene->figures.stacks};
    for (size_t i = 0; i < COUNT_OF(replies); i++)
        reply_free(replies[i]);
    vector_free(&scene->rows);
    call_tree_free(&scene->figures.tree);
    free(scene->figures.source_line);
    *scene = (struct scene){0};
}

size_t scene_selected_index(const struct scene *scene, const struct view_state *state)
{
    const struct reply *totals = &scene->figures.totals;
    for (size_t i = 0; i < REPLY_COUNT(totals, struct name_total); i++)
        if (REPLY_ROWS(totals, struct name_total)[i].name_key == state->selected_key)
            return i;
    return 0;
}

const struct name_total *scene_selected(const struct scene *scene, const struct view_state *state)
{
    const struct reply *totals = &scene->figures.totals;
    return REPLY_COUNT(totals, struct name_total) > 0
               ? &REPLY_ROWS(totals, struct name_total)[scene_selected_index(scene, state)]
               : NULL;
}
