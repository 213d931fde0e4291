/* navigation.h: what the keys that only change the picture do. */
#pragma once

#include "tui/keys.h"
#include "tui/scene.h"

/* `scene` is what is on screen. Other actions are ignored. */
void navigate(struct view_state *state, const struct scene *scene, enum action action);
