/* activity.h: GPU work, from CUPTI's activity records. */
#pragma once

#include "collector/buffers.h"
#include "gputop/records.h"

/* Around one launch inside a hold, on its thread. To time kernels that may overlap, CUPTI adds
 * instructions to each block, which counters would count as the kernel's. The sender
 * calls the second too, in case that thread failed to. */
void activity_trace_serially(void);
void activity_trace_concurrently(void);

/* For the sender alone. */
CUptiResult activity_enable(void);
/* Only in a lull, unless CUPTI cannot stop anyway. */
void activity_disable(void);
/* Has every record handed back, finished or not. */
void activity_take_back_buffers(void);
/* Turns the buffers into events and releases them. Returns how many records CUPTI dropped. */
uint64_t activity_read(struct activity_buffer *buffers,
                       void (*consume)(const struct gputop_event *events, size_t count));
