/* snapshot.c: `gputop snapshot [JOB]`: save some seconds of a running job, with no screen. */
#include "tui/snapshot.h"

#include <libgen.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/units.h"
#include "cli/hosts.h"
#include "cli/inputs.h"
#include "cli/tracing_options.h"
#include "formats/export.h"
#include "formats/recording_lock.h"

#define USUAL_SPAN_NS (10 * SECOND)
#define WAKING_PATIENCE_NS (2 * SECOND)
#define POLL_NS (20 * MILLISECOND)

static bool is_waking(const struct reply *status)
{
    const struct status *now = reply_status(status);
    return job_goes_on(now) && now->tracing != TRACING_RESTING &&
           any_process_is(status->catalog, GPUTOP_PROCESS_DORMANT);
}

/* The window begins once the job is tracing, and ends early if the job does. */
static bool await_window(struct snapshot *snapshot, int64_t span_ns, struct reply *status,
                         struct error *err)
{
    bool answered = true;
    source_wish(snapshot->source, WISH_SNAPSHOT);
    for (int64_t deadline_ns = monotonic_ns() + WAKING_PATIENCE_NS;
         answered && is_waking(status) && monotonic_ns() < deadline_ns;
         answered = source_ask_brief_status(snapshot->source, status, err))
        sleep_ns(POLL_NS);
    snapshot->from_ns = reply_status(status)->now_ns;
    snapshot->to_ns = snapshot->from_ns + span_ns;
    snapshot->is_ahead = true;
    while (answered) {
        const struct status *now = reply_status(status);
        if (!job_goes_on(now) || now->now_ns >= snapshot->to_ns)
            break;
        sleep_ns(MIN(snapshot->to_ns - now->now_ns, 10 * POLL_NS));
        answered = source_ask_brief_status(snapshot->source, status, err);
    }
    return answered;
}

/* With neither option, the last seconds, unless the job is not being traced. */
static bool choose_window(const struct arguments *arguments, int64_t span_ns,
                          struct snapshot *snapshot, struct error *err)
{
    struct reply status = {0};
    if (!source_ask_brief_status(snapshot->source, &status, err))
        return false;
    const struct status *now = reply_status(&status);
    bool is_ahead = arguments->next || (!arguments->last && now->tracing > TRACING_RESTING);
    snapshot->is_moved_back = !is_ahead && now->held_ns && !now->complete_to_ns;
    snapshot->to_ns = (snapshot->is_moved_back ? now->held_ns : now->now_ns) + 1;
    snapshot->from_ns = is_ahead ? now->now_ns : MAX(snapshot->to_ns - span_ns, 1);
    bool is_chosen = true;
    if (arguments->next && !job_goes_on(now))
        is_chosen = error_set(err, "the job has ended, so nothing comes next; try --last");
    else if (now->complete_to_ns && now->complete_to_ns <= snapshot->from_ns &&
             !names_hosts(arguments))
        is_chosen =
            error_set(err,
                      "the job's history in memory was full %s ago, and with --policy discard it "
                      "keeps nothing newer; `gputop convert` reads its recording",
                      format_duration(now->now_ns - now->complete_to_ns).text);
    else if (is_ahead)
        is_chosen = await_window(snapshot, span_ns, &status, err);
    reply_free(&status);
    return is_chosen;
}

/* Before a window is waited for, which may be long. */
static bool can_write(const char *path, struct error *err)
{
    struct stat info;
    if (path && lstat(path, &info) == 0 && S_ISDIR(info.st_mode))
        return error_set(err, "cannot write %s: it is a folder", path);
    if (path && !recording_lock_check(path, err))
        return false;
    char *copy = xstrdup(path ? path : ".");
    bool can = access(dirname(copy), W_OK | X_OK) == 0 ||
               error_set_errno(err, "cannot write %s", path ? path : "in the current folder");
    free(copy);
    return can;
}

static struct source *open_jobs(const struct arguments *arguments, int *status)
{
    return names_hosts(arguments)
               ? open_hosts(arguments, NEED_ALL_HOSTS, status)
               : open_chosen_job(arguments, arguments->last ? AS_IT_IS : MAY_ENTER, status);
}

int command_snapshot(const struct arguments *arguments)
{
    struct error err;
    int64_t span_ns = USUAL_SPAN_NS;
    if (arguments->last && arguments->next)
        return fail_usage(arguments, "--last and --next contradict each other; leave one out");
    if (arguments->output && !export_check_path(arguments->output, &err))
        return fail_usage(arguments, "%s", err.text);
    if (!can_write(arguments->output, &err))
        return fail("%s", err.text);
    int status = arguments->next ? take_duration(arguments, "next", arguments->next, &span_ns)
                                 : take_duration(arguments, "last", arguments->last, &span_ns);
    struct snapshot snapshot = {.source = status ? NULL : open_jobs(arguments, &status),
                                .rules = arguments->rules,
                                .path = arguments->output,
                                .extension = ".json"};
    if (!snapshot.source)
        return status;
    if (choose_window(arguments, span_ns, &snapshot, &err)) {
        snapshot.cancel = catch_interruptions();
        status = snapshot_save(&snapshot) ? EXIT_SUCCESS : EXIT_FAILURE;
        tell("%s", snapshot.outcome);
    } else {
        status = fail("%s", err.text);
    }
    free(snapshot.outcome);
    source_free(snapshot.source);
    return status;
}
