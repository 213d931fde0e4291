/* render.h: screens as text. */
#pragma once

#include "trace/source.h"
#include "tui/state.h"

/* A group's setup: character widths need a UTF-8 locale. */
int use_utf8(void **unused);
/* A line for each row, without trailing spaces. The caller frees it. */
char *render(struct source *source, const struct view_state *state);
char *render_ascii(struct source *source, const struct view_state *state);
