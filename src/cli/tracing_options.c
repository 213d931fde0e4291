#include "cli/tracing_options.h"

#include <string.h>

#include "base/units.h"
#include "hub/counter_sets.h"
#include "ipc/socket.h"

#define LEAST_BUDGET 0.0001
/* As CUPTI allows. */
#define SHORTEST_INTERVAL 32
#define LONGEST_INTERVAL (1ULL << 31)

int take_duration(const struct arguments *arguments, const char *option, const char *text,
                  int64_t *ns)
{
    bool may_be_zero = strcmp(option, "delay") == 0;
    if (text && (!parse_duration(text, ns) || (*ns == 0 && !may_be_zero)))
        return fail_usage(arguments, "--%s takes a time such as 90s or 5m, not '%s'", option, text);
    return 0;
}

/* The percent sign may be left out. */
static int take_budget(const struct arguments *arguments, double *share)
{
    const char *text = arguments->budget;
    if (!text)
        return 0;
    char *percent = xasprintf("%s%s", text, strchr(text, '%') ? "" : "%");
    bool is_valid = parse_percent(percent, share) && *share >= LEAST_BUDGET;
    free(percent);
    return is_valid
               ? 0
               : fail_usage(arguments,
                            "--budget takes a percentage from 0.01 to 100, such as 0.5, not '%s'",
                            text);
}

static int refuse_contradictions(const struct arguments *arguments)
{
    static const struct {
        uint64_t one, other;
        const char *names;
    } pairs[] = {{OPTION_DORMANT, OPTION_DELAY, "--dormant and --delay"},
                 {OPTION_DORMANT, OPTION_DURATION, "--dormant and --duration"},
                 {OPTION_DORMANT, OPTION_CAPTURE_RANGE, "--dormant and --capture-range"},
                 {OPTION_CPU_ONLY, OPTION_PC_SAMPLING, "--cpu-only and --pc-sampling"},
                 {OPTION_CPU_ONLY, OPTION_COUNTERS, "--cpu-only and --counters"},
                 {OPTION_CPU_ONLY, OPTION_BUDGET, "--cpu-only and --budget"},
                 {OPTION_CPU_ONLY, OPTION_CAPTURE_RANGE, "--cpu-only and --capture-range"}};
    const char *range = arguments->capture_range, *names = NULL;
    for (size_t i = 0; i < COUNT_OF(pairs); i++)
        if (arguments->given & pairs[i].one && arguments->given & pairs[i].other)
            names = pairs[i].names;
    if (range && strcmp(range, PROFILER_RANGE) != 0 && arguments->given & OPTION_NO_NVTX)
        names = "--no-nvtx and an NVTX --capture-range";
    return names ? fail_usage(arguments, "%s contradict each other; leave one out", names) : 0;
}

int take_tracing_options(const struct arguments *arguments, struct tracing_plan *plan)
{
    *plan = (struct tracing_plan){.starts_dormant = arguments->given & OPTION_DORMANT,
                                  .capture_range = arguments->capture_range};
    if (plan->capture_range && strlen(plan->capture_range) > MAX_RANGE_NAME_BYTES)
        return fail_usage(arguments, "--capture-range takes a name of at most %d bytes",
                          (int)MAX_RANGE_NAME_BYTES);
    int status = refuse_contradictions(arguments);
    status = status ? status : take_budget(arguments, &plan->budget);
    status = status ? status : take_duration(arguments, "delay", arguments->delay, &plan->delay_ns);
    return status ? status
                  : take_duration(arguments, "duration", arguments->duration, &plan->duration_ns);
}

int take_inspection_options(const struct arguments *arguments, int64_t duration_ns,
                            struct inspection_plan *plan)
{
    const char *interval = arguments->pc_interval;
    uint64_t cycles = 0;
    if (interval && (!parse_size(interval, &cycles) || cycles < SHORTEST_INTERVAL ||
                     cycles > LONGEST_INTERVAL || (cycles & (cycles - 1)) != 0))
        return fail_usage(
            arguments, "--pc-interval takes a power of two from 32 to 2G, such as 4096, not '%s'",
            interval);
    *plan =
        (struct inspection_plan){.samples = arguments->given & OPTION_PC_SAMPLING,
                                 .interval_log2 = cycles ? (uint32_t)__builtin_ctzll(cycles) : 0,
                                 .keeps_to_traced = arguments->capture_range != NULL,
                                 .sampling_ns = duration_ns};
    struct counter_sets sets = {0};
    struct error err;
    bool is_valid = !arguments->counters ||
                    (counter_sets_load(&sets, &err) &&
                     counter_sets_expand(&sets, arguments->counters, plan->counters, &err));
    counter_sets_free(&sets);
    return is_valid ? 0 : fail_usage(arguments, "--counters: %s", err.text);
}
