/* tracing.h: the collector's state. Used by the sender, and before it starts.
 *
 *   dormant   CUPTI records nothing: there is no hub, it asked for this, or CUPTI failed
 *   tracing   events are being collected, or those of a stretch that has ended are awaited
 *   yielded   another profiler has CUPTI, and we make no calls to it */
#pragma once

#include <stdbool.h>

#include "ipc/protocol.h"

/* Loads CUPTI without starting it, so that the job's profilers are seen even while dormant. */
void tracing_prepare(void);
enum gputop_process_state tracing_state(void);
/* To be called every tick. A refusal by CUPTI leaves a notice, and is final. Returns whether it
 * has just stopped, with every record handed back. */
bool tracing_follow(struct wire_order order);
/* The same for when nobody listens: it waits for no work, and lets go of CUPTI altogether. That
 * may take more than one call. */
bool tracing_abandon(bool is_last_call);
/* After either, once the records have been read. */
void tracing_end_turn_if_idle(void);
/* Asks for the finished records or, when `everything`, for the unfinished ones too. */
void tracing_flush(bool everything);
/* The time that starting and stopping have taken since the last call. */
int64_t tracing_take_switching_ns(void);
