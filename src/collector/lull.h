/* lull.h: a moment in which no thread is inside a call that may queue GPU work.
 *
 * CUPTI must see the end of each such call that it saw begin, and stops looking once its last kind
 * of record is disabled. Otherwise 13.0 corrupts the heap or crashes, and 13.5 never records that
 * thread's kernels again. A job that keeps the GPU's queue full is in such a call most of the time.
 * Unlike a hold, a lull does not wait for the GPU. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* For each such call that begins while the gate is closed. It may wait for a moment. */
void lull_enter_call(uint32_t correlation);
/* For every call. It costs one load while none is under way. */
void lull_leave_call(uint32_t correlation);

/* For the sender alone. */
/* As callbacks begin to come: earlier calls have ended unseen. */
void lull_forget_calls(void);
/* Keeps new calls back until those under way have returned. False if they have not within a few
 * milliseconds, or if that was so a moment ago. Otherwise they stay back until lull_end. */
bool lull_begin(void);
void lull_end(void);
