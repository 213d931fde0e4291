/* second_copy.h: a profiler in the job may bring its own copy of CUPTI. The driver serves only the
 * copy that was started first, even after that is shut down. So once we have started ours, it takes
 * the second's calls too, unless that is newer. */
#pragma once

/* These three are called under the lock of copies.c. */
void second_copy_watch(void *library, void *first_copy);
/* A third cannot be watched, so we leave for good. */
void second_copy_note_third(void);
/* Cheap to repeat. */
void second_copy_share_first(void);

/* Once we have subscribed to the first. */
void second_copy_note_start(void);
