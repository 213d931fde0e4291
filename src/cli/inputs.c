#include "cli/inputs.h"

#include <errno.h>
#include <string.h>
#include <unistd.h>

#include "base/files.h"
#include "formats/recording_reader.h"
#include "formats/report.h"
#include "trace/remote.h"

/* A file that the user named may since have been written by another job. */
static struct source *open_recording_of(const struct job *job, const char *path)
{
    struct error ignored;
    struct reply status = {0};
    struct source *source = path ? recording_open(path, &ignored) : NULL;
    if (source && source_ask(source, &(struct query){.kind = QUERY_STATUS}, &status, &ignored) &&
        strcmp(catalog_text(status.catalog, catalog_run(status.catalog)->job), job->id) != 0) {
        source_free(source);
        source = NULL;
    }
    reply_free(&status);
    return source;
}

struct source *open_job(const struct job *job, enum preference preference, struct error *err)
{
    struct source *source = NULL;
    char *summary = job_summary_path(job);
    if (preference == PREFER_HUB)
        source = source_connect(job->socket_path, err);
    if (!source && !(source = open_recording_of(job, job->recording)) &&
        !(source = open_recording_of(job, summary)))
        error_set(err, "job %s has left neither a recording nor a summary", job->id);
    free(summary);
    return source;
}

static struct source *open_named(const char *name, enum preference preference, struct error *err)
{
    if (access(name, F_OK) == 0 || errno != ENOENT || strpbrk(name, "/."))
        return recording_open(name, err);
    struct jobs jobs;
    if (!jobs_list(&jobs, err))
        return NULL;
    struct error why;
    const struct job *job = jobs_find(&jobs, name, &why);
    if (!job)
        error_set(err, "there is no file '%.100s', and %.600s", name, why.text);
    struct source *source = job ? open_job(job, preference, err) : NULL;
    jobs_free(&jobs);
    return source;
}

struct source *open_input(const struct arguments *arguments, enum preference preference,
                          int *status)
{
    struct error err;
    if (arguments->word_count != 1) {
        *status = fail_usage(arguments, arguments->word_count
                                            ? "this version reads one FILE or JOB at a time"
                                            : "name a FILE or a JOB");
        return NULL;
    }
    struct source *source = open_named(arguments->words[0], preference, &err);
    *status = source ? EXIT_SUCCESS : fail("%s", err.text);
    return source;
}

void print_warnings(struct source *source)
{
    struct error ignored;
    struct reply status = {0};
    struct bytes text = {0};
    if (source_ask(source, &(struct query){.kind = QUERY_STATUS}, &status, &ignored))
        report_warnings(status.catalog, "gputop: ", &text);
    write_all(STDERR_FILENO, text.at, text.count);
    vector_free(&text);
    reply_free(&status);
}
