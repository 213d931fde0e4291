#include "tui/screen.h"

#include <string.h>

#include "base/numbers.h"
#include "tui/keys.h"
#include "tui/tree_cursor.h"
#include "tui/views.h"

#define MESSAGE_ROWS 4
#define HELP_KEY_COLUMNS 17

static const struct {
    const char *name;
    void (*draw)(struct canvas *canvas);
} views[VIEW_COUNT] = {
    [VIEW_TIMELINE] = {"Timeline", draw_timeline_view},
    [VIEW_KERNELS] = {"Kernels", draw_kernels_view},
    [VIEW_STACKS] = {"Stacks", draw_stacks_view},
    [VIEW_OUTPUT] = {"Output", draw_output_view},
};

static void draw_notices(const struct canvas *canvas)
{
    struct bytes text = {0};
    struct rect area = canvas->layout.notices;
    layout_notices(canvas->scene, &text);
    grid_paragraph(canvas->grid, (struct rect){1, area.y, area.width - 2, area.height},
                   COLOR_WARNING, bytes_as_text(&text));
    vector_free(&text);
}

static void draw_tabs(const struct canvas *canvas)
{
    struct rect area = canvas->layout.tabs;
    const struct catalog *catalog = canvas->scene->status.catalog;
    const char *job = catalog_text(catalog, catalog_run(catalog)->job);
    int x = 0;
    for (enum view view = 0; area.height > 0 && view < VIEW_COUNT; view++) {
        bool current = view == canvas->state->view;
        x += grid_printf(canvas->grid, x, area.y, area.width - x,
                         current ? STYLE_BOLD | COLOR_ACCENT : 0, current ? "[%d %s] " : " %d %s  ",
                         view + 1, views[view].name);
    }
    int job_x = area.width - text_columns(job) - (int)sizeof "job ";
    if (area.height > 0 && *job && job_x > x)
        grid_printf(canvas->grid, job_x, area.y, area.width - job_x, STYLE_DIM, "job %s", job);
}

static void draw_key_bar(struct grid *grid, const struct view_state *state, struct rect area)
{
    int x = 1;
    for (const struct binding *row = bindings; area.height > 0 && row < bindings + binding_count;
         row++) {
        if (!row->hint || !(row->hint_views & 1U << state->view) ||
            (row->action == ACTION_TYPE && !state->can_type) ||
            x + text_columns(row->hint) > area.width)
            continue;
        int key_length = (int)strcspn(row->hint, " ");
        x += grid_printf(grid, x, area.y, area.width, STYLE_BOLD | COLOR_ACCENT, "%.*s", key_length,
                         row->hint);
        x += grid_text(grid, x, area.y, area.width, 0, row->hint + key_length) + 2;
    }
}

static void draw_help(struct grid *grid)
{
    int y = 1, x = 2 + HELP_KEY_COLUMNS;
    grid_fill(grid, (struct rect){0, y, grid->width, grid->height}, ' ', 0);
    grid_text(grid, 1, y++, grid->width - 1, STYLE_BOLD, "Keys (any key closes this)");
    for (const struct binding *row = bindings; row < bindings + binding_count; row++) {
        if (!row->help)
            continue;
        grid_text(grid, 2, y, HELP_KEY_COLUMNS, STYLE_BOLD | COLOR_ACCENT, row->key_names);
        grid_text(grid, x, y++, grid->width - x, 0, row->help);
    }
    static const char *const legend[][2] = {
        {"▁▃▅▇", "in the timeline: the share of that time a lane was busy"},
        {"░░░░", "a call in progress, or kernels launched and not yet reported"},
        {"????", "a gap: events were lost or not traced"}};
    for (size_t i = 0; i < COUNT_OF(legend); i++, y++) {
        grid_text(grid, 2, y, HELP_KEY_COLUMNS, 0, legend[i][0]);
        grid_text(grid, x, y, grid->width - x, 0, legend[i][1]);
    }
}

static void draw_message(struct grid *grid, unsigned style, const char *message)
{
    struct rect area = {1, 0, grid->width - 2, MIN(MESSAGE_ROWS, grid->height)};
    area.height = grid_paragraph(NULL, area, style, message);
    area.y = grid->height - area.height;
    grid_fill(grid, (struct rect){0, area.y, grid->width, area.height}, ' ', style);
    grid_paragraph(grid, area, style, message);
}

int screen_draw(struct grid *grid, const struct scene *scene, const struct view_state *state,
                const char *message)
{
    struct canvas canvas = {.grid = grid, .scene = scene, .state = state};
    grid_resize(grid, state->width, state->height);
    if (scene->status.catalog) {
        canvas.layout = layout_screen(scene, state);
        draw_title(&canvas);
        draw_devices(&canvas);
        draw_notices(&canvas);
        draw_tabs(&canvas);
        enum tree_shape shape;
        (tree_shape_for(state, &shape) ? draw_tree_view : views[state->view].draw)(&canvas);
        draw_key_bar(grid, state, canvas.layout.key_bar);
    }
    if (state->mode == MODE_HELP)
        draw_help(grid);
    else if (state->mode == MODE_ASKING_TO_QUIT)
        draw_message(grid, STYLE_REVERSE | COLOR_WARNING,
                     "The job is still running.  l leave it running   i interrupt it   Esc cancel");
    else if (state->mode == MODE_TYPING)
        draw_message(grid, STYLE_REVERSE | COLOR_WARNING, "Keys go to the job. Esc ends this.");
    else if (message)
        draw_message(grid, STYLE_REVERSE, message);
    return canvas.scroll_limit;
}
