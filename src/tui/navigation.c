#include "tui/navigation.h"

#include "base/numbers.h"
#include "tui/layout.h"
#include "tui/tree_cursor.h"

#define NARROWEST_NS MICROSECOND

/* From the state where it has one: keys can come faster than scenes. */
static int64_t current_span(const struct view_state *state, const struct scene *scene)
{
    return state->span_ns ? state->span_ns : scene->to_ns - scene->from_ns;
}

static int64_t earliest_time(const struct scene *scene)
{
    const struct status *status = reply_status(&scene->status);
    return status->events_to_ns ? status->events_from_ns
                                : catalog_run(scene->status.catalog)->start_ns;
}

static int64_t whole_span(const struct scene *scene)
{
    return MAX(scene->now_ns - earliest_time(scene), NARROWEST_NS);
}

static void pause_here(struct view_state *state, const struct scene *scene)
{
    if (!state->paused)
        state->window_end_ns = scene->to_ns;
    state->span_ns = current_span(state, scene);
    state->paused = true;
}

static void follow(struct view_state *state, const struct scene *scene)
{
    state->paused = false;
    if (!scene->is_moving)
        state->span_ns = 0;
}

static void move_window(struct view_state *state, const struct scene *scene, int64_t by_ns)
{
    int64_t earliest_end = earliest_time(scene) + state->span_ns;
    state->window_end_ns = MIN(MAX(state->window_end_ns + by_ns, earliest_end), scene->now_ns);
}

/* Around the middle, unless the right edge is the present. */
static void zoom(struct view_state *state, const struct scene *scene, bool in)
{
    if (!scene->is_moving)
        pause_here(state, scene);
    int64_t before = current_span(state, scene);
    int64_t widest = MAX(whole_span(scene), scene->is_moving ? 60 * SECOND : 0);
    state->span_ns = in ? MAX(before / 2, NARROWEST_NS) : before < widest / 2 ? before * 2 : widest;
    if (state->paused)
        move_window(state, scene, (state->span_ns - before) / 2);
}

static void select_kernel(struct view_state *state, const struct scene *scene, int by)
{
    const struct reply *totals = &scene->figures.totals;
    int count = (int)REPLY_COUNT(totals, struct name_total);
    int index = (int)scene_selected_index(scene, state) + by;
    if (count > 0)
        state->selected_key =
            REPLY_ROWS(totals, struct name_total)[CLAMP(index, 0, count - 1)].name_key;
    state->scroll = 0;
}

static void move_sideways(struct view_state *state, const struct scene *scene, int direction)
{
    enum tree_shape shape;
    if (tree_shape_for(state, &shape)) {
        tree_move(&scene->figures.tree, state, 0, direction);
    } else if (state->view == VIEW_STACKS) {
        select_kernel(state, scene, direction);
    } else if (state->view == VIEW_TIMELINE) {
        pause_here(state, scene);
        move_window(state, scene, direction * (state->span_ns / 4));
    }
}

static void move_down(struct view_state *state, const struct scene *scene, int direction, bool page)
{
    struct layout layout = layout_screen(scene, state);
    int by = direction * (page ? MAX(layout.body.height - 6, 1) : 1);
    enum tree_shape shape;
    if (tree_shape_for(state, &shape))
        tree_move(&scene->figures.tree, state, by, 0);
    else if (state->view == VIEW_TIMELINE && page)
        state->first_lane = CLAMP(state->first_lane + direction * MAX(layout.cells.height - 1, 1),
                                  0, (int)scene->rows.count - layout.cells.height);
    else if (state->view == VIEW_TIMELINE || state->view == VIEW_KERNELS)
        select_kernel(state, scene, by);
    else
        state->scroll = MAX(state->scroll + (state->view == VIEW_OUTPUT ? -by : by), 0);
}

static void show(struct view_state *state, const struct scene *scene, unsigned view)
{
    state->view = view % VIEW_COUNT;
    state->scroll = 0;
    /* Its stacks must not turn into another kernel's when the ranking changes. */
    if (state->view == VIEW_STACKS)
        select_kernel(state, scene, 0);
}

static void show_next_form(struct view_state *state)
{
    if (state->view == VIEW_STACKS) {
        state->stacks_page = (state->stacks_page + 1) % STACKS_PAGES;
    } else {
        state->grouping = (state->grouping + 1) % GROUPINGS;
        state->view = VIEW_KERNELS;
    }
    state->selected_node = 0;
}

void navigate(struct view_state *state, const struct scene *scene, enum action action)
{
    switch (action) {
    case ACTION_PAUSE:
        (state->paused ? follow : pause_here)(state, scene);
        break;
    case ACTION_FOLLOW:
        follow(state, scene);
        state->scroll = 0;
        break;
    case ACTION_ZOOM_IN:
    case ACTION_ZOOM_OUT:
        zoom(state, scene, action == ACTION_ZOOM_IN);
        break;
    case ACTION_FIT:
        state->span_ns = whole_span(scene);
        state->window_end_ns = scene->now_ns;
        break;
    case ACTION_LEFT:
    case ACTION_RIGHT:
        move_sideways(state, scene, action == ACTION_LEFT ? -1 : 1);
        break;
    case ACTION_UP:
    case ACTION_DOWN:
        move_down(state, scene, action == ACTION_UP ? -1 : 1, false);
        break;
    case ACTION_PAGE_UP:
    case ACTION_PAGE_DOWN:
        move_down(state, scene, action == ACTION_PAGE_UP ? -1 : 1, true);
        break;
    case ACTION_NEXT_VIEW:
    case ACTION_PREVIOUS_VIEW:
        show(state, scene, state->view + (action == ACTION_NEXT_VIEW ? 1 : VIEW_COUNT - 1));
        break;
    case ACTION_TIMELINE:
    case ACTION_KERNELS:
    case ACTION_STACKS:
    case ACTION_OUTPUT:
        show(state, scene, action - ACTION_TIMELINE);
        break;
    case ACTION_WHOLE_RUN:
        state->whole_run = !state->whole_run;
        break;
    case ACTION_ALL_FRAMES:
        state->rules.all = !state->rules.all;
        break;
    case ACTION_NEXT_FORM:
        show_next_form(state);
        break;
    case ACTION_NEXT_WEIGHT:
        state->weight = (state->weight + 1) % WEIGHTS;
        break;
    default:
        break;
    }
}
