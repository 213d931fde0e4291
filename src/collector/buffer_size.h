/* buffer_size.h: how many records the next of CUPTI's buffers should hold.
 *
 * CUPTI keeps a buffer until all the work in it has finished, and a job that never synchronises
 * always has work queued. So a large buffer makes its records late. But each buffer holds up the
 * launching thread, by about 0.2 ms in a virtual machine. So one holds as many records as the
 * job's recent run of longest work would finish in a few hundredths of a second. */
#pragma once

#include <stddef.h>
#include <stdint.h>

#define MOST_RECORDS_IN_BUFFER 4092

struct work_count {
    uint64_t records;
    int64_t work_ns;
};

/* A zeroed one knows nothing of the job. */
struct buffer_size {
    struct work_count stretch; /* since a buffer's worth of work was last reached */
    struct work_count era;
    double fewest, fewest_before; /* records to a stretch, in this era and the last; or 0 */
    uint64_t new_records;
    int64_t chosen_ns;
    double records_per_second;
};

void buffer_size_observe(struct buffer_size *size, int64_t duration_ns);
/* 0 if nothing has been observed since the last call. */
size_t buffer_size_choose(struct buffer_size *size, int64_t now_ns);
