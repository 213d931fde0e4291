/* views.h: drawing a scene. Each view is a file of its own and a row in screen.c's table. */
#pragma once

#include "tui/layout.h"

struct canvas {
    struct grid *grid;
    const struct scene *scene;
    const struct view_state *state;
    struct layout layout;
    int scroll_limit; /* set by a view that scrolls */
};

void draw_title(const struct canvas *canvas);
void draw_devices(const struct canvas *canvas);
void draw_timeline_view(struct canvas *canvas);
void draw_kernels_view(struct canvas *canvas);
void draw_stacks_view(struct canvas *canvas);
void draw_tree_view(struct canvas *canvas);
void draw_output_view(struct canvas *canvas);

/* Parts that views share. */
void draw_kernel_table(const struct canvas *canvas, struct rect area);
/* The selected kernel's name and shape. Returns the rows used. */
int draw_kernel_details(const struct canvas *canvas, struct rect area);
void draw_callers(const struct canvas *canvas, struct rect area);
/* For a line of a stack or a node of a call tree. */
unsigned line_style(uint32_t kind);
/* The same wherever the op appears. */
enum color op_color(const struct catalog *catalog, uint32_t id);
