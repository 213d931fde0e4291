/* guests.h: the job's own profilers. Their calls to CUPTI pass through here, so that we can step
 * out before the first takes effect, and tell when they have finished. */
#pragma once

#include "collector/libraries.h"

/* The first is for the copy of CUPTI that we use, and the second for one other. */
void guests_watch(void *library);
void guests_watch_second(void *library);
/* That one cannot be watched, so we leave for good. */
void guests_note_third_copy(void);
/* The driver serves only the copy that was started first, even after that is shut down. So once we
 * have started ours, it takes the second's calls too, unless that is newer. Cheap to repeat. */
void guests_share_first(void *first_copy, void *second_copy);
/* What a function of the first copy was before it was watched. */
void *guests_original(void *function);

/* For the sender, and before it starts. */
bool guests_are_at_work(void);
/* Why CUPTI is not safe to use again in this process, or NULL. */
const char *guests_lasting_cause(void);
bool guests_record(CUpti_ActivityKind kind);
/* Once we have subscribed. */
void guests_note_start(void);
/* When we register our own buffers. */
void guests_note_displaced(void);
