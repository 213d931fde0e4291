#include "collector/tracing.h"

#include "collector/activity.h"
#include "collector/callbacks.h"
#include "collector/dictionary.h"
#include "collector/stacks.h"

static enum gputop_process_state state = GPUTOP_PROCESS_DORMANT;
static bool opened, unusable;

enum gputop_process_state tracing_state(void)
{
    return state;
}

static void give_up(CUptiResult result)
{
    unusable = true;
    if (result == CUPTI_ERROR_MULTIPLE_SUBSCRIBERS_NOT_SUPPORTED) {
        state = GPUTOP_PROCESS_YIELDED;
        dictionary_printf(MESSAGE_NOTICE, "Not traced: another profiler or debugger has CUPTI. "
                                          "Run the job without it to see its kernels here.");
        return;
    }
    dictionary_printf(MESSAGE_NOTICE,
                      "Not traced: CUPTI refused (%s). Use a CUPTI that is no newer than the "
                      "driver and supports this GPU; GPUTOP_CUPTI names one.",
                      cupti_describe(result));
}

void tracing_start(void)
{
    if (state != GPUTOP_PROCESS_DORMANT || unusable)
        return;
    if (!opened) {
        opened = libraries_open();
        unusable = !opened;
        if (unusable)
            return;
        stacks_init();
    }
    CUptiResult result = callbacks_subscribe();
    if (result == CUPTI_SUCCESS && (result = activity_enable()) != CUPTI_SUCCESS) {
        activity_disable();
        callbacks_unsubscribe();
    }
    if (result == CUPTI_SUCCESS)
        state = GPUTOP_PROCESS_TRACING;
    else
        give_up(result);
}

void tracing_stop(void)
{
    if (state != GPUTOP_PROCESS_TRACING)
        return;
    activity_disable();
    cupti.ActivityFlushAll(CUPTI_ACTIVITY_FLAG_FLUSH_FORCED);
    callbacks_unsubscribe();
    state = GPUTOP_PROCESS_DORMANT;
}

void tracing_flush(bool everything)
{
    if (state != GPUTOP_PROCESS_TRACING)
        return;
    if (callbacks_saw_fatal_error()) {
        callbacks_mute();
        state = GPUTOP_PROCESS_DORMANT;
        unusable = true;
        return;
    }
    CUptiResult result = cupti.ActivityFlushAll(everything ? CUPTI_ACTIVITY_FLAG_FLUSH_FORCED : 0);
    if (result != CUPTI_SUCCESS)
        dictionary_printf(MESSAGE_NOTICE,
                          "GPU work may be late or missing: CUPTI could not flush "
                          "(%s).",
                          cupti_describe(result));
}
