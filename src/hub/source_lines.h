/* source_lines.h: the file and line of an address, and the calls inlined there, from DWARF. */
#pragma once

#include <stdint.h>

#include "base/memory.h"

/* The strings may be NULL, and their user frees them. */
struct source_place {
    char *function, *file;
    uint32_t line;
};

struct source_places {
    VECTOR(struct source_place) innermost_first;
};

struct source_lines;

/* NULL if neither the file nor the system's debug package for it has any. */
struct source_lines *source_lines_open(const char *path);
/* Accepts NULL. */
void source_lines_free(struct source_lines *lines);
/* Adds a place for each inlined call, and last one for the function that holds them. */
void source_lines_find(struct source_lines *lines, uint64_t address, struct source_places *places);
