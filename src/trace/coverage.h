/* coverage.h: how long anything at all was running, given intervals in any order. */
#pragma once

#include <stdint.h>

#include "base/memory.h"

struct interval {
    int64_t from_ns, to_ns;
};

/* A zeroed coverage is empty. */
struct coverage {
    VECTOR(struct interval) merged; /* sorted and disjoint */
    VECTOR(struct interval) fresh;
    int64_t total_ns;
    int64_t settled_until_ns;
};

void coverage_free(struct coverage *coverage);
void coverage_add(struct coverage *coverage, int64_t from_ns, int64_t to_ns);
int64_t coverage_total(struct coverage *coverage);
/* Bounds its memory by forgetting old intervals, though not their total. It keeps those after
 * `open_from_ns`, which work still to be reported may overlap, unless they run into millions.
 * Work that reaches back into the forgotten time counts only from there. */
void coverage_settle(struct coverage *coverage, int64_t open_from_ns);
