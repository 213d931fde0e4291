/* json_syntax.h: whether text is JSON. */
#pragma once

#include <stdbool.h>

/* Also false for invalid UTF-8, and for exponents, which no time or count may have. */
bool is_json(const char *text);
/* The same where they may occur, as in hardware counters. */
bool is_json_with_exponents(const char *text);
