#include "tui/layout.h"

#include "base/numbers.h"
#include "formats/report.h"

#define MIN_KERNEL_ROWS 6
#define NARROWEST_WITH_CALLERS 78

static struct rect take_top(struct rect *area, int height)
{
    struct rect top = *area;
    top.height = CLAMP(height, 0, area->height);
    area->y += top.height;
    area->height -= top.height;
    return top;
}

static struct rect take_left(struct rect *area, int width)
{
    struct rect left = *area;
    left.width = CLAMP(width, 0, area->width);
    area->x += left.width;
    area->width -= left.width;
    return left;
}

void layout_notices(const struct scene *scene, struct bytes *text)
{
    report_warnings(scene->status.catalog, "", text);
}

static int notice_rows(const struct scene *scene, const struct view_state *state)
{
    struct bytes text = {0};
    layout_notices(scene, &text);
    struct rect area = {.width = state->width - 2, .height = state->height / 6};
    int rows = grid_paragraph(NULL, area, 0, bytes_as_text(&text));
    vector_free(&text);
    return rows;
}

static void divide_timeline(struct layout *layout, int lanes)
{
    struct rect rest = layout->body;
    layout->axis = take_top(&rest, 1);
    int most = MAX(rest.height - MAX(MIN_KERNEL_ROWS, rest.height * 2 / 5), rest.height / 2);
    layout->cells = take_top(&rest, MIN(lanes, most));
    layout->labels = take_left(&layout->cells, MIN(rest.width >= 110 ? 23 : 17, rest.width / 3));
    layout->cells.width = CLAMP(layout->cells.width - 1, 0, MAX_QUERY_WIDTH);
    take_top(&rest, 1);
    layout->kernels =
        take_left(&rest, rest.width < NARROWEST_WITH_CALLERS ? rest.width : rest.width * 66 / 100);
    layout->callers = rest;
}

struct layout layout_screen(const struct scene *scene, const struct view_state *state)
{
    struct layout layout;
    struct rect rest = {.width = state->width, .height = state->height};
    int devices = (int)catalog_count(scene->status.catalog, GPUTOP_DEF_DEVICE);
    /* GPUs share rows when a row each would leave too little for the rest. */
    int most_rows = MAX(state->height / 5, 1), columns = (devices + most_rows - 1) / most_rows;
    layout.title = take_top(&rest, 1);
    layout.devices = take_top(&rest, devices ? (devices + columns - 1) / columns : 0);
    layout.notices = take_top(&rest, notice_rows(scene, state));
    layout.tabs = take_top(&rest, 1);
    layout.body = take_top(&rest, rest.height - 1);
    layout.key_bar = rest;
    divide_timeline(&layout, (int)scene->rows.count);
    return layout;
}
