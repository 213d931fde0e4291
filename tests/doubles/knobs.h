/* knobs.h: environment variables that make the doubles misbehave on request.
 *
 *   FAKE_FAIL=FUNCTION:CODE[,...]    cuInit, or the named CUPTI or NVML functions, return that code
 *   FAKE_FAIL_AFTER=N                but only after each has been called N times
 *   FAKE_FIRST_CORRELATION=ID        where correlation ids start, to reach their wrap
 *   FAKE_BAD_TIMES=KIND:N            every Nth record has zero, reversed or wild times
 *   FAKE_FATAL_AFTER=N               CUPTI reports a fatal error after N kernels, and stops
 *   FAKE_CUPTI_VERSION=N             from 130100, host functions get records
 *   FAKE_QUEUE_MS=N                  a launch waits until less than that is queued before it
 *   FAKE_FREE_BYTES=N                cuMemAlloc refuses more than that at a time
 *   FAKE_STALLS=KERNEL FUNCTION OFFSET REASON N ...   PC samples that each launch of KERNEL gives
 *   FAKE_PC_PERIOD=N                 the sampling period that is to be asked for
 *   FAKE_COUNTERS=KERNEL/NAME:N,...  what counters read, by their names up to the dot; else 1
 */
#ifndef GPUTOP_DOUBLES_KNOBS_H
#define GPUTOP_DOUBLES_KNOBS_H

#include <stdint.h>
#include <stdlib.h>
#include <string.h>

static inline uint64_t knob_number(const char *variable, uint64_t fallback)
{
    const char *text = getenv(variable);
    return text ? strtoull(text, NULL, 0) : fallback;
}

/* The number after "key:" in a comma-separated list, or 0. */
static inline uint64_t knob_lookup(const char *variable, const char *key)
{
    size_t length = strlen(key);
    for (const char *item = getenv(variable); item; item = strchr(item, ',')) {
        item += *item == ',';
        if (strncmp(item, key, length) == 0 && item[length] == ':')
            return strtoull(item + length + 1, NULL, 0);
    }
    return 0;
}

#define RETURN_IF_TOLD_TO_FAIL()                                                                   \
    do {                                                                                           \
        static _Atomic uint64_t calls;                                                             \
        int code = (int)knob_lookup("FAKE_FAIL", __func__);                                        \
        if (code != 0 && calls++ >= knob_number("FAKE_FAIL_AFTER", 0))                             \
            return code;                                                                           \
    } while (0)

#endif
