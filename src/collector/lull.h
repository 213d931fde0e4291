/* lull.h: a moment in which no thread is inside a call that may queue GPU work.
 *
 * CUPTI must see the end of each such call that it saw begin, and stops looking once its records
 * are disabled. Otherwise 13.0 can corrupt the heap, and 13.5 never records that
 * thread's kernels again. A job that keeps the GPU's queue full is in such a call most of the time.
 * Unlike a hold, a lull does not wait for the GPU. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* For each such call that is not traced. It may wait for a moment. */
void lull_enter_call(uint32_t correlation);
/* For every call. It costs one load while none is under way. */
void lull_leave_call(uint32_t correlation);

/* For the sender alone. */
/* As callbacks begin to come: earlier calls have ended unseen. */
void lull_forget_calls(void);
/* Keeps new calls back until those under way have returned, traced ones included, and from then
 * until lull_end. False if they have not within a moment, or within a second if it insists. */
bool lull_begin(bool insists, bool (*has_traced_calls)(void));
void lull_end(void);
