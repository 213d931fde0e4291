#include "collector/leak_notice.h"

#include <stdatomic.h>

#include "collector/dictionary.h"
#include "collector/libraries.h"

#define FIRST_LEAKING_VERSION 130000
#define LAST_LEAKING_VERSION 130399 /* 13.4 has not been measured */
#define BYTES_A_LAUNCH 32
/* As much as all the rest of what we may add to a process. */
#define TOLERATED_MIB 32
/* So that threads seldom share a counter. */
#define LAUNCHES_AT_ONCE 256

static atomic_bool is_leaking;
static _Atomic uint64_t leaked_bytes;

void leak_note_graph(void)
{
    if (cupti.version >= FIRST_LEAKING_VERSION && cupti.version <= LAST_LEAKING_VERSION &&
        !is_leaking)
        is_leaking = true;
}

void leak_note_launch(uint32_t *uncounted)
{
    if (!atomic_load_explicit(&is_leaking, memory_order_relaxed) || ++*uncounted < LAUNCHES_AT_ONCE)
        return;
    *uncounted = 0;
    uint64_t bytes = (uint64_t)LAUNCHES_AT_ONCE * BYTES_A_LAUNCH;
    if (atomic_fetch_add(&leaked_bytes, bytes) + bytes == TOLERATED_MIB * MIB)
        dictionary_printf(MESSAGE_NOTICE,
                          "CUPTI has probably leaked %d MiB of the job's memory: with CUDA graphs, "
                          "this version keeps %d bytes of each other launch, even once tracing is "
                          "off. For a long run, install CUPTI 13.5 or later.",
                          TOLERATED_MIB, BYTES_A_LAUNCH);
}

void leak_note_rest(void)
{
    if (is_leaking)
        dictionary_printf(MESSAGE_NOTICE,
                          "With CUDA graphs, this CUPTI leaks %d bytes of the job's memory at each "
                          "other launch, between bursts too. For a long run, install CUPTI 13.5 or "
                          "later.",
                          BYTES_A_LAUNCH);
}
