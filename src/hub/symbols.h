/* symbols.h: native frames. A frame exists at once, and gets its name and line a moment later. */
#pragma once

#include "hub/worker.h"
#include "trace/catalog.h"

struct symbols;

struct symbols *symbols_new(struct catalog *catalog, struct worker *worker);
/* The frame for a return address in a module (a string, or 0 if it is in none). */
uint32_t symbols_frame(struct symbols *symbols, uint32_t module, uint64_t address);
/* Has the worker name the frames made since the last call. */
void symbols_flush(struct symbols *symbols);
