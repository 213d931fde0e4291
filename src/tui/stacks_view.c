/* stacks_view.c: what launched the selected kernel, innermost call first. */
#include <string.h>

#include "base/numbers.h"
#include "base/text.h"
#include "base/units.h"
#include "tui/views.h"

/* Lines are counted whether or not they fall in the area. */
struct listing {
    struct grid *grid;
    struct rect area;
    int line; /* negative while above it */
};

/* Frees the text. `aside` goes on the right where there is room. */
static void add_line(struct listing *listing, unsigned style, char *text, const char *aside)
{
    struct rect area = listing->area;
    int line = listing->line++;
    if (line >= 0 && line < area.height) {
        int used = grid_text(listing->grid, area.x, area.y + line, area.width, style, text);
        int aside_width = text_columns(aside);
        if (used + 2 + aside_width <= area.width)
            grid_text(listing->grid, area.x + area.width - aside_width, area.y + line, aside_width,
                      STYLE_DIM, aside);
    }
    free(text);
}

/* The place comes first, since it is what must survive in a narrow column. */
static char *brief_label(const struct catalog *catalog, const struct outline_line *line)
{
    const struct gputop_frame *frame = catalog_frame(catalog, line->frame);
    char *label = outline_label(catalog, line);
    if (line->kind != LINE_MINE || !frame->file || !frame->line)
        return label;
    char *place = xasprintf("%s:%u", path_name(catalog_text(catalog, frame->file)), frame->line);
    int name_length = (int)(strlen(label) - strlen(place) - strlen(" ()"));
    char *brief = xasprintf("%s  %.*s", place, name_length, label);
    free(place);
    free(label);
    return brief;
}

void draw_callers(const struct canvas *canvas, struct rect area)
{
    const struct reply *stacks = &canvas->scene->figures.stacks;
    if (area.width == 0)
        return;
    grid_fill(canvas->grid, (struct rect){area.x, area.y, 1, area.height}, L'│', STYLE_DIM);
    struct listing listing = {canvas->grid, {area.x + 2, area.y, area.width - 3, area.height}, 0};
    add_line(&listing, STYLE_BOLD | COLOR_ACCENT,
             stacks->head.all_rows > 1
                 ? xasprintf("Launched from (1 of %s)", format_count(stacks->head.all_rows).text)
                 : xstrdup("Launched from"),
             "");
    struct outliner outliner = {.catalog = stacks->catalog, .rules = &canvas->state->rules};
    if (REPLY_COUNT(stacks, struct stack_total) > 0)
        outline_stack(&outliner, REPLY_ROWS(stacks, struct stack_total)->stack);
    bool has_mine = outline_innermost(&outliner, LINE_MINE) != NULL;
    for (size_t i = outliner.lines.count; i-- > 0;) {
        const struct outline_line *line = &outliner.lines.at[i];
        if (line->kind != LINE_FOLD || !has_mine)
            add_line(&listing, line_style(line->kind), brief_label(stacks->catalog, line), "");
    }
    outliner_free(&outliner);
}

/* `source_line` is optional, and belongs to the innermost of the user's frames. */
static void list_frames(struct listing *listing, const struct outliner *outliner,
                        const char *source_line)
{
    const struct catalog *catalog = outliner->catalog;
    if (outliner->lines.count == 0)
        add_line(listing, STYLE_DIM, xstrdup("  (no stack)"), "");
    for (size_t i = outliner->lines.count; i-- > 0;) {
        const struct outline_line *line = &outliner->lines.at[i];
        char *label = outline_label(catalog, line);
        uint32_t module = catalog_frame(catalog, line->frame)->module;
        if (line->kind == LINE_FOLD)
            add_line(listing, STYLE_DIM,
                     xasprintf("  … %u frame%s %s", line->folded, plural(line->folded), label), "");
        else
            add_line(listing, line_style(line->kind), xasprintf("  %s", label),
                     path_name(catalog_text(catalog, module)));
        free(label);
        if (source_line && line == outline_innermost(outliner, LINE_MINE))
            add_line(listing, 0, xasprintf("    │ %s", source_line), "");
    }
}

void draw_stacks_view(struct canvas *canvas)
{
    const struct figures *figures = &canvas->scene->figures;
    const struct reply *stacks = &figures->stacks;
    struct rect area = canvas->layout.body;
    int used = draw_kernel_details(
        canvas, (struct rect){area.x, area.y, area.width, MIN(area.height / 3, 4)});
    struct listing listing = {canvas->grid,
                              {area.x + 1, area.y + used, area.width - 2, area.height - used},
                              -canvas->state->scroll};
    struct outliner outliner = {.catalog = stacks->catalog, .rules = &canvas->state->rules};
    size_t count = REPLY_COUNT(stacks, struct stack_total);
    if (count == 0)
        add_line(&listing, STYLE_DIM, xstrdup("No kernel to show."), "");
    for (size_t i = 0; i < count; i++) {
        const struct stack_total *row = &REPLY_ROWS(stacks, struct stack_total)[i];
        add_line(&listing, 0, xstrdup(""), "");
        add_line(&listing, STYLE_BOLD | COLOR_ACCENT,
                 xasprintf("Stack %zu of %s: %s%% of its time, %s in %s launch%s", i + 1,
                           format_count(stacks->head.all_rows).text,
                           format_percent((double)row->total_ns, (double)stacks->head.all_ns).text,
                           format_duration((int64_t)row->total_ns).text,
                           format_count(row->count).text, row->count == 1 ? "" : "es"),
                 "");
        outline_stack(&outliner, row->stack);
        list_frames(&listing, &outliner, i == 0 ? figures->source_line : NULL);
    }
    outliner_free(&outliner);
    canvas->scroll_limit = MAX(listing.line + canvas->state->scroll - listing.area.height, 0);
}
