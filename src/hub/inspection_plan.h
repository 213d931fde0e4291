/* inspection_plan.h: what the options ask to have found out inside kernels. Zeroed is nothing. */
#pragma once

#include <stdbool.h>

#include "ipc/protocol.h"

#define DEFAULT_INTERVAL_LOG2 16

struct inspection_plan {
    bool samples;
    bool keeps_to_traced;            /* sampling is too slow to switch at a capture range's edges */
    uint32_t interval_log2;          /* 0 for the default */
    int64_t sampling_ns;             /* 0 for the default */
    char counters[MAX_COUNTER_TEXT]; /* of the top kernels, and for the viewer's key */
};
