/* layout.h: where everything goes on a screen of any size. Nothing here draws. */
#pragma once

#include "tui/grid.h"
#include "tui/scene.h"

/* Where there is no room, a rectangle has no height or no width. */
struct layout {
    struct rect title, devices, notices, tabs, body, key_bar;
    /* The body of the timeline view: */
    struct rect axis, labels, cells, kernels, callers;
};

/* Needs the scene's status and rows. */
struct layout layout_screen(const struct scene *scene, const struct view_state *state);
/* The trace's notices as lines of text. */
void layout_notices(const struct scene *scene, struct bytes *text);
