/* sample.h: a made-up job as a trace in memory, beside a plain list of its events. */
#pragma once

#include "check.h"
#include "trace/source.h"
#include "trace/trace.h"

#define SAMPLE_START_NS (1700000000 * SECOND)
#define STEP_NS (10 * MILLISECOND)

/* Ids that are the same in every sample. */
enum sample_op {
    GEMM = 1,
    GEMM_WIDE, /* the same name with another grid */
    SOFTMAX,
    UPLOAD,
    CLEAR,
    LAUNCH,
    SYNC
};
enum sample_stack {
    IN_MAIN = 1,
    IN_FORWARD,
    IN_BACKWARD
};
enum sample_lane {
    MAIN_THREAD = 1,
    /* Those of the first device. Each further device has the next three. */
    STREAM_7,
    STREAM_13,
    POWER
};
#define LANES_PER_DEVICE 3

struct sample {
    struct trace *trace;
    struct source *source; /* owns the trace */
    VECTOR(struct gputop_event) events;
};

/* `./train.sh`, job "42-abc", with no events yet. With no devices it has no lanes either. */
struct sample sample_new(uint32_t devices);
void sample_free(struct sample *sample);
/* The run lasts until its last event ends. */
void sample_add(struct sample *sample, struct gputop_event event);
/* Times are from SAMPLE_START_NS. The correlation is the event's place in the list, from 1. */
void sample_add_span(struct sample *sample, uint32_t lane, uint32_t op, int64_t start_ns,
                     int64_t length_ns);
/* In each step each device runs a 4 ms gemm and a 1 ms softmax, both with their launches, and on
 * another stream 1 MiB is uploaded during the gemm. It draws 300 W. */
void sample_add_steps(struct sample *sample, int steps);
/* About a microsecond apart: late, nested, overlapping, simultaneous and empty. Correlations are as
 * for sample_add_span. */
void sample_add_disorder(struct sample *sample, size_t count);
/* Brings the devices' figures up to date, and has the job exit with 0. */
void sample_finish(struct sample *sample);
