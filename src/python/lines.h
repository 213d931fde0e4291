/* lines.h: CPython's line tables. */
#pragma once

#include "base/bytes.h"

/* The line of the instruction at a byte offset in the bytecode, or 0 if it has none. */
uint32_t python_line(unsigned minor, struct cursor table, uint32_t first_line, uint32_t offset);
