/* driver_api.h: which driver calls are host tasks, and what their arguments tell us. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "collector/libraries.h"
#include "gputop/records.h"

struct driver_call {
    enum gputop_task task;
    char name[48];          /* without version and stream suffixes */
    bool per_thread_stream; /* stream 0 means the thread's own */
    /* Either may be NULL. */
    CUstream (*stream)(const void *arguments);
    uint64_t (*allocated_bytes)(const void *arguments);
};

/* Going by name, not number, covers calls newer than our headers. False if it is no host task. */
bool driver_call_describe(const char *function_name, struct driver_call *call);
