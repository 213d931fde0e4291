/* kernels_view.c: the kernels that take the time. */
#include "base/numbers.h"
#include "base/units.h"
#include "tui/views.h"

#define NARROWEST_NAME 26
#define DETAIL_ROWS 5

enum column {
    SHARE,
    CALLS,
    MEAN,
    P99,
    TOTAL,
    P50,
    LONGEST,
    COLUMNS
};

/* In the order in which they get room. */
static const struct {
    const char *title;
    int width;
} columns[COLUMNS] = {{"GPU%", 6},  {"calls", 10}, {"mean", 9}, {"p99", 9},
                      {"total", 9}, {"p50", 9},    {"max", 9}};
static const enum column left_to_right[COLUMNS] = {SHARE, TOTAL, CALLS, MEAN, P50, P99, LONGEST};

static struct label cell_text(enum column column, const struct name_total *row, uint64_t all_ns)
{
    if (column == SHARE)
        return format_percent((double)row->total_ns, (double)all_ns);
    if (column == CALLS)
        return row->count < 10000000 ? format_count(row->count) : format_rounded(row->count);
    const uint64_t durations[COLUMNS] = {[MEAN] = row->total_ns / MAX(row->count, 1),
                                         [P99] = row->p99_ns,
                                         [TOTAL] = row->total_ns,
                                         [P50] = row->p50_ns,
                                         [LONGEST] = row->max_ns};
    return format_duration((int64_t)durations[column]);
}

/* The headings, where `row` is NULL. */
static void draw_figures(const struct canvas *canvas, int x, int y, enum column shown,
                         unsigned style, const struct name_total *row)
{
    for (size_t i = 0; i < COLUMNS; i++) {
        enum column column = left_to_right[i];
        if (column >= shown)
            continue;
        int width = columns[column].width;
        uint64_t all_ns = canvas->scene->figures.totals.head.all_ns;
        grid_printf(canvas->grid, x, y, width, style, "%*s", width,
                    row ? cell_text(column, row, all_ns).text : columns[column].title);
        x += width;
    }
}

void draw_kernel_table(const struct canvas *canvas, struct rect area)
{

    const struct figures *figures = &canvas->scene->figures;
    struct grid *grid = canvas->grid;
    if (area.height == 0)
        return;
    int name_width = area.width - 1;
    enum column shown = 0;
    while (shown < COLUMNS &&
           name_width - columns[shown].width >= MAX(NARROWEST_NAME, area.width * 2 / 5))
        name_width -= columns[shown++].width;
    grid_printf(grid, area.x + 1, area.y, name_width - 1, STYLE_BOLD | COLOR_ACCENT,
                "Top kernels, %s", scope_name(figures->scope));
    draw_figures(canvas, area.x + name_width, area.y, shown, STYLE_BOLD | COLOR_ACCENT, NULL);

    int count = (int)REPLY_COUNT(&figures->totals, struct name_total), rows = area.height - 1;
    int selected = (int)scene_selected_index(canvas->scene, canvas->state);
    int first = MAX(MIN(selected - rows / 2, count - rows), 0);
    if (count == 0 && rows > 0)
        grid_text(grid, area.x + 3, area.y + 1, area.width - 3, STYLE_DIM, "none");
    for (int i = first; i < MIN(count, first + rows); i++) {
        const struct name_total *row = &REPLY_ROWS(&figures->totals, struct name_total)[i];
        const struct catalog *catalog = figures->totals.catalog;
        int y = area.y + 1 + i - first;
        unsigned style = i == selected ? STYLE_REVERSE : 0;
        grid_fill(grid, (struct rect){area.x + 3, y, area.width - 4, 1}, ' ', style);
        grid_put(grid, area.x, y, i == selected ? '>' : ' ', STYLE_BOLD);
        grid_put(grid, area.x + 1, y, L'■', op_color(catalog, row->op));
        grid_text(grid, area.x + 3, y, name_width - 3, style,
                  catalog_text(catalog, catalog_op(catalog, row->op)->short_name));
        draw_figures(canvas, area.x + name_width, y, shown, style, row);
    }
}

int draw_kernel_details(const struct canvas *canvas, struct rect area)
{
    const struct name_total *row = scene_selected(canvas->scene, canvas->state);
    const struct catalog *catalog = canvas->scene->figures.totals.catalog;
    if (!row || area.height < 2)
        return 0;
    const struct gputop_op *op = catalog_op(catalog, row->op);
    struct rect name = {area.x + 1, area.y, area.width - 2, area.height - 1};
    int rows = grid_paragraph(canvas->grid, name, STYLE_BOLD, catalog_text(catalog, op->name));
    grid_printf(canvas->grid, name.x, name.y + rows, name.width, 0,
                "grid %ux%ux%u  block %ux%ux%u  %u registers  %s shared%s", op->grid[0],
                op->grid[1], op->grid[2], op->block[0], op->block[1], op->block[2], op->registers,
                format_bytes((uint64_t)op->static_shared_bytes + op->dynamic_shared_bytes).text,
                op->flags & GPUTOP_OP_IN_GRAPH ? "  in a graph" : "");
    return rows + 1;
}

void draw_kernels_view(struct canvas *canvas)
{
    struct rect table = canvas->layout.body, details = table;
    details.height = MIN(DETAIL_ROWS, table.height / 3);
    table.height -= details.height;
    details.y += table.height;
    draw_kernel_table(canvas, table);
    if (details.height == 0)
        return;
    grid_fill(canvas->grid, (struct rect){1, details.y++, details.width - 2, 1}, L'─', STYLE_DIM);
    details.height--;
    draw_kernel_details(canvas, details);
}
