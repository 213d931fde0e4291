#include "cli/inputs.h"

#include <errno.h>
#include <string.h>
#include <unistd.h>

#include "base/files.h"
#include "base/progress.h"
#include "base/units.h"
#include "cli/process_job.h"
#include "formats/recording_reader.h"
#include "formats/report.h"
#include "trace/remote.h"

/* A file that the user named may since have been written by another job. */
static struct source *open_recording_of(const struct job *job, const char *path)
{
    struct error ignored;
    struct reply status = {0};
    struct source *source = path ? recording_open(path, &ignored) : NULL;
    if (source && source_ask_status(source, &status, &ignored) &&
        strcmp(catalog_text(status.catalog, catalog_run(status.catalog)->job), job->id) != 0) {
        source_free(source);
        source = NULL;
    }
    reply_free(&status);
    return source;
}

/* A hub that is ending may take a connection and never serve it. One that has answered stays. */
static struct source *open_hub_of(const struct job *job, struct error *err)
{
    struct job now = {0};
    struct reply status = {0};
    struct source *hub = source_connect(job->socket_path, err);
    if (hub && job_read(&now, job->id) && !now.running &&
        !source_ask_brief_status(hub, &status, err)) {
        source_free(hub);
        hub = NULL;
    }
    reply_free(&status);
    job_free(&now);
    return hub;
}

struct source *open_job(const struct job *job, enum preference preference, struct error *err)
{
    struct source *source = NULL;
    char *summary = job_summary_path(job);
    if (preference == PREFER_HUB)
        source = open_hub_of(job, err);
    if (!source && !(source = open_recording_of(job, job->recording)) &&
        !(source = open_recording_of(job, summary)))
        error_set(err, "job %s has left neither a recording nor a summary", job->id);
    free(summary);
    return source;
}

static bool open_if_job(const char *name, void *preference, struct source **source,
                        struct error *err)
{
    if (access(name, F_OK) == 0 || errno != ENOENT || strpbrk(name, "/.") || strcmp(name, "-") == 0)
        return true;
    struct jobs jobs;
    if (!jobs_list(&jobs, err))
        return false;
    struct error why;
    const struct job *job = jobs_find(&jobs, name, &why);
    if (!job)
        error_set(err, "there is no file '%.100s', and %.600s", name, why.text);
    *source = job ? open_job(job, *(enum preference *)preference, err) : NULL;
    jobs_free(&jobs);
    return *source != NULL;
}

int take_moment(const struct arguments *arguments, const char *text, struct moment *moment)
{
    *moment = (struct moment){.is_given = text != NULL};
    if (!text || (moment->is_share = parse_percent(text, &moment->share)) ||
        parse_duration(text, &moment->offset_ns))
        return EXIT_SUCCESS;
    return fail_usage(arguments, "'%s' is neither a time (90s, 1.5m) nor a share (25%%)", text);
}

static bool parse_devices(const char *text, struct selection *selection)
{
    selection->has_devices = true;
    for (char *end;; text = end + 1) {
        unsigned long number = strtoul(text, &end, 10);
        if (*text < '0' || *text > '9' || number >= 8 * sizeof selection->devices)
            return false;
        selection->devices[number / 8] |= (uint8_t)(1U << number % 8);
        if (*end != ',')
            return *end == 0;
    }
}

static int take_options(const struct arguments *arguments, struct import_options *options)
{
    const char *grouping = arguments->group_by ? arguments->group_by : "stream";
    options->selection.kernel = arguments->kernel;
    options->by_queue = strcmp(grouping, "queue") == 0;
    if (arguments->word_count == 0)
        return fail_usage(arguments, "name a FILE or a JOB");
    if (!options->by_queue && strcmp(grouping, "stream") != 0)
        return fail_usage(arguments, "--group-by takes stream or queue, not '%s'", grouping);
    if (arguments->device && !parse_devices(arguments->device, &options->selection))
        return fail_usage(arguments, "--device takes GPU numbers, such as 0 or 2,3, not '%s'",
                          arguments->device);
    int status = take_moment(arguments, arguments->from, &options->selection.from);
    return status ? status : take_moment(arguments, arguments->to, &options->selection.to);
}

struct source *open_input(const struct arguments *arguments, enum preference preference,
                          int *status)
{
    struct error err;
    struct import_options options = {.open_other = open_if_job, .context = &preference};
    if ((*status = take_options(arguments, &options)) != EXIT_SUCCESS)
        return NULL;
    progress_enable();
    struct source *source =
        import_open(arguments->words, (size_t)arguments->word_count, &options, &err);
    progress_disable();
    *status = source ? EXIT_SUCCESS : fail("%s", err.text);
    return source;
}

/* The one that runs or, with none running, the only one there is. */
static const struct job *only_job(const struct jobs *jobs, struct error *err)
{
    const struct job *found = NULL;
    size_t running = 0;
    for (size_t i = 0; i < jobs->all.count; i++) {
        found = jobs->all.at[i].running ? &jobs->all.at[i] : found;
        running += jobs->all.at[i].running;
    }
    if (running == 1 || jobs->all.count == 1)
        return found ? found : &jobs->all.at[0];
    if (running > 1)
        error_set(err, "%zu jobs are running; name one of those that `gputop list` shows", running);
    else if (jobs->all.count > 0)
        error_set(err, "no job is running; the latest was %s (`gputop view %s`)",
                  jobs->all.at[0].id, jobs->all.at[0].id);
    else
        error_set(err, "no job is running; start one with `gputop -- COMMAND`, or name a PID");
    return NULL;
}

static struct source *open_process(const struct arguments *arguments, pid_t pid, enum reach reach,
                                   int *status)
{
    struct error err;
    struct job job = {0};
    *status = reach == MAY_ENTER                     ? make_job_of_process(arguments, pid, &job)
              : find_job_of_process(pid, &job, &err) ? EXIT_SUCCESS
                                                     : fail("%s", err.text);
    struct source *source = *status == EXIT_SUCCESS ? open_job(&job, PREFER_HUB, &err) : NULL;
    if (*status == EXIT_SUCCESS && !source)
        *status = fail("%s", err.text);
    job_free(&job);
    return source;
}

struct source *open_chosen_job(const struct arguments *arguments, enum reach reach, int *status)
{
    const char *name = arguments->words[0];
    struct error err;
    struct jobs jobs;
    struct source *source = NULL;
    if (arguments->word_count > 1 || (name && strchr(name, ':'))) {
        *status = fail_usage(
            arguments,
            "name one job, on this host; attach, snapshot and report also take HOST:JOB");
        return NULL;
    }
    if (name && names_live_process(name))
        return open_process(arguments, parse_pid(name), reach, status);
    if (jobs_list(&jobs, &err)) {
        const struct job *job = name ? jobs_find(&jobs, name, &err) : only_job(&jobs, &err);
        source = job ? open_job(job, PREFER_HUB, &err) : NULL;
        jobs_free(&jobs);
    }
    *status = source ? EXIT_SUCCESS : fail("%s", err.text);
    return source;
}

void print_warnings(struct source *source)
{
    print_warnings_behind(source, "gputop: ");
}

void print_warnings_behind(struct source *source, const char *prefix)
{
    struct error ignored;
    struct reply status = {0};
    struct bytes text = {0};
    if (source_ask_status(source, &status, &ignored))
        report_warnings(status.catalog, prefix, &text);
    write_all(STDERR_FILENO, text.at, text.count);
    vector_free(&text);
    reply_free(&status);
}
