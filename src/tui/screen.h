/* screen.h: one whole screen, from a scene and the user's choices. */
#pragma once

#include "tui/grid.h"
#include "tui/scene.h"

/* `message` is optional, and covers the key bar. Returns how far the view can scroll. */
int screen_draw(struct grid *grid, const struct scene *scene, const struct view_state *state,
                const char *message);
