/* attach.c: `gputop attach [JOB|PID]`: watch what is already running, here or on other hosts. */
#include <unistd.h>

#include "cli/browse.h"
#include "cli/hosts.h"
#include "cli/inputs.h"
#include "cli/tracing_options.h"
#include "formats/report.h"
#include "tui/terminal.h"

#define POLL_NS (50 * MILLISECOND)
/* For the work that was launched last, and for a collector that was woken late. */
#define LAST_WORK_PATIENCE_NS (2 * SECOND)

/* Returns false once the job has ended or does not answer. */
static bool is_running(struct source *source, bool *any_traces)
{
    struct error ignored;
    struct reply reply = {0};
    bool runs = source_ask_brief_status(source, &reply, &ignored) && reply_status(&reply)->is_live;
    *any_traces = runs && reply_status(&reply)->tracing > TRACING_RESTING &&
                  any_process_is(reply.catalog, GPUTOP_PROCESS_TRACING);
    reply_free(&reply);
    return runs;
}

static int watch_without_screen(const struct arguments *arguments, struct source *source,
                                int64_t duration_ns)
{
    struct error err;
    struct bytes text = {0};
    bool is_stopping;
    int64_t end_ns = monotonic_ns() + duration_ns;
    while (is_running(source, &is_stopping) && monotonic_ns() < end_ns)
        sleep_ns(CLAMP(end_ns - monotonic_ns(), 0, POLL_NS));
    source_wish(source, WISH_LET_GO);
    while (is_running(source, &is_stopping) && is_stopping &&
           monotonic_ns() < end_ns + LAST_WORK_PATIENCE_NS)
        sleep_ns(POLL_NS);
    bool is_written = report_write(source, REPORT_SUMMARY, &arguments->rules, &text, &err);
    source_free(source);
    int status = print_result(&text);
    return is_written ? status : fail("%s", err.text);
}

int command_attach(const struct arguments *arguments)
{
    int64_t duration_ns = 0;
    int status = take_duration(arguments, "duration", arguments->duration, &duration_ns);
    if (status != EXIT_SUCCESS)
        return status;
    int terminal = terminal_find();
    if (terminal >= 0)
        close(terminal);
    enum reach reach = terminal >= 0 || duration_ns ? MAY_ENTER : AS_IT_IS;
    struct source *source = names_hosts(arguments) ? open_hosts(arguments, ALLOW_LOSSES, &status)
                                                   : open_chosen_job(arguments, reach, &status);
    if (!source)
        return status;
    source_wish(source, WISH_WATCH);
    return terminal < 0 && duration_ns ? watch_without_screen(arguments, source, duration_ns)
                                       : browse(arguments, source, duration_ns);
}
