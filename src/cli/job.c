#include "cli/job.h"

#include <errno.h>
#include <poll.h>
#include <string.h>
#include <unistd.h>

#include "base/files.h"
#include "base/numbers.h"
#include "base/units.h"
#include "cli/inputs.h"
#include "cli/launchers.h"
#include "cli/rank_group.h"
#include "cli/tracing_options.h"
#include "formats/export.h"
#include "formats/report.h"
#include "hub/file_names.h"

#define SMALLEST_BUFFER MIB
#define SMALLEST_RECORDING MIB
/* Not 100, which would keep step with a job's own timers. */
#define DEFAULT_CPU_RATE_HZ 99
#define HIGHEST_CPU_RATE_HZ 1000
/* For the job's last processes to end after it, as workers do. */
#define STRAGGLER_PATIENCE_NS (2 * SECOND)

/* Returns 0, or the exit status. */
static int take_cpu_options(const struct arguments *arguments, struct launch_options *options)
{
    const char *rate = arguments->cpu_rate;
    options->cpu_only = arguments->given & OPTION_CPU_ONLY;
    if (arguments->given & OPTION_NO_CPU)
        return rate || options->cpu_only
                   ? fail_usage(arguments, "--no-cpu and --%s contradict each other; leave one out",
                                rate ? "cpu-rate" : "cpu-only")
                   : 0;
    unsigned long hz = rate ? strtoul(rate, NULL, 10) : DEFAULT_CPU_RATE_HZ;
    if (rate && (rate[strspn(rate, "0123456789")] || hz < 1 || hz > HIGHEST_CPU_RATE_HZ))
        return fail_usage(
            arguments, "--cpu-rate takes a whole number from 1 to %d (or use --no-cpu), not '%s'",
            HIGHEST_CPU_RATE_HZ, rate);
    options->cpu_rate_hz = (unsigned)hz;
    return 0;
}

int take_launch_options(const struct arguments *arguments, struct launch_options *options)
{
    struct error err;
    *options = (struct launch_options){.command = arguments->words,
                                       .option_words = arguments->option_words,
                                       .output = arguments->output,
                                       .metrics = arguments->metrics,
                                       .data_root = arguments->dir,
                                       .rules = arguments->rules,
                                       .terminal = -1,
                                       .without_nvtx = arguments->given & OPTION_NO_NVTX};
    if (arguments->output && !export_check_path(arguments->output, &err))
        return fail_usage(arguments, "%s", err.text);
    if (arguments->max_size && (!parse_size(arguments->max_size, &options->max_bytes) ||
                                options->max_bytes < SMALLEST_RECORDING))
        return fail_usage(arguments,
                          "--max-size takes a size of at least 1M, such as 20G, not '%s'",
                          arguments->max_size);
    if (arguments->buffer && (!parse_size(arguments->buffer, &options->buffer_bytes) ||
                              options->buffer_bytes < SMALLEST_BUFFER))
        return fail_usage(arguments, "--buffer takes a size of at least 1M, such as 512M, not '%s'",
                          arguments->buffer);
    options->keeps_oldest = arguments->policy && strcmp(arguments->policy, "discard") == 0;
    if (arguments->policy && !options->keeps_oldest && strcmp(arguments->policy, "ring") != 0)
        return fail_usage(arguments, "--policy takes ring or discard, not '%s'", arguments->policy);
    if (!flight_plan_parse(arguments->snapshot_on, &options->flight, &err))
        return fail_usage(arguments, "%s", err.text);
    int status = take_cpu_options(arguments, options);
    status = status ? status : take_tracing_options(arguments, &options->tracing);
    return status ? status
                  : take_inspection_options(arguments, options->tracing.duration_ns,
                                            &options->inspection);
}

int start_job(const struct arguments *arguments, int terminal, struct launch *launch)
{
    struct error err;
    sigset_t job_mask;
    struct launch_options options;
    if (arguments->word_count == 0)
        return fail_usage(arguments, "name a command to run, after --");
    int status = take_launch_options(arguments, &options);
    if (status != 0)
        return status;
    struct rank_group group = rank_group_find(arguments);
    bool shares_hub = *group.key && terminal < 0 && !name_is_for_one_rank(arguments->output) &&
                      !name_is_for_one_rank(arguments->metrics);
    options.key = shares_hub ? group.key : NULL;
    options.terminal = terminal;
    options.job_mask = &job_mask;
    block_all_signals(&job_mask); /* first, so that a closed stderr cannot end us */
    char *advice = launcher_advice(arguments->words);
    if (advice)
        tell("%s", advice);
    free(advice);
    return launch_job(&options, launch, &err) ? EXIT_SUCCESS : fail("%s", err.text);
}

/* Lets the user out of a long export, which the hub then finishes alone. */
static bool pause_unless_interrupted(void)
{
    sigset_t stop;
    sigemptyset(&stop);
    sigaddset(&stop, SIGINT);
    sigaddset(&stop, SIGTERM);
    struct timespec pause = timespec_from_ns(5 * MILLISECOND);
    return sigtimedwait(&stop, NULL, &pause) < 0;
}

/* False if the hub is gone. */
static bool wait_for_recording(const struct launch *launch, struct error *err)
{
    struct reply reply = {0};
    int64_t deadline = monotonic_ns() + STRAGGLER_PATIENCE_NS;
    bool answered;
    while ((answered = source_ask_status(launch->hub, &reply, err)) &&
           reply_status(&reply)->is_live) {
        bool ends_soon = reply_status(&reply)->is_closing || reply_status(&reply)->is_catching_up;
        if ((!ends_soon && monotonic_ns() > deadline) || !pause_unless_interrupted()) {
            tell("The recording is not closed yet, and goes on until the job's last CUDA process "
                 "ends: `gputop attach %s`.",
                 launch->job.id);
            break;
        }
    }
    reply_free(&reply);
    return answered;
}

static void print_summary(const struct launch *launch, const struct frame_rules *rules)
{
    struct error err;
    struct source *left_behind = NULL, *source = launch->hub;
    if (!source || !wait_for_recording(launch, &err)) {
        tell("The recording ends early: %s. The job was not affected.",
             source ? err.text : "the job's hub does not answer");
        source = left_behind = open_job(&launch->job, PREFER_RECORDING, &err);
    }
    struct bytes text = {0};
    if (source && report_write(source, REPORT_SUMMARY, rules, &text, &err))
        write_all(STDERR_FILENO, text.at, text.count);
    else
        tell("%s", err.text);
    vector_free(&text);
    source_free(left_behind);
}

/* Then the summary is for the last of them to print. */
static bool other_ranks_run(const struct launch *launch)
{
    struct keeper_message answer;
    struct pollfd ready = {.fd = launch->shared_hub, .events = POLLIN};
    return launch->shared_hub >= 0 && poll(&ready, 1, STRAGGLER_PATIENCE_NS / MILLISECOND) == 1 &&
           read(launch->shared_hub, &answer, sizeof answer) == sizeof answer &&
           answer.kind == KEEPER_OTHERS_LEFT && answer.value > 0;
}

int conclude_job(const struct arguments *arguments, const struct launch *launch,
                 const struct job_watch *watch)
{
    if (watch->exec_errno) {
        const char *program = arguments->words[0];
        bool is_path = strchr(program, '/');
        tell("cannot run %s: %s", program,
             watch->exec_errno != ENOENT             ? strerror(watch->exec_errno)
             : is_path && access(program, F_OK) == 0 ? "the interpreter that it names was not found"
             : is_path                               ? "no such file"
                                                     : "command not found");
        return watch->status;
    }
    if (watch->status < 0)
        return fail("the job's keeper was killed, so how job %s ends cannot be known",
                    launch->job.id);
    if (other_ranks_run(launch))
        return watch->status;
    print_summary(launch, &arguments->rules);
    if (launch->output && access(launch->output, F_OK) == 0)
        tell("The trace is in %s", launch->output);
    else
        tell("More: `gputop report %s`, `gputop view %s`", launch->job.id, launch->job.id);
    return watch->status;
}
