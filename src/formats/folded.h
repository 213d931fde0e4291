/* folded.h: stacks as lines of "root;...;work microseconds", for flame graph tools. */
#pragma once

#include "formats/extract.h"

bool folded_write(struct extract *extract, int fd, const char *name, struct error *err);
