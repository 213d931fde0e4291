/* relay.c: `gputop relay [JOB]`: joins its standard streams to a job's hub, for another host. */
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/socket.h>
#include <unistd.h>

#include "attach/slurm.h"
#include "base/files.h"
#include "base/thread.h"
#include "cli/process_job.h"
#include "ipc/packer.h"

#define BLOCK_BYTES (64 * KIB)

/* The thread for queries may outlive the command's call. */
static struct {
    int hub;
    struct packer *packer;
} relay = {.hub = -1};

/* The hub hangs up when its input ends, and that ends the relay. */
static void *pass_queries(void *unused)
{
    struct bytes packed = {0}, plain = {0};
    while (packer_unpack(relay.packer, &packed, &plain) &&
           (plain.count > 0 ? write_all(relay.hub, plain.at, plain.count)
                            : read_more(STDIN_FILENO, &packed, BLOCK_BYTES) > 0))
        plain.count = 0;
    vector_free(&packed);
    vector_free(&plain);
    shutdown(relay.hub, SHUT_WR);
    return unused;
}

static void pass_replies(void)
{
    struct bytes plain = {0}, packed = {0};
    for (bool works = true; works && read_more(relay.hub, &plain, BLOCK_BYTES) > 0;
         packed.count = 0) {
        packer_pack(relay.packer, &plain, &packed);
        works = write_all(STDOUT_FILENO, packed.at, packed.count);
    }
    vector_free(&plain);
    vector_free(&packed);
}

static const struct job *only_running_job(const struct jobs *jobs, const char *slurm_job,
                                          struct error *err)
{
    const struct job *found = NULL;
    struct bytes ids = {0};
    size_t count = 0;
    for (size_t i = 0; i < jobs->all.count; i++) {
        const struct job *job = &jobs->all.at[i];
        if (!job->running || (slurm_job && !slurm_job_has_process(slurm_job, job->pid)))
            continue;
        bytes_printf(&ids, "%s%s", count++ ? ", " : "", job->id);
        found = job;
    }
    if (count == 0)
        error_set(err, "no job is running there under gputop%s, with this user and TMPDIR",
                  slurm_job ? " in that Slurm job" : "");
    else if (count > 1)
        error_set(err, "%zu jobs are running there (%.200s); name one, as in HOST:%s", count,
                  bytes_as_text(&ids), found->id);
    vector_free(&ids);
    return count == 1 ? found : NULL;
}

/* Returns the hub's socket, or -1. */
static int greet(const struct job *job, struct error *err)
{
    int hub = socket_connect(job->socket_path);
    if (hub >= 0) {
        fcntl(hub, F_SETFL, 0);
        dprintf(STDOUT_FILENO, "\n" RELAY_GREETING " " GPUTOP_VERSION " %d %s\n", PROTOCOL_VERSION,
                job->id);
    } else if (job->running) {
        errno = -hub;
        error_set_errno(err, "cannot reach the hub of job %s", job->id);
    } else {
        error_set(err, "job %s has ended; `gputop view %s` on that host opens it", job->id,
                  job->id);
    }
    return MAX(hub, -1);
}

int command_relay(const struct arguments *arguments)
{
    struct error err;
    struct jobs jobs;
    pthread_t thread;
    if (arguments->word_count > 1 || isatty(STDIN_FILENO))
        return fail_usage(arguments,
                          "`gputop attach HOST:` runs this on HOST, with one job and no terminal");
    const char *name = arguments->words[0];
    if (name && names_live_process(name)) {
        struct job job = {0};
        relay.hub = find_job_of_process(parse_pid(name), &job, &err) ? greet(&job, &err) : -1;
        job_free(&job);
    } else if (jobs_list(&jobs, &err)) {
        const struct job *job =
            name ? jobs_find(&jobs, name, &err) : only_running_job(&jobs, arguments->slurm, &err);
        relay.hub = job ? greet(job, &err) : -1;
        jobs_free(&jobs);
    }
    if (relay.hub < 0)
        return fail("%s", err.text);
    relay.packer = packer_new();
    if (!thread_start(&thread, "queries", pass_queries, NULL))
        return fail("cannot start a thread: %s", strerror(errno));
    pthread_detach(thread);
    pass_replies();
    return EXIT_SUCCESS;
}
