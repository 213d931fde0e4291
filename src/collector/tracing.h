/* tracing.h: the collector's state. Used by the sender, and before it starts.
 *
 *   dormant   CUPTI is not subscribed to: there is no hub, it asked for this, or CUPTI failed
 *   tracing   events are being collected
 *   yielded   another profiler has CUPTI, and we make no further calls to it */
#pragma once

#include <stdbool.h>

#include "gputop/records.h"

enum gputop_process_state tracing_state(void);
/* From dormant. A refusal leaves a notice, and is final. */
void tracing_start(void);
/* To dormant, with every record handed back, finished or not. */
void tracing_stop(void);
/* Asks for the finished records or, when `everything`, for the unfinished ones too. */
void tracing_flush(bool everything);
