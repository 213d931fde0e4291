#include "tui/scene.h"

#include "base/numbers.h"
#include "tui/judgement.h"
#include "tui/selection.h"
#include "tui/view.h"

#define FIGURES_NS (500 * MILLISECOND)
#define SLOWEST_FIGURES_NS (5 * SECOND)
/* Most of the newest work has yet to be reported, and would make the GPU look idle. */
#define REPORTING_DELAY_NS (200 * MILLISECOND)
#define SHORTEST_READING_NS (100 * MILLISECOND)

static void fetch_waiting(struct fetcher *fetcher)
{
    size_t count = fetcher->waiting_count;
    fetcher->waiting_count = 0;
    if (!fetcher->has_failed &&
        source_ask_all(fetcher->source, fetcher->waiting, count, &fetcher->err))
        return;
    fetcher->has_failed = true;
    for (size_t i = 0; i < count; i++) {
        reply_free(fetcher->waiting[i].reply);
        fetcher->waiting[i].reply->catalog = catalog_new();
    }
}

void fetch_with_next(struct fetcher *fetcher, const struct query *query, struct reply *reply)
{
    if (fetcher->waiting_count == MAX_WAITING_QUESTIONS)
        fetch_waiting(fetcher);
    fetcher->waiting[fetcher->waiting_count++] = (struct question){*query, reply};
}

void fetch(struct fetcher *fetcher, const struct query *query, struct reply *reply)
{
    fetch_with_next(fetcher, query, reply);
    fetch_waiting(fetcher);
}

static struct step_span fetch_step(struct fetcher *fetcher, const struct window *window)
{
    const struct view_state *state = fetcher->state;
    const struct lock *lock = &state->lock;
    struct reply steps = {0};
    struct query query = {.kind = QUERY_STEP,
                          .to_ns = window->now_ns,
                          .op_kind = lock->trigger.kind,
                          .name_key = lock->trigger.key};
    query.anchor.start_ns = !state->paused ? window->now_ns
                            : lock->is_on  ? lock->held_ns
                                           : state->window_end_ns - state->span_ns / 2;
    fetch(fetcher, &query, &steps);
    struct step_span step = REPLY_COUNT(&steps, struct step_span)
                                ? *REPLY_ROWS(&steps, struct step_span)
                                : (struct step_span){0};
    reply_free(&steps);
    return step;
}

static void fetch_setting(struct setting *setting, struct fetcher *fetcher, bool is_brief)
{
    const struct view_state *state = fetcher->state;
    fetch(fetcher, &(struct query){.kind = QUERY_STATUS, .is_brief = is_brief}, &setting->status);
    setting->form = state->form;
    setting->window = window_of_run(&setting->status, state);
    if (state->lock.is_on || setting->window.is_moving)
        setting->window.step = fetch_step(fetcher, &setting->window);
    window_place(&setting->window, state, MAX(layout_columns(state->width), 1));
}

void picture_fetch(struct picture *picture, struct fetcher *fetcher)
{
    const struct view_ops *view = view_for(fetcher->state);
    /* The lanes that it refers to are then in the status. */
    fetch_with_next(fetcher, &(struct query){.kind = QUERY_PENDING}, &picture->pending);
    fetch_setting(&picture->setting, fetcher, false);
    selection_search(picture, fetcher);
    if (view->fetch_picture)
        view->fetch_picture(picture, fetcher);
    fetch_waiting(fetcher);
}

static uint64_t count_kernels(struct fetcher *fetcher, int64_t from_ns, int64_t to_ns)
{
    struct reply totals = {0};
    fetch(fetcher,
          &(struct query){.kind = QUERY_TOTALS,
                          .from_ns = from_ns,
                          .to_ns = to_ns,
                          .op_kind = GPUTOP_OP_KERNEL,
                          .limit = 1,
                          .is_brief = true},
          &totals);
    uint64_t count = totals.head.all_events;
    reply_free(&totals);
    return count;
}

static void fetch_header(struct figures *figures, struct fetcher *fetcher)
{
    const struct view_state *state = fetcher->state;
    const struct window *window = &figures->setting.window;
    struct period shown = window_period(window, state, SCOPE_AS_SHOWN);
    const struct reply *status = &figures->setting.status;
    if (shown.scope == SCOPE_RECENT && !reply_status(status)->held_ns)
        shown.to_ns -= REPORTING_DELAY_NS;
    /* A small history may hold nothing but the time whose work is still to be reported. */
    if (shown.scope == SCOPE_RECENT && shown.to_ns - shown.from_ns < SHORTEST_READING_NS)
        shown.scope = SCOPE_WHOLE_RUN;
    /* What a job that has ended reads last is only its tearing down. */
    if (shown.scope == SCOPE_WHOLE_RUN && last_work_ns(status->catalog))
        shown.to_ns = last_work_ns(status->catalog);
    shown.to_ns = MIN(shown.to_ns, window->now_ns);
    if (shown.scope == SCOPE_RECENT || shown.scope == SCOPE_WHOLE_RUN)
        shown.from_ns = CLAMP(window->kept_from_ns, shown.to_ns - SECOND, shown.to_ns);
    /* As over the whole run, the time before the first work is not idle time. */
    int64_t first_ns = first_work_ns(status->catalog);
    if (shown.scope == SCOPE_RECENT && first_ns < shown.to_ns)
        shown.from_ns = MAX(shown.from_ns, MIN(first_ns, shown.to_ns - SHORTEST_READING_NS));
    figures->busy_period = shown;
    fetch_with_next(fetcher,
                    &(struct query){.kind = QUERY_DEVICES,
                                    .from_ns = shown.from_ns,
                                    .to_ns = shown.to_ns,
                                    .is_brief = true},
                    &figures->devices);
    int64_t traced_ns =
        shown.to_ns - shown.from_ns - untraced_time(status->catalog, 0, shown.from_ns, shown.to_ns);
    if (traced_ns > (shown.to_ns - shown.from_ns) / 10 &&
        (shown.scope == SCOPE_RECENT || (shown.scope == SCOPE_STEP && !state->paused)))
        figures->kernels_per_second =
            (uint64_t)((double)count_kernels(fetcher, shown.from_ns, shown.to_ns) * SECOND /
                       (double)traced_ns);
    if (state->is_replay)
        figures->replayed_kernels = count_kernels(fetcher, 0, window->now_ns);
}

void figures_fetch(struct figures *figures, struct fetcher *fetcher)
{
    const struct view_ops *view = view_for(fetcher->state);
    fetch_setting(&figures->setting, fetcher, true);
    figures->period =
        window_period(&figures->setting.window, fetcher->state, fetcher->state->scope);
    fetch_header(figures, fetcher);
    struct reply account = {0};
    judgement_ask(figures, fetcher, &account);
    if (view->fetch_figures)
        view->fetch_figures(figures, fetcher);
    fetch_waiting(fetcher);
    judgement_conclude(figures, fetcher, &account);
}

int64_t figures_due_ns(int64_t began_ns, int64_t ended_ns)
{
    return began_ns + CLAMP(10 * (ended_ns - began_ns), FIGURES_NS, SLOWEST_FIGURES_NS);
}

void picture_free(struct picture *picture)
{
    struct reply *replies[] = {&picture->setting.status, &picture->pending,  &picture->found,
                               &picture->cells,          &picture->readings, &picture->selected,
                               &picture->other_end,      &picture->feed,     &picture->output,
                               &picture->samples};
    for (size_t i = 0; i < COUNT_OF(replies); i++)
        reply_free(replies[i]);
    vector_free(&picture->rows.visible);
    listing_free(&picture->lines);
    listing_free(&picture->sample_labels);
    *picture = (struct picture){0};
}

void figures_free(struct figures *figures)
{
    struct reply *replies[] = {&figures->setting.status, &figures->devices, &figures->overview,
                               &figures->totals,         &figures->trends,  &figures->variants};
    for (size_t i = 0; i < COUNT_OF(replies); i++)
        reply_free(replies[i]);
    verdict_free(&figures->verdict);
    page_free(&figures->page);
    listing_free(&figures->stacks);
    call_tree_free(&figures->tree);
    free(figures->source_line);
    free(figures->progress);
    *figures = (struct figures){0};
}

struct scene scene_new(void)
{
    return (struct scene){.palette = palette_new()};
}

void scene_free(struct scene *scene)
{
    picture_free(&scene->picture);
    figures_free(&scene->figures);
    palette_free(scene->palette);
    emulator_free(scene->job_screen);
    *scene = (struct scene){0};
}

void scene_take_picture(struct scene *scene, struct picture *picture, struct view_state *state)
{
    picture_free(&scene->picture);
    scene->picture = *picture;
    *picture = (struct picture){0};
    palette_learn(scene->palette, scene->picture.cells.catalog);
    palette_learn(scene->palette, scene->picture.feed.catalog);
    if (scene->picture.cells.catalog)
        state->timeline.lifetimes = scene->picture.lifetimes;
    if (scene->picture.output.catalog)
        output_take(scene, state);
    if (scene->picture.quest.kind != QUEST_NONE)
        selection_take(state, scene);
}

void scene_take_figures(struct scene *scene, struct figures *figures)
{
    if (figures->overview_mark.columns == 0) {
        figures->overview = scene->figures.overview;
        figures->overview_mark = scene->figures.overview_mark;
        scene->figures.overview = (struct reply){0};
    }
    figures_free(&scene->figures);
    scene->figures = *figures;
    *figures = (struct figures){0};
    palette_learn(scene->palette, scene->figures.totals.catalog);
    const struct call_tree *tree = &scene->figures.tree;
    for (size_t id = 0; id < tree->nodes.count; id++)
        if (tree->nodes.at[id].kernel)
            palette_class(scene->palette, catalog_text(tree->strings, tree->nodes.at[id].kernel));
}

bool scene_is_behind(const struct scene *scene, const struct view_state *state)
{
    return !scene_catalog(scene) || !scene->figures.devices.catalog ||
           scene->picture.setting.form != state->form ||
           scene->figures.setting.form != state->form || state->quest.kind != QUEST_NONE;
}
