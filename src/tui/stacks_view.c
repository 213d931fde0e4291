/* stacks_view.c: what launched the selected kernel, innermost call first. */
#include "base/numbers.h"
#include "base/text.h"
#include "base/units.h"
#include "trace/labels.h"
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

static bool says_little(const struct catalog *catalog, uint32_t frame)
{
    const struct gputop_frame *definition = catalog_frame(catalog, frame);
    return frame_is_cuda(catalog, frame) ||
           (definition->kind == GPUTOP_FRAME_NATIVE && !definition->function);
}

enum detail {
    NAMED_FRAMES,
    FOLDED_FRAMES,
    ALL_FRAMES
};

static void list_frames(struct listing *listing, const struct catalog *catalog, uint32_t stack,
                        enum detail detail, const char *indent)
{
    if (stack == 0)
        add_line(listing, STYLE_DIM, xasprintf("%s(no stack)", indent), "");
    /* With no names at all, addresses are what there is to show. */
    if (stack_caller(catalog, stack) == 0)
        detail = ALL_FRAMES;
    for (int folded = 0; stack != 0;) {
        uint32_t frame = catalog_stack(catalog, stack)->frame;
        uint32_t module = catalog_frame(catalog, frame)->module;
        const char *module_name = path_name(catalog_text(catalog, module));
        stack = catalog_stack(catalog, stack)->parent;
        uint32_t next = catalog_stack(catalog, stack)->frame;
        if (detail == ALL_FRAMES || !says_little(catalog, frame)) {
            char *label = frame_label(catalog, frame);
            add_line(listing, says_little(catalog, frame) ? STYLE_DIM : 0,
                     xasprintf("%s%s", indent, label), detail == NAMED_FRAMES ? "" : module_name);
            free(label);
        } else if (stack && says_little(catalog, next) &&
                   catalog_frame(catalog, next)->module == module) {
            folded++;
        } else {
            if (detail == FOLDED_FRAMES)
                add_line(listing, STYLE_DIM,
                         xasprintf("%s… %d frame%s", indent, folded + 1, folded ? "s" : ""),
                         module_name);
            folded = 0;
        }
    }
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
    if (REPLY_COUNT(stacks, struct stack_total) > 0)
        list_frames(&listing, stacks->catalog, REPLY_ROWS(stacks, struct stack_total)->stack,
                    NAMED_FRAMES, "");
}

void draw_stacks_view(struct canvas *canvas)
{
    const struct reply *stacks = &canvas->scene->figures.stacks;
    struct rect area = canvas->layout.body;
    int used = draw_kernel_details(
        canvas, (struct rect){area.x, area.y, area.width, MIN(area.height / 3, 4)});
    struct listing listing = {canvas->grid,
                              {area.x + 1, area.y + used, area.width - 2, area.height - used},
                              -canvas->state->scroll};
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
        list_frames(&listing, stacks->catalog, row->stack,
                    canvas->state->all_frames ? ALL_FRAMES : FOLDED_FRAMES, "  ");
    }
    canvas->scroll_limit = MAX(listing.line + canvas->state->scroll - listing.area.height, 0);
}
