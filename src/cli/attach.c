/* attach.c: `gputop attach [JOB]`: watch a job that gputop started on this host. */
#include <string.h>

#include "cli/browse.h"
#include "cli/inputs.h"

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
        error_set(err, "no job is running; start one with `gputop -- COMMAND`");
    return NULL;
}

int command_attach(const struct arguments *arguments)
{
    const char *name = arguments->words[0];
    if (arguments->word_count > 1 || (name && strchr(name, ':')))
        return fail_usage(arguments, "this version attaches to one job, on this host");
    struct error err;
    struct jobs jobs;
    if (!jobs_list(&jobs, &err))
        return fail("%s", err.text);
    const struct job *job = name ? jobs_find(&jobs, name, &err) : only_job(&jobs, &err);
    struct source *source = job ? open_job(job, PREFER_HUB, &err) : NULL;
    jobs_free(&jobs);
    return source ? browse(arguments, source) : fail("%s", err.text);
}
