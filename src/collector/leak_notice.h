/* leak_notice.h: some versions of CUPTI leak at each single launch of a process that uses graphs.
 * Nothing that we may do stops that, so the user is told once it begins to matter. */
#pragma once

#include <stdint.h>

void leak_note_graph(void);
/* `uncounted` is the calling thread's own. */
void leak_note_launch(uint32_t *uncounted);
/* For a job that rests most of the time, when its launches leak and cannot be counted. */
void leak_note_rest(void);
