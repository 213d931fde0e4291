#include "collector/lull.h"

#include <stdatomic.h>

#include "base/clock.h"
#include "base/numbers.h"

#define POLL_NS (100 * MICROSECOND)
#define SEEKING_NS (20 * MILLISECOND)
#define INSISTING_NS SECOND
/* A call under way may be waiting for the one that is kept back, so that soon goes ahead. The wait
 * doubles each time, since threads with a full queue each must all be let finish. */
#define LEAST_WAIT_NS MILLISECOND
#define MOST_WAIT_NS (128 * MILLISECOND)
/* So failures cost a thread one part in so many of its time, at most. */
#define PAUSE_PER_WAIT 100
#define CUPTI_PATIENCE_NS (2 * SECOND)

enum state {
    FREE,
    SOUGHT,
    STILL,
};

static _Atomic enum state state;
static _Atomic int64_t wait_ns = LEAST_WAIT_NS;
static _Atomic int calls_under_way;
static _Atomic uint32_t watch; /* changes when they are forgotten */
static int64_t paused_until_ns;

/* Of its outermost call. */
static _Thread_local struct {
    uint32_t correlation;
    uint32_t watch; /* 0 outside one */
} own;

static void wait_until_free(void)
{
    int64_t began_ns = monotonic_ns();
    for (enum state seen; (seen = state) != FREE;) {
        if (monotonic_ns() - began_ns < (seen == SOUGHT ? wait_ns : CUPTI_PATIENCE_NS))
            sleep_ns(POLL_NS);
        else
            atomic_compare_exchange_strong(&state, &seen, FREE);
    }
}

/* Each side announces itself before it looks for the other, so one of them always sees. */
void lull_enter_call(uint32_t correlation)
{
    if (own.watch == watch)
        return;
    for (calls_under_way++; state != FREE; calls_under_way++) {
        calls_under_way--;
        wait_until_free();
    }
    own.correlation = correlation;
    own.watch = watch;
}

void lull_leave_call(uint32_t correlation)
{
    if (atomic_load_explicit(&calls_under_way, memory_order_relaxed) == 0 || own.watch != watch ||
        own.correlation != correlation)
        return;
    own.watch = 0;
    calls_under_way--;
}

void lull_forget_calls(void)
{
    watch++;
    calls_under_way = 0;
    wait_ns = LEAST_WAIT_NS;
}

static bool seek(bool (*has_traced_calls)(void))
{
    int64_t deadline_ns = monotonic_ns() + SEEKING_NS + wait_ns;
    for (state = SOUGHT; state == SOUGHT && monotonic_ns() < deadline_ns; sleep_ns(POLL_NS))
        if (calls_under_way == 0 && !has_traced_calls() &&
            atomic_compare_exchange_strong(&state, &(enum state){SOUGHT}, STILL))
            return true;
    bool was_broken = atomic_exchange(&state, FREE) == FREE;
    paused_until_ns = monotonic_ns() + PAUSE_PER_WAIT * wait_ns;
    if (was_broken)
        wait_ns = MIN(2 * wait_ns, MOST_WAIT_NS);
    return false;
}

bool lull_begin(bool insists, bool (*has_traced_calls)(void))
{
    int64_t began_ns = monotonic_ns();
    if (!insists && began_ns < paused_until_ns && (calls_under_way > 0 || has_traced_calls()))
        return false;
    while (!seek(has_traced_calls))
        if (!insists || monotonic_ns() - began_ns > INSISTING_NS)
            return false;
    return true;
}

void lull_end(void)
{
    state = FREE;
}
