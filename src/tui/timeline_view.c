/* timeline_view.c: a lane for each thread and stream, above the top kernels. */
#include <inttypes.h>
#include <string.h>

#include "base/hash.h"
#include "base/numbers.h"
#include "base/units.h"
#include "trace/labels.h"
#include "tui/views.h"

#define TICK_SPACING 14
#define SHORTEST_LABEL 5
#define NEARLY_FULL (UINT16_MAX / 8 * 7)

enum color op_color(const struct catalog *catalog, uint32_t id)
{
    const struct gputop_op *op = catalog_op(catalog, id);
    if (op->kind == GPUTOP_OP_HOST_TASK)
        return op->task == GPUTOP_TASK_SYNC ? COLOR_WARNING : COLOR_CALL;
    if (op->kind != GPUTOP_OP_KERNEL)
        return COLOR_COPY;
    const char *name = catalog_text(catalog, op->name);
    return COLOR_FIRST_KERNEL + hash_bytes(name, strlen(name)) % (COLOR_COUNT - COLOR_FIRST_KERNEL);
}

static int64_t cell_ns(const struct canvas *canvas)
{
    return MAX((canvas->scene->to_ns - canvas->scene->from_ns) / canvas->layout.cells.width, 1);
}

/* From 0 to the width, for times off either edge too. */
static int column_at(const struct canvas *canvas, int64_t time_ns)
{
    int64_t column = (time_ns - canvas->scene->from_ns) / cell_ns(canvas);
    return (int)CLAMP(column, 0, canvas->layout.cells.width);
}

/* 1, 2 or 5 times a power of ten. */
static int64_t round_step(int64_t at_least_ns)
{
    int64_t power = 1;
    while (power < at_least_ns / 5 + (at_least_ns % 5 != 0))
        power *= 10;
    return power >= at_least_ns ? power : 2 * power >= at_least_ns ? 2 * power : 5 * power;
}

/* Seconds into the run, with as many decimals as tell one tick from the next. */
static void put_offset(struct grid *grid, int x, int y, int width, int64_t offset_ns,
                       int64_t step_ns)
{
    int decimals = 0;
    int64_t unit = SECOND;
    for (; unit > step_ns; unit /= 10)
        decimals++;
    grid_printf(grid, x, y, width, STYLE_DIM, " %" PRId64 "%s%.*" PRId64 " s ", offset_ns / SECOND,
                decimals ? "." : "", decimals, offset_ns % SECOND / unit);
}

static void draw_axis(const struct canvas *canvas)
{
    const struct scene *scene = canvas->scene;
    struct grid *grid = canvas->grid;
    struct rect cells = canvas->layout.cells;
    int y = canvas->layout.axis.y, end = cells.x + cells.width;
    grid_printf(grid, 1, y, canvas->layout.labels.width - 2, STYLE_DIM, "%s wide",
                format_duration(scene->to_ns - scene->from_ns).text);
    grid_fill(grid, (struct rect){cells.x, y, cells.width, 1}, L'─', STYLE_DIM);

    bool following = scene->is_moving && !canvas->state->paused;
    int64_t origin_ns = following ? scene->to_ns : catalog_run(scene->status.catalog)->start_ns;
    int spacing = TICK_SPACING + (!following && cell_ns(canvas) < 10 * MICROSECOND ? 6 : 0);
    int64_t step_ns = round_step(MIN(cell_ns(canvas), END_OF_TIME / 256) * spacing);
    int64_t first_ns = following ? scene->from_ns : MAX(scene->from_ns, origin_ns);
    for (int64_t offset_ns = (first_ns - origin_ns) / step_ns * step_ns;
         origin_ns + offset_ns < scene->to_ns; offset_ns += step_ns) {
        int x = cells.x + column_at(canvas, origin_ns + offset_ns);
        if (origin_ns + offset_ns < scene->from_ns || end - x < spacing - 3)
            continue;
        grid_put(grid, x, y, L'┬', STYLE_DIM);
        if (following)
            grid_printf(grid, x + 1, y, end - x - 1, STYLE_DIM, " -%s ",
                        format_duration(-offset_ns).text);
        else
            put_offset(grid, x + 1, y, end - x - 1, offset_ns, step_ns);
    }
    if (following && cells.width > 4)
        grid_text(grid, end - 4, y, 4, STYLE_DIM, " now");
}

/* How many cells from the first are filled by one event, or by a crowd of the same. */
static int slice_length(const struct cell *cells, int count)
{
    int length = 0;
    while (length < count && cells[length].busy >= NEARLY_FULL && cells[length].op == cells[0].op &&
           (length < SHORTEST_LABEL || cells[length].starts == 0 || cells[length - 1].starts > 0))
        length++;
    return length;
}

static void draw_cells(const struct canvas *canvas, const struct cell *cells, int y)
{
    const struct catalog *catalog = canvas->scene->cells.catalog;
    struct rect area = canvas->layout.cells;
    /* The height is the busy share. The tallest stops short, so that lanes stay apart. */
    for (int i = 0; i < area.width; i++)
        if (cells[i].busy)
            grid_put(canvas->grid, area.x + i, y, L'▁' + cells[i].busy / (NEARLY_FULL / 6),
                     op_color(catalog, cells[i].op));
    for (int i = 0, length; i < area.width; i += MAX(length, 1)) {
        length = slice_length(cells + i, area.width - i);
        if (length < SHORTEST_LABEL)
            continue;
        /* The last cell stays lower, to mark where the slice ends. */
        unsigned color = op_color(catalog, cells[i].op);
        const char *name = catalog_text(catalog, catalog_op(catalog, cells[i].op)->short_name);
        grid_fill(canvas->grid, (struct rect){area.x + i, y, length - 1, 1}, L'█', color);
        grid_printf(canvas->grid, area.x + i, y, length - 1, STYLE_REVERSE | color, "%.*s",
                    (int)text_fit(name, length - 1), name);
    }
}

/* From the later of its launch and the lane's last known work, up to the present. */
static void draw_pending(const struct canvas *canvas, const struct pending *pending,
                         const struct cell *cells, int y)
{
    const struct catalog *catalog = canvas->scene->pending.catalog;
    struct rect area = canvas->layout.cells;
    int end = column_at(canvas, canvas->scene->now_ns), first = end;
    for (int launch = column_at(canvas, pending->since_ns);
         first > launch && !cells[first - 1].busy;)
        first--;
    grid_fill(canvas->grid, (struct rect){area.x + first, y, end - first, 1}, L'░', STYLE_DIM);
    const char *name = catalog_text(catalog, catalog_op(catalog, pending->op)->short_name);
    if (end - first > 12)
        grid_printf(canvas->grid, area.x + first + 1, y, end - first - 2, 0,
                    pending->count ? " waiting for %s " : " in %s ", name);
}

static void draw_gaps(const struct canvas *canvas, uint32_t process, const struct cell *cells,
                      int y)
{
    const struct catalog *catalog = canvas->scene->status.catalog;
    struct rect area = canvas->layout.cells;
    for (uint32_t id = 1; id <= catalog_count(catalog, GPUTOP_DEF_GAP); id++) {
        const struct gputop_gap *gap = catalog_gap(catalog, id);
        bool hides_events =
            gap->reason != GPUTOP_GAP_UNLINKED && (gap->reason != GPUTOP_GAP_UNRECORDED ||
                                                   !reply_status(&canvas->scene->status)->is_live);
        if (!hides_events || (gap->process && gap->process != process) ||
            gap->to_ns < canvas->scene->from_ns)
            continue;
        int last = MIN(column_at(canvas, gap->to_ns), area.width - 1);
        for (int i = column_at(canvas, gap->from_ns); i <= last; i++)
            if (!cells[i].busy)
                grid_put(canvas->grid, area.x + i, y, '?', COLOR_WARNING);
    }
}

static void draw_row(const struct canvas *canvas, const struct timeline_row *row,
                     const struct cell *cells, int y)
{
    const struct scene *scene = canvas->scene;
    const struct catalog *catalog = scene->status.catalog;
    const struct gputop_lane *lane = catalog_lane(catalog, row->lane);
    char *label = row->lane ? lane_label(catalog, row->lane) : process_label(catalog, row->process);
    int width = canvas->layout.labels.width - 2;
    if (!row->lane)
        grid_text(canvas->grid, 1, y, canvas->grid->width - 1, STYLE_BOLD, label);
    else if (lane->kind == GPUTOP_LANE_STREAM)
        grid_printf(canvas->grid, 1, y, width, 0, "GPU%u %s",
                    catalog_device(catalog, lane->device)->number, label);
    else
        grid_text(canvas->grid, 1, y, width, COLOR_CALL, label);
    free(label);
    if (!row->lane)
        return;
    draw_gaps(canvas, row->process, cells, y);
    draw_cells(canvas, cells, y);
    for (size_t i = 0; i < REPLY_COUNT(&scene->pending, struct pending); i++)
        if (REPLY_ROWS(&scene->pending, struct pending)[i].lane == row->lane)
            draw_pending(canvas, &REPLY_ROWS(&scene->pending, struct pending)[i], cells, y);
}

static void draw_lanes(const struct canvas *canvas)
{
    const struct scene *scene = canvas->scene;
    struct rect area = canvas->layout.cells;
    int shown = MIN((int)REPLY_COUNT(&scene->cells, struct cell) / area.width, area.height);
    shown = MIN(shown, (int)scene->rows.count - scene->first_row);
    for (int i = 0; i < shown; i++)
        draw_row(canvas, &scene->rows.at[scene->first_row + i],
                 REPLY_ROWS(&scene->cells, struct cell) + (size_t)i * (size_t)area.width,
                 area.y + i);

    int x = 1, y = area.y + area.height, below = (int)scene->rows.count - scene->first_row - shown;
    if (y >= canvas->layout.key_bar.y)
        return;
    if (scene->first_row > 0 || below > 0)
        x += grid_printf(canvas->grid, x, y, canvas->grid->width, STYLE_DIM,
                         "%d more above, %d below (PgUp, PgDn)  ", scene->first_row, below);
    int64_t kept_from_ns = reply_status(&scene->status)->complete_from_ns;
    if (kept_from_ns > MAX(scene->from_ns, 0))
        grid_printf(
            canvas->grid, x, y, canvas->grid->width - x, COLOR_WARNING,
            "Events before %s are no longer at hand.",
            format_elapsed(kept_from_ns - catalog_run(scene->status.catalog)->start_ns).text);
}

static void explain_emptiness(const struct canvas *canvas)
{
    struct rect area = canvas->layout.body;
    area = (struct rect){3, area.y + MIN(2, area.height), area.width - 6, area.height - 2};
    area.y += grid_paragraph(canvas->grid, area, STYLE_BOLD, "No CUDA work has been seen.");
    area.height--;
    if (reply_status(&canvas->scene->status)->has_output)
        grid_paragraph(canvas->grid, area, 0, "Press 4 for the job's output.");
}

void draw_timeline_view(struct canvas *canvas)
{
    if (canvas->scene->rows.count == 0) {
        explain_emptiness(canvas);
        return;
    }
    if (canvas->layout.cells.width > 0 && canvas->layout.axis.height > 0) {
        draw_axis(canvas);
        draw_lanes(canvas);
    }
    draw_kernel_table(canvas, canvas->layout.kernels);
    draw_callers(canvas, canvas->layout.callers);
}
