/* browse.h: the viewer over a trace whose job we did not start. */
#pragma once

#include "cli/cli.h"

/* Takes the source over. Returns the exit status. */
int browse(const struct arguments *arguments, struct source *source);
