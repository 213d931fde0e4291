/* json_syntax.h: whether text is JSON. */
#pragma once

#include <stdbool.h>

/* Also false for invalid UTF-8, and for the exponents that gputop never writes. */
bool is_json(const char *text);
