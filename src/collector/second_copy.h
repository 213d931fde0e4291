/* second_copy.h: a profiler in the job may bring its own copy of CUPTI. The driver serves only the
 * copy that was started first, even after that is shut down. So once we have started ours, it takes
 * the second's calls too, unless that is newer. */
#pragma once

/* These two are called under the lock of copies.c. A third copy makes us leave for good. */
void second_copy_watch(void *library, void *first_copy);
/* Cheap to repeat. */
void second_copy_share_first(void);

/* Once we have subscribed to the first. */
void second_copy_note_start(void);
