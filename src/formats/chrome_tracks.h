/* chrome_tracks.h: which pid and tid each event of a Chrome trace goes under. */
#pragma once

#include "trace/catalog.h"

struct track {
    uint32_t pid, tid;
    int64_t busy_until_ns;
};

struct lane_tracks {
    VECTOR(struct track) rows;
};

/* Zeroed, but for `out`, is empty. */
struct tracks {
    struct bytes *out; /* gets the events that name each new process and track */
    VECTOR(struct lane_tracks) lanes;
    struct map pids;  /* by process or device */
    struct map taken; /* by pid and tid */
    uint32_t spare_id;
};

void tracks_free(struct tracks *tracks);
uint32_t tracks_device_pid(struct tracks *tracks, const struct catalog *catalog, uint32_t device);
/* Perfetto nests or drops slices that overlap on one track, so a lane gets as many tracks as it
 * needs. Events must come in order of their start. */
struct track tracks_place(struct tracks *tracks, const struct catalog *catalog,
                          const struct gputop_event *event);
/* A new track in a process of its own, for what is missing from the trace. */
struct track tracks_for_gaps(struct tracks *tracks, const char *name);
