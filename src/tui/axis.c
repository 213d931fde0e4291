#include "tui/axis.h"

#include <inttypes.h>

#include "base/numbers.h"

#define TICK_SPACING 14
#define NARROW_LABELS 20

#define OVERVIEW_LIFE_NS (400 * MILLISECOND)

/* A replay shows what is still to come too, like a player's bar. */
static int64_t overview_end(const struct setting *setting)
{
    const struct status *status = reply_status(&setting->status);
    return MAX(status->is_live ? status->now_ns : status->events_to_ns,
               setting->window.earliest_ns + 1);
}

/* Before the events at hand, if a GPU's first work was. */
static int64_t overview_start(const struct setting *setting)
{
    int64_t from_ns = setting->window.earliest_ns;
    return reply_status(&setting->status)->complete_from_ns
               ? MIN(from_ns, first_work_ns(setting->status.catalog))
               : from_ns;
}

static struct strip overview_strip(const struct setting *setting, int columns)
{
    int64_t from_ns = overview_start(setting);
    int64_t cell_ns = (overview_end(setting) - from_ns + columns - 1) / columns;
    return (struct strip){
        .area.width = columns, .from_ns = from_ns, .to_ns = from_ns + cell_ns * columns};
}

/* It reads every stream, and no key changes it. */
static bool overview_holds(const struct overview_mark *held, const struct overview_mark *wanted)
{
    return held->columns == wanted->columns && held->was_live == wanted->was_live &&
           wanted->asked_ns - held->asked_ns < OVERVIEW_LIFE_NS;
}

void overview_fetch(struct figures *figures, struct fetcher *fetcher)
{
    const struct catalog *catalog = figures->setting.status.catalog;
    const struct counts *counts = &reply_status(&figures->setting.status)->counts;
    struct strip strip =
        overview_strip(&figures->setting, MAX(layout_columns(fetcher->state->width), 1));
    struct overview_mark mark = {strip.area.width, monotonic_ns(),
                                 reply_status(&figures->setting.status)->is_live};
    if (overview_holds(&fetcher->held_overview, &mark))
        return;
    struct query query = {.kind = QUERY_CELLS,
                          .from_ns = strip.from_ns,
                          .to_ns = strip.to_ns,
                          .is_brief = true,
                          .width = (uint32_t)strip.area.width};
    for (uint32_t id = 1; id <= MIN(catalog_count(catalog, GPUTOP_DEF_DEVICE), UINT8_MAX); id++)
        if (catalog_device(catalog, id)->last_ns)
            query.lanes[query.lane_count++] = STREAMS_OF(0, id);
    if (query.lane_count == 0)
        query.lanes[query.lane_count++] = counts->kernels ? STREAMS_OF(0, 0) : SAMPLES_OF(0);
    fetch_with_next(fetcher, &query, &figures->overview);
    figures->overview_mark = mark;
}

int64_t overview_time_at(const struct scene *scene, double share)
{
    const struct setting *setting = &scene->picture.setting;
    int64_t from_ns = overview_start(setting);
    return from_ns + (int64_t)(CLAMP(share, 0, 1) * (double)(overview_end(setting) - from_ns));
}

static bool column_is_between(const struct strip *strip, int column, int64_t from_ns, int64_t to_ns)
{
    int last = strip->area.width - 1;
    return column >= MIN(strip_column_at(strip, from_ns), last) &&
           column <= MIN(strip_column_at(strip, to_ns - 1), last);
}

void draw_overview(const struct canvas *canvas, struct rect area)
{
    const struct figures *figures = &canvas->scene->figures;
    const struct view_state *state = canvas->state;
    const struct window *window = scene_window(canvas->scene);
    if (area.height == 0 || area.width == 0 || figures->overview_mark.columns != area.width)
        return;
    struct strip strip = overview_strip(&figures->setting, area.width);
    size_t devices = REPLY_COUNT(&figures->overview, struct cell) / (size_t)area.width;
    int64_t kept_ns = MAX(overview_end(&figures->setting) - window->earliest_ns, 0);
    struct label length = format_duration(strip.to_ns - strip.from_ns);
    if (reply_status(&figures->setting.status)->complete_from_ns && area.x > NARROW_LABELS)
        grid_printf(canvas->grid, 1, area.y, area.x - 2, STYLE_DIM, "%s, kept %s", length.text,
                    format_duration(kept_ns).text);
    else
        grid_printf(canvas->grid, 1, area.y, area.x - 2, STYLE_DIM, "all %s", length.text);
    for (int i = 0; i < area.width; i++) {
        size_t busy = 0;
        for (size_t device = 0; device < devices; device++)
            busy +=
                REPLY_ROWS(&figures->overview, struct cell)[device * (size_t)area.width + (size_t)i]
                    .busy;
        bool is_shown = column_is_between(&strip, i, window->from_ns, window->to_ns);
        bool is_marked = state_has_mark(state) &&
                         column_is_between(&strip, i, state->mark_from_ns, state->mark_to_ns);
        grid_put(canvas->grid, area.x + i, area.y,
                 busy       ? block_of_height(1 + (int)(busy * 6 / devices / (UINT16_MAX + 1)))
                 : is_shown ? L'─'
                            : L'·',
                 is_marked                                          ? COLOR_MARK
                 : is_shown                                         ? COLOR_ACCENT | STYLE_BOLD
                 : i < strip_column_at(&strip, window->earliest_ns) ? COLOR_MUTED | STYLE_DIM
                                                                    : COLOR_MUTED);
    }
    /* Where the window is must not be told by colour alone. */
    int before = MIN(strip_column_at(&strip, window->from_ns), area.width - 1) - 1,
        after = MIN(strip_column_at(&strip, window->to_ns - 1) + 1, area.width);
    grid_put(canvas->grid, area.x + MAX(before, -1), area.y, '[', STYLE_HEADING);
    grid_put(canvas->grid, area.x + after, area.y, ']', STYLE_HEADING);
    canvas_add_zone(canvas, area, ZONE_OVERVIEW, 0);
}

/* 1, 2 or 5 times a power of ten. */
static int64_t round_step(int64_t at_least_ns)
{
    int64_t power = 1;
    while (power < at_least_ns / 5 + (at_least_ns % 5 != 0))
        power *= 10;
    return power >= at_least_ns ? power : 2 * power >= at_least_ns ? 2 * power : 5 * power;
}

/* With as many decimals as tell one tick from the next. */
static char *describe_offset(int64_t offset_ns, int64_t step_ns, int64_t unit_ns)
{
    int decimals = 0;
    int64_t digit_ns = unit_ns, size_ns = MAX(offset_ns, -offset_ns);
    for (; digit_ns > step_ns; digit_ns /= 10)
        decimals++;
    return xasprintf(" %s%" PRId64 "%s%.*" PRId64 " %s ", offset_ns < 0 ? "-" : "",
                     size_ns / unit_ns, decimals ? "." : "", decimals, size_ns % unit_ns / digit_ns,
                     unit_ns == SECOND ? "s" : "ms");
}

/* Whether the axis is still bare there. */
static bool is_free(const struct strip *strip, int column, int width)
{
    const struct grid *grid = strip->canvas->grid;
    const struct glyph *row = &grid->glyphs[strip->area.y * grid->width + strip->area.x];
    for (int i = column; i < column + width; i++)
        if (i >= strip->area.width || row[i].style != STYLE_DIM ||
            row[i].character != (grid->ascii ? '-' : L'─'))
            return false;
    return true;
}

/* Times count back from the present, on from a locked step's start, or else from the run's. */
static void draw_ticks(const struct strip *strip)
{
    const struct canvas *canvas = strip->canvas;
    const struct window *window = scene_window(canvas->scene);
    bool follows = window_follows_now(window, canvas->state),
         is_locked = window_is_locked(window, canvas->state);
    int64_t origin_ns = follows     ? strip->to_ns
                        : is_locked ? window->step.from_ns
                                    : catalog_run(scene_catalog(canvas->scene))->start_ns;
    int64_t cell_ns = strip_cell_ns(strip);
    int spacing = TICK_SPACING + (!follows && !is_locked && cell_ns < 10 * MICROSECOND ? 6 : 0);
    int64_t step_ns = round_step(MIN(cell_ns, END_OF_TIME / 256) * spacing);
    int64_t first_ns = follows || is_locked ? strip->from_ns : MAX(strip->from_ns, origin_ns);
    for (int64_t offset_ns = (first_ns - origin_ns) / step_ns * step_ns;
         origin_ns + offset_ns < strip->to_ns; offset_ns += step_ns) {
        int column = strip_column_at(strip, origin_ns + offset_ns);
        char *text = follows
                         ? xasprintf(" -%s ", format_duration(-offset_ns).text)
                         : describe_offset(offset_ns, step_ns,
                                           is_locked && step_ns < SECOND ? MILLISECOND : SECOND);
        int x = strip->area.x + column, width = text_columns(text);
        if (column >= 0 && is_free(strip, column + 1, width)) {
            if (is_free(strip, column, 1))
                grid_put(canvas->grid, x, strip->area.y, L'┬', STYLE_DIM);
            grid_text(canvas->grid, x + 1, strip->area.y, width, STYLE_DIM, text);
        }
        free(text);
    }
}

static void put_sign(const struct strip *strip, int64_t time_ns, uint32_t sign, unsigned style)
{
    int column = strip_column_at(strip, time_ns);
    if (column >= 0 && column < strip->area.width)
        grid_put(strip->canvas->grid, strip->area.x + column, strip->area.y, sign, style);
}

static void draw_mark(const struct strip *strip)
{
    const struct view_state *state = strip->canvas->state;
    struct grid *grid = strip->canvas->grid;
    unsigned style = STYLE_BOLD | COLOR_MARK;
    if (state_has_mark(state)) {
        int first = MAX(strip_column_at(strip, state->mark_from_ns), 0);
        int width =
            MIN(strip_column_at(strip, state->mark_to_ns - 1) + 1, strip->area.width) - first;
        struct label length = format_duration(state->mark_to_ns - state->mark_from_ns);
        int text_width = text_columns(length.text) + 2, x = strip->area.x + first;
        grid_fill(grid, (struct rect){x, strip->area.y, width, 1}, L'━', style);
        x = width >= text_width + 2                           ? x + (width - text_width) / 2
            : first + width + text_width <= strip->area.width ? x + width
                                                              : x - text_width;
        if (width > 0)
            grid_printf(grid, x, strip->area.y, text_width, style, " %s ", length.text);
        put_sign(strip, state->mark_to_ns - 1, L'┤', style);
    }
    if (state->mark_from_ns)
        put_sign(strip, state->mark_from_ns, L'├', style);
}

void draw_axis(const struct strip *strip)
{
    const struct canvas *canvas = strip->canvas;
    const struct window *window = scene_window(canvas->scene);
    const struct gputop_event *selection = &canvas->state->timeline.selection;
    if (strip->area.height == 0)
        return;
    grid_printf(canvas->grid, 1, strip->area.y, strip->area.x - 2, STYLE_DIM, "%s wide",
                format_duration(strip->to_ns - strip->from_ns).text);
    grid_fill(canvas->grid, strip->area, L'─', STYLE_DIM);
    const char *edge = scene_status(canvas->scene)->held_ns ? " held" : " now";
    if (window_follows_now(window, canvas->state) && strip->area.width > text_columns(edge))
        grid_text_right(canvas->grid, strip->area.x + strip->area.width, strip->area.y,
                        text_columns(edge), STYLE_DIM, edge);
    if (window_is_locked(window, canvas->state)) {
        put_sign(strip, window->step.from_ns, L'┌', STYLE_HEADING);
        put_sign(strip, window->step.to_ns, L'┐', STYLE_HEADING);
    }
    draw_mark(strip);
    /* It would hide the length of a mark that was made from it. */
    if (selection->lane && selection->start_ns != canvas->state->mark_from_ns)
        put_sign(strip, selection->start_ns / 2 + selection->end_ns / 2, L'▼', STYLE_BOLD);
    draw_ticks(strip);
    canvas_add_zone(canvas, strip->area, ZONE_AXIS, 0);
}
