#include "collector/gate.h"

#include <errno.h>
#include <pthread.h>

#include "base/clock.h"

#define STARTING_PATIENCE_NS (2 * SECOND)
/* Far more ids than a job has in flight. */
#define REMEMBERED_CALLS (1U << 21)

static atomic_bool is_open, expects_range, is_overdue, has_been_in_range, counts_calls,
    has_passed_over;
static _Atomic enum gate_mode mode;
static _Atomic uint32_t closing_step;
static _Atomic uint64_t calls, launches; /* the second since it last opened */
static _Atomic uint64_t passed_over[REMEMBERED_CALLS / 64];

/* Changes are rare, and make no call to CUPTI. */
static struct {
    pthread_mutex_t lock; /* also over changes to `is_open` and `mode` */
    unsigned ranges;
    enum gputop_gap_cause cause;
    int64_t left_range_ns;
    int64_t closed_ns; /* up to when its being closed is in `gaps`; 0 before gaps begin */
    struct untraced gaps;
} changes = {.lock = PTHREAD_MUTEX_INITIALIZER};

/* Where there is no room, the last stands for several. */
static void add_gap(struct untraced *gaps, const struct gputop_gap *gap)
{
    struct gputop_gap *last = gaps->count > 0 ? &gaps->at[gaps->count - 1] : NULL;
    if (last && (gaps->count == COUNT_OF(gaps->at) ||
                 (last->to_ns == gap->from_ns && last->cause == gap->cause)))
        gap_join(last, gap);
    else
        gaps->at[gaps->count++] = *gap;
}

static void begin_change(void)
{
    pthread_mutex_lock(&changes.lock);
    if (changes.closed_ns == 0)
        return;
    struct gputop_gap since = {.from_ns = changes.closed_ns,
                               .to_ns = monotonic_ns(),
                               .reason = GPUTOP_GAP_NOT_TRACED,
                               .cause = changes.cause};
    if (!is_open || changes.cause != GPUTOP_CAUSE_CHOICE)
        add_gap(&changes.gaps, &since);
    changes.closed_ns = since.to_ns;
}

static void end_change(void)
{
    bool opens = mode == GATE_OPEN || (mode == GATE_IN_RANGE && changes.ranges > 0);
    if (opens && !is_open)
        launches = 0;
    if (opens && mode == GATE_IN_RANGE && expects_range)
        has_been_in_range = true;
    is_open = opens;
    pthread_mutex_unlock(&changes.lock);
}

void gate_reset_in_child(void)
{
    pthread_mutex_init(&changes.lock, NULL);
    expects_range = false;
    begin_change();
    changes.ranges = 0;
    end_change();
}

bool gate_is_open(void)
{
    return atomic_load_explicit(&is_open, memory_order_acquire);
}

static void count_call(bool is_launch)
{
    calls++;
    if (!is_launch || !gate_is_open())
        return;
    uint64_t before = launches++;
    uint32_t step = closing_step;
    if (step > 0 && before % step == 0)
        gate_set(GATE_CLOSED);
}

bool gate_admit(uint32_t correlation, bool is_launch)
{
    if (atomic_load_explicit(&counts_calls, memory_order_relaxed))
        count_call(is_launch);
    bool admits = gate_is_open();
    _Atomic uint64_t *word = &passed_over[correlation % REMEMBERED_CALLS / 64];
    uint64_t bit = 1ULL << correlation % 64;
    if (!admits) {
        *word |= bit;
        if (!has_passed_over)
            has_passed_over = true;
    } else if (atomic_load_explicit(&has_passed_over, memory_order_relaxed) && *word & bit) {
        *word &= ~bit;
    }
    return admits;
}

void gate_enter_range(void)
{
    int saved_errno = errno;
    begin_change();
    changes.ranges++;
    end_change();
    for (int64_t deadline_ns = monotonic_ns() + STARTING_PATIENCE_NS;
         mode == GATE_CLOSED && expects_range && !is_overdue;) {
        sleep_ns(200 * MICROSECOND);
        if (monotonic_ns() > deadline_ns)
            is_overdue = true;
    }
    errno = saved_errno;
}

void gate_leave_range(void)
{
    begin_change();
    changes.ranges -= changes.ranges > 0;
    changes.left_range_ns = monotonic_ns();
    end_change();
}

void gate_begin_gaps(void)
{
    begin_change();
    changes.closed_ns = monotonic_ns();
    end_change();
}

void gate_set_cause(enum gputop_gap_cause cause)
{
    begin_change();
    changes.cause = cause;
    end_change();
}

void gate_set(enum gate_mode wanted)
{
    begin_change();
    closing_step = 0;
    mode = wanted;
    end_change();
}

bool gate_close(uint32_t step_launches)
{
    if (step_launches > 0 && gate_is_open() && launches % step_launches != 0)
        closing_step = step_launches;
    else
        gate_set(GATE_CLOSED);
    return mode == GATE_CLOSED;
}

bool gate_close_if_unused_since(int64_t time_ns)
{
    begin_change();
    bool is_unused = changes.ranges == 0 && changes.left_range_ns <= MAX(time_ns, 0);
    if (is_unused)
        mode = GATE_CLOSED;
    end_change();
    return is_unused;
}

void gate_expect_range(bool is_expected)
{
    expects_range = is_expected;
    is_overdue = false;
}

bool gate_has_been_in_range(void)
{
    return has_been_in_range;
}

void gate_count_calls(bool counts)
{
    counts_calls = counts;
}

uint64_t gate_take_calls(void)
{
    return atomic_exchange(&calls, 0);
}

bool gate_passed_over(uint32_t correlation)
{
    return has_passed_over &&
           passed_over[correlation % REMEMBERED_CALLS / 64] >> correlation % 64 & 1;
}

void gate_forget_calls(void)
{
    for (size_t i = 0; has_passed_over && i < REMEMBERED_CALLS / 64; i++)
        if (passed_over[i])
            passed_over[i] = 0;
    has_passed_over = false;
}

void gate_take_gaps(struct untraced *gaps)
{
    begin_change();
    for (size_t i = 0; i < changes.gaps.count; i++)
        add_gap(gaps, &changes.gaps.at[i]);
    changes.gaps.count = 0;
    end_change();
}
