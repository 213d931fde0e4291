/* snapshot.h: saving a window of a job that may still be running. */
#pragma once

#include <stdatomic.h>

#include "trace/outline.h"
#include "trace/source.h"

struct snapshot {
    struct source *source;
    int64_t from_ns, to_ns;
    bool is_ahead;      /* the window was chosen before it had passed */
    bool is_moved_back; /* from the present, in which a budget rests */
    struct frame_rules rules;
    const char *path;          /* to replace; with NULL, a new name in the working directory */
    const char *extension;     /* of that name */
    const char *advice;        /* optional: what opens it */
    const atomic_bool *cancel; /* optional */

    char *outcome; /* where it is, or why it is not; the caller frees it */
};

/* First waits, a few seconds at most, for the window's last kernels to be reported. Returns
 * whether it was saved. */
bool snapshot_save(struct snapshot *snapshot);
