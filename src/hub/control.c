#include "hub/control.h"

#include "base/text.h"
#include "base/units.h"

void control_describe_plan(const struct tracing_plan *plan, struct trace *trace)
{
    struct bytes text = {0};
    if (plan->starts_dormant)
        bytes_append_text(&text, ", when asked for");
    if (plan->delay_ns)
        bytes_printf(&text, ", after %s", format_duration(plan->delay_ns).text);
    if (plan->duration_ns)
        bytes_printf(&text, ", for %s", format_duration(plan->duration_ns).text);
    if (plan->capture_range)
        bytes_printf(&text, ", within %s", plan->capture_range);
    if (plan->budget > 0)
        bytes_printf(&text, ", in bursts that cost under %g%%", 100 * plan->budget);
    if (text.count > 0)
        trace_set_fact(trace, "traced", bytes_as_text(&text) + 2);
    vector_free(&text);
}

static void measure_burst(struct control *control)
{
    struct processes *processes = &control->targets->processes;
    int64_t began_ns = control->schedule.budget.burst_began_ns + control->targets->clock_offset_ns;
    struct query query = {.kind = QUERY_STEP, .to_ns = END_OF_TIME, .anchor.start_ns = END_OF_TIME};
    struct reply reply = {0};
    step_watch_answer(control->steps, &query, false, &reply);
    const struct step_span *step = REPLY_ROWS(&reply, struct step_span);
    if (!step || step->from_ns < began_ns) {
        step = NULL;
        budget_lengthen_bursts(&control->schedule.budget);
    }
    for (size_t i = 0; i < processes->all.count; i++) {
        struct process *process = processes->all.at[i];
        if (process->ended)
            continue;
        /* A history that keeps its oldest events lacks the step, so the last pace has to do. */
        if (!step || !processes->trace->store.complete_to_ns)
            process->pace = step ? pace_measure(processes->trace, process->id, began_ns, step)
                                 : (struct pace){0};
        /* What is outside the range is not meant to be counted. */
        if (control->schedule.plan.capture_range)
            process->pace.kernels_per_ns = process->pace.kernel_share = 0;
    }
    reply_free(&reply);
}

static bool has_been_in_range(const struct processes *processes)
{
    for (size_t i = 0; i < processes->all.count; i++)
        if (processes->all.at[i]->has_been_in_range)
            return true;
    return false;
}

void control_tick(struct control *control, int64_t now_ns)
{
    struct processes *processes = &control->targets->processes;
    bool is_stopped = schedule_mode(&control->schedule) > TRACING_RESTING, any_traces = false;
    int64_t cost_ns = 0;
    for (size_t i = 0; i < processes->all.count; i++) {
        struct process *process = processes->all.at[i];
        any_traces |= catalog_process(processes->trace->catalog, process->id)->state ==
                      GPUTOP_PROCESS_TRACING;
        /* Processes run side by side, so the job is slowed by as much as the worst. */
        cost_ns = MAX(cost_ns, process->cost_ns);
        process->cost_ns = 0;
        if (is_stopped)
            process->pace = (struct pace){0};
    }
    if (schedule_advance(&control->schedule, now_ns, has_been_in_range(processes), cost_ns))
        measure_burst(control);
    enum tracing_mode mode = schedule_mode(&control->schedule);
    control->is_idle = mode > TRACING_RESTING || (mode == TRACING_IN_RANGE && !any_traces);
    samples_pause(control->samples, control->is_idle);
    recorder_skip_readings(processes->recorder, control->is_idle);
}

void control_finish(const struct control *control)
{
    const struct processes *processes = &control->targets->processes;
    const char *range = control->schedule.plan.capture_range;
    /* A range is not noted while a key or a snapshot has everything traced. */
    if (!range || processes->all.count == 0 || has_been_in_range(processes) ||
        last_work_ns(processes->trace->catalog))
        return;
    char *text = xasprintf(
        "The job did not enter the capture range '%s' while gputop waited for it.", range);
    trace_add_notice(processes->trace, text);
    free(text);
}

void control_describe(const struct control *control, struct status *status)
{
    const struct catalog *catalog = control->targets->processes.trace->catalog;
    status->tracing = schedule_mode(&control->schedule);
    status->lacks_stacks = control->schedule.lacks_stacks;
    if (status->tracing == TRACING_RESTING && !status->complete_to_ns)
        status->held_ns = last_work_ns(catalog);
}
