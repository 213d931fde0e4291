/* guests.h: the job's own profilers. Their calls to CUPTI pass through here, so that we can step
 * out before the first takes effect, and tell when they have finished. */
#pragma once

#include "collector/libraries.h"

/* For the copy of CUPTI that we use. */
void guests_watch(void *library);
/* Tells the user if calls could not be redirected. */
void guests_check_redirection(bool is_whole);
/* We leave for good. */
void guests_note_lasting_cause(const char *cause);
/* What a function of that copy was before it was watched. */
void *guests_original(void *function);

/* For the sender, and before it starts. */
bool guests_are_at_work(void);
/* Why CUPTI is not safe to use again in this process, or NULL. */
const char *guests_lasting_cause(void);
bool guests_record(CUpti_ActivityKind kind);
/* When we register our own buffers. */
void guests_note_displaced(void);
