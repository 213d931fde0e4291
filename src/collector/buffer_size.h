/* buffer_size.h: how many records the next of CUPTI's buffers should hold.
 *
 * CUPTI keeps a buffer until all the work in it has finished, and a job that never synchronises
 * always has work queued. So a large buffer makes its records late. But each buffer holds up the
 * launching thread, by about 0.2 ms in a virtual machine. So the job's work is cut into stretches
 * of a few hundredths of a second, and a buffer holds as many records as the remembered stretch
 * with the fewest. The longer a run of long kernels was, the longer it is remembered. */
#pragma once

#include <stddef.h>
#include <stdint.h>

#define MOST_RECORDS_IN_BUFFER 4092
#define STRETCH_CLASSES 13 /* by the power of two of their records */

struct stretch_class {
    double records;    /* in the latest */
    int64_t earned_ns; /* more memory, since the last choice */
    uint64_t until_at; /* it is remembered up to this count of records, */
    int64_t until_ns;  /* and at least up to this time */
};

/* A zeroed one knows nothing of the job. */
struct buffer_size {
    uint64_t records, chosen_at, stretch_from; /* all so far, and that count at two moments */
    int64_t chosen_ns, stretch_ns;
    double records_per_second;
    struct stretch_class classes[STRETCH_CLASSES];
};

void buffer_size_observe(struct buffer_size *size, int64_t duration_ns);
/* 0 if nothing has been observed since the last call. */
size_t buffer_size_choose(struct buffer_size *size, int64_t now_ns);
