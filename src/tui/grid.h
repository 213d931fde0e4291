/* grid.h: a screen as cells. It knows nothing of curses, so screens can be tested as text.
 * Drawing is clipped, and only printable characters ever get in. */
#pragma once

#include "base/bytes.h"

enum color {
    COLOR_PLAIN,
    COLOR_ACCENT,
    COLOR_GOOD,
    COLOR_WARNING,
    COLOR_COPY,
    COLOR_CALL,
    COLOR_FIRST_KERNEL,
    COLOR_COUNT = COLOR_FIRST_KERNEL + 10,
};

/* A style is a colour plus any of these. */
enum {
    STYLE_COLOR_MASK = 0xff,
    STYLE_BOLD = 0x100,
    STYLE_DIM = 0x200,
    STYLE_REVERSE = 0x400
};

struct glyph {
    uint32_t character; /* 0 in the right half of a wide one */
    uint32_t style;
};

struct grid {
    int width, height;
    bool ascii;
    struct glyph *glyphs;
};

struct rect {
    int x, y, width, height;
};

/* Also clears it. The grid starts zeroed. */
void grid_resize(struct grid *grid, int width, int height);
void grid_free(struct grid *grid);
void grid_put(struct grid *grid, int x, int y, uint32_t character, unsigned style);
void grid_fill(struct grid *grid, struct rect area, uint32_t character, unsigned style);
/* These return the columns used. Text that does not fit ends in an ellipsis. */
int grid_text(struct grid *grid, int x, int y, int width, unsigned style, const char *text);
int grid_printf(struct grid *grid, int x, int y, int width, unsigned style, const char *format, ...)
    __attribute__((format(printf, 6, 7)));
/* Breaks at spaces where it can. Returns the rows used; with a NULL grid, only measures. */
int grid_paragraph(struct grid *grid, struct rect area, unsigned style, const char *text);
/* A line for each row, without trailing spaces. */
void grid_to_text(const struct grid *grid, struct bytes *out);

int text_columns(const char *text);
/* How many bytes of the text's first line fit, though at least one character's. */
size_t text_fit(const char *text, int width);
