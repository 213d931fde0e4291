/* nvml.h: readings from the driver's management library. Only ever reads; not thread-safe. */
#pragma once

#include "trace/query.h"

struct nvml_reading {
    uint64_t counters[COUNTER_KINDS];
    uint32_t known; /* a bit for each counter */
    bool has_index;
    unsigned index;
    /* 0 or empty if unknown: */
    uint64_t memory_bytes;
    unsigned power_limit_mw, max_sm_mhz, max_memory_mhz;
    char driver_version[96];
};

/* Whether a CUDA program could find a driver here. */
bool driver_is_installed(void);
/* `uuid` is as CUDA gives it, without a prefix. `with_limits` also reads what seldom changes.
 * Whatever cannot be read stays unknown. */
struct nvml_reading nvml_read(const char *uuid, bool with_limits);
