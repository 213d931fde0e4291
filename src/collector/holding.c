#include "collector/holding.h"

#include <stdatomic.h>

#include "base/clock.h"

#define POLL_NS (100 * MICROSECOND)
/* For calls that began before they were being counted. */
#define SETTLING_NS (20 * MILLISECOND)
#define IDLE_PATIENCE_NS (5 * SECOND)
#define CUPTI_PATIENCE_NS (30 * SECOND)
#define CAPTURE_PATIENCE_NS (30 * SECOND)

enum state {
    FREE,
    DRAINING,
    STILL, /* CUPTI is being called */
};

static atomic_bool is_open, is_cancelled, is_abandoned, is_watched;
static _Atomic int64_t waiting_since_ns; /* of the inspecting thread, for the GPU; or 0 */
static _Atomic enum state state;
static _Atomic int calls_under_way, captures;
static _Atomic uint32_t watch; /* changes when calls may have ended unseen */
static _Atomic CUcontext latest_context;
/* A launching thread takes `wanted`, and has it until it has said that it is done. */
static struct chosen_launch *_Atomic wanted, *_Atomic sought;
static atomic_bool is_chosen_waiting, is_chosen_done, has_chosen_run;

static _Thread_local struct {
    bool is_inspector, is_in_hook, is_counted, has_waited;
    uint32_t correlation, watch;
    struct chosen_launch *launch;
} own;

/* Returns false if the hold has ended. */
static bool wait_while_draining(void)
{
    for (int64_t deadline_ns = monotonic_ns() + IDLE_PATIENCE_NS; state == DRAINING;
         sleep_ns(POLL_NS))
        if (monotonic_ns() > deadline_ns)
            atomic_compare_exchange_strong(&state, &(enum state){DRAINING}, FREE);
    return state == STILL;
}

static void wait_and_count(uint32_t correlation)
{
    int64_t deadline_ns = monotonic_ns() + CUPTI_PATIENCE_NS;
    for (calls_under_way++; state != FREE && !is_abandoned; calls_under_way++) {
        calls_under_way--;
        own.has_waited = true;
        if (monotonic_ns() > deadline_ns)
            holding_abandon();
        if (wait_while_draining())
            sleep_ns(POLL_NS);
    }
    own.is_counted = true;
    own.correlation = correlation;
}

static void run_hook(void (*hook)(const CUpti_CallbackData *data), const CUpti_CallbackData *data)
{
    own.is_in_hook = true;
    hook(data);
    own.is_in_hook = false;
}

/* Returns whether this launch has become the chosen one. */
static bool volunteer(const struct driver_call *call, const CUpti_CallbackData *data)
{
    struct chosen_launch *launch = sought;
    if (!launch || captures > 0 || !launch->fits(call, data) ||
        !atomic_compare_exchange_strong(&wanted, &launch, NULL))
        return false;
    launch->context = data->context;
    state = DRAINING;
    is_chosen_waiting = true;
    own.has_waited = true;
    has_chosen_run = wait_while_draining();
    if (!has_chosen_run) {
        is_chosen_done = true;
        return false;
    }
    own.launch = launch;
    own.correlation = data->correlationId;
    run_hook(launch->before, data);
    return true;
}

static void await_closing(void)
{
    is_cancelled = true;
    for (int64_t deadline_ns = monotonic_ns() + IDLE_PATIENCE_NS; is_open && !is_abandoned;
         sleep_ns(MILLISECOND))
        if (monotonic_ns() > deadline_ns)
            holding_abandon();
}

static void enter(const struct driver_call *call, const CUpti_CallbackData *data)
{
    bool launches = call->task == GPUTOP_TASK_LAUNCH || call->task == GPUTOP_TASK_GRAPH_LAUNCH;
    if (launches)
        latest_context = data->context;
    if (call->edge == EDGE_CONTEXT_ENDS)
        await_closing();
    else if (call->task == GPUTOP_TASK_LAUNCH && volunteer(call, data))
        return;
    else if (launches || call->task == GPUTOP_TASK_COPY || call->task == GPUTOP_TASK_MEMSET ||
             call->task == GPUTOP_TASK_HOST_FUNCTION || call->edge == EDGE_CAPTURE_BEGINS)
        wait_and_count(data->correlationId);
}

static void leave(const CUpti_CallbackData *data)
{
    if (own.launch) {
        run_hook(own.launch->after, data);
        own.launch = NULL;
        own.has_waited = true;
        state = FREE;
        is_chosen_done = true;
    } else {
        own.is_counted = false;
        calls_under_way--;
    }
}

static void follow_captures(const struct driver_call *call, const CUpti_CallbackData *data)
{
    CUresult result = data->functionReturnValue ? *(CUresult *)data->functionReturnValue : 0;
    bool ends_nothing = result == CUDA_ERROR_STREAM_CAPTURE_WRONG_THREAD ||
                        result == CUDA_ERROR_STREAM_CAPTURE_UNMATCHED ||
                        result == CUDA_ERROR_ILLEGAL_STATE;
    if (call->edge == EDGE_CAPTURE_BEGINS && result == CUDA_SUCCESS)
        captures++;
    else if (call->edge == EDGE_CAPTURE_ENDS && !ends_nothing && captures > 0)
        captures--;
}

void holding_note_capture(void)
{
    atomic_compare_exchange_strong(&captures, &(int){0}, 1);
}

bool holding_pass(const struct driver_call *call, const CUpti_CallbackData *data,
                  int64_t *held_since_ns)
{
    bool is_entering = data->callbackSite == CUPTI_API_ENTER;
    if (call->edge && !is_entering)
        follow_captures(call, data);
    if (!atomic_load_explicit(&is_open, memory_order_relaxed) &&
        atomic_load_explicit(&calls_under_way, memory_order_relaxed) == 0)
        return false;
    if (own.is_inspector || own.is_in_hook)
        return true;
    if (own.watch != watch)
        own = (__typeof__(own)){.watch = watch};
    bool is_inside = own.is_counted || own.launch;
    int64_t began_ns = monotonic_ns();
    own.has_waited = false;
    if (is_entering && !is_inside && is_open && !is_abandoned)
        enter(call, data);
    else if (!is_entering && is_inside && own.correlation == data->correlationId)
        leave(data);
    if (own.has_waited)
        *held_since_ns = began_ns;
    return false;
}

void holding_set_watched(bool is_on)
{
    is_watched = is_on;
    watch++;
    calls_under_way = 0;
    captures = 0;
}

void holding_cancel(void)
{
    is_cancelled = true;
}

void holding_abandon(void)
{
    is_abandoned = true;
    is_cancelled = true;
    atomic_compare_exchange_strong(&state, &(enum state){DRAINING}, FREE);
}

bool holding_is_abandoned(void)
{
    return is_abandoned;
}

bool holding_is_stuck(void)
{
    int64_t since_ns = waiting_since_ns;
    return since_ns && monotonic_ns() - since_ns > 2 * IDLE_PATIENCE_NS;
}

void holding_open(void)
{
    is_abandoned = false;
    is_cancelled = false;
    latest_context = NULL;
    is_open = true;
}

void holding_claim_thread(void)
{
    own.is_inspector = true;
    sleep_ns(SETTLING_NS);
}

void holding_close(void)
{
    is_open = false;
    sought = NULL;
}

void holding_seek(struct chosen_launch *launch)
{
    sought = launch;
}

bool holding_is_cancelled(void)
{
    return is_cancelled;
}

CUcontext holding_await_context(int64_t patience_ns)
{
    for (int64_t deadline_ns = monotonic_ns() + patience_ns;
         !latest_context && !is_cancelled && monotonic_ns() < deadline_ns;)
        sleep_ns(MILLISECOND);
    return is_cancelled ? NULL : latest_context;
}

static bool await_idle_gpu(CUcontext context)
{
    waiting_since_ns = monotonic_ns();
    bool is_idle = is_watched && !is_abandoned && wait_for_context(context);
    waiting_since_ns = 0;
    return is_idle && is_watched && !is_abandoned;
}

/* From DRAINING to STILL, or else back to FREE. A capture gives HOLD_NO_LAUNCH. */
static enum hold_result drain(CUcontext context)
{
    int64_t deadline_ns = monotonic_ns() + IDLE_PATIENCE_NS;
    while (calls_under_way > 0 && state == DRAINING && monotonic_ns() < deadline_ns)
        sleep_ns(POLL_NS);
    bool has_timed_out =
        state != DRAINING || (calls_under_way > 0 && monotonic_ns() >= deadline_ns);
    enum hold_result result = has_timed_out             ? HOLD_NOT_IDLE
                              : captures > 0            ? HOLD_NO_LAUNCH
                              : await_idle_gpu(context) ? HOLD_DONE
                                                        : HOLD_ENDED;
    enum state next = result == HOLD_DONE ? STILL : FREE;
    return atomic_compare_exchange_strong(&state, &(enum state){DRAINING}, next) ? result
                                                                                 : HOLD_NOT_IDLE;
}

enum hold_result holding_run(CUcontext context, void (*function)(void))
{
    enum hold_result result = HOLD_NO_LAUNCH;
    for (int64_t deadline_ns = monotonic_ns() + CAPTURE_PATIENCE_NS; result == HOLD_NO_LAUNCH;) {
        while (captures > 0 && !is_abandoned && monotonic_ns() < deadline_ns)
            sleep_ns(MILLISECOND);
        if (is_abandoned)
            return HOLD_ENDED;
        if (monotonic_ns() >= deadline_ns)
            return HOLD_NOT_IDLE;
        state = DRAINING;
        result = drain(context);
    }
    if (result == HOLD_DONE) {
        function();
        state = FREE;
    }
    return result;
}

static enum hold_result try_launch(struct chosen_launch *launch, int64_t deadline_ns)
{
    is_chosen_waiting = false;
    is_chosen_done = false;
    has_chosen_run = false;
    for (wanted = launch; !is_chosen_waiting; sleep_ns(POLL_NS))
        if ((is_cancelled || monotonic_ns() > deadline_ns) && atomic_exchange(&wanted, NULL))
            return is_cancelled ? HOLD_ENDED : HOLD_NO_LAUNCH;
    enum hold_result result = drain(launch->context);
    while (!is_chosen_done && is_watched)
        sleep_ns(POLL_NS);
    state = FREE;
    return !is_chosen_done                          ? HOLD_ENDED
           : result == HOLD_DONE && !has_chosen_run ? HOLD_NOT_IDLE
                                                    : result;
}

enum hold_result holding_run_launch(struct chosen_launch *launch, int64_t patience_ns)
{
    int64_t deadline_ns = monotonic_ns() + patience_ns;
    enum hold_result result;
    do
        result = try_launch(launch, deadline_ns);
    while (result == HOLD_NO_LAUNCH && monotonic_ns() < deadline_ns);
    return result;
}
