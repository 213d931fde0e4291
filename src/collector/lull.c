#include "collector/lull.h"

#include <stdatomic.h>

#include "base/clock.h"

#define POLL_NS (100 * MICROSECOND)
#define SEEKING_NS (20 * MILLISECOND)
/* The call under way may be waiting for the one that is kept back, so that soon goes ahead. With
 * the pause after a failure, a thread loses a hundredth of its time at most. */
#define KEPT_BACK_NS MILLISECOND
#define PAUSE_NS (100 * KEPT_BACK_NS)
#define CUPTI_PATIENCE_NS (2 * SECOND)

enum state {
    FREE,
    SOUGHT,
    STILL,
};

static _Atomic enum state state;
static _Atomic int calls_under_way;
static _Atomic uint32_t watch; /* changes when they are forgotten */

/* Of its outermost call. */
static _Thread_local struct {
    uint32_t correlation;
    uint32_t watch; /* 0 outside one */
} own;

static void wait_until_free(void)
{
    int64_t began_ns = monotonic_ns();
    for (enum state seen; (seen = state) != FREE;) {
        if (monotonic_ns() - began_ns < (seen == SOUGHT ? KEPT_BACK_NS : CUPTI_PATIENCE_NS))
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
}

bool lull_begin(void)
{
    static int64_t paused_until_ns;
    int64_t began_ns = monotonic_ns();
    if (began_ns < paused_until_ns)
        return false;
    for (state = SOUGHT; state == SOUGHT && monotonic_ns() - began_ns < SEEKING_NS;
         sleep_ns(POLL_NS))
        if (calls_under_way == 0 &&
            atomic_compare_exchange_strong(&state, &(enum state){SOUGHT}, STILL))
            return true;
    state = FREE;
    paused_until_ns = monotonic_ns() + PAUSE_NS;
    return false;
}

void lull_end(void)
{
    state = FREE;
}
