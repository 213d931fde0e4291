/* fingerprint.h: a hash that changes whenever the calling thread's Python stack would, for a
 * fraction of the cost of reading that. */
#pragma once

#include "python/frames.h"

#define TRAIL_FRAMES 64

/* Where a thread's last stack lay. Only a hint: nothing is read through it. */
struct frame_trail {
    size_t count;
    struct {
        uintptr_t frame, code;
    } at[TRAIL_FRAMES];
};

void fingerprint_init(const struct python *found);
/* 0 if the thread has no frames. False if it cannot be told this way. */
bool fingerprint_take(uintptr_t thread_state, struct frame_trail *trail, uint64_t *fingerprint);
