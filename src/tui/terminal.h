/* terminal.h: the one place that uses curses. */
#pragma once

#include "base/error.h"
#include "tui/grid.h"

/* The terminal to read keys from, if stdout is one and we are in its foreground; else -1. */
int terminal_find(void);
/* Whether TERM can show the viewer. Changes nothing that a job would inherit. */
bool terminal_check(struct error *err);

/* Takes the screen. Even a crash gives it back. */
bool terminal_open(int keyboard, struct error *err);
void terminal_close(void);
/* Stops the process, as Ctrl-Z does, with the screen given back meanwhile. */
void terminal_suspend(void);
/* Reads the size again, and has the next screen drawn in full. */
void terminal_refit(int *width, int *height);
bool terminal_is_ascii(void);
void terminal_show(const struct grid *grid);
/* A byte or an enum special_key, or -1 if none is waiting. */
int terminal_read_key(void);
