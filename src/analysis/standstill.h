/* standstill.h: the stretch at a trace's end in which no GPU work finished, and who was there. */
#pragma once

#include "analysis/unfinished.h"

struct presence {
    uint32_t process;
    int64_t until_ns;
};

struct standstill {
    int64_t least_ns; /* that counts, whatever the job */
    int64_t until_ns;
    VECTOR(struct presence) present; /* the CUDA processes that were there when it began */

    /* What the run's kernels tell: */
    struct collective_names collectives;
    int64_t longest_kernel_ns, longest_collective_ns; /* the first is of the others */
    bool trains;
};

/* By a brief status alone. */
bool standstill_is_possible(const struct reply *status);
/* Sets the inquiry's times too. False if there is none. The caller frees it either way. */
bool standstill_find(struct inquiry *inquiry, struct standstill *standstill);
void standstill_free(struct standstill *standstill);
