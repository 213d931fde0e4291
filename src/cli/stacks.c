/* stacks.c: `gputop stacks [JOB|PID]`: where every thread is now. */
#include "cli/inputs.h"
#include "cli/process_job.h"
#include "formats/thread_report.h"
#include "hub/thread_look.h"

#define PATIENCE_NS (60 * SECOND)
#define POLL_NS (10 * MILLISECOND)

static bool ask_hub(struct source *source, struct reply *reply, struct error *err)
{
    if (!source_ask_brief_status(source, reply, err))
        return false;
    if (!job_goes_on(reply_status(reply)))
        return error_set(err, "the job has ended, or its hub has; `gputop stacks PID` reads a "
                              "process that is left");
    struct query query = {.kind = QUERY_THREADS};
    for (int64_t deadline_ns = monotonic_ns() + PATIENCE_NS; monotonic_ns() < deadline_ns;
         sleep_ns(POLL_NS)) {
        if (!source_ask(source, &query, reply, err))
            return false;
        if (reply->head.next_offset == 0)
            return error_set(err, "the job runs under an older gputop, which cannot read stacks");
        if (query.offset && reply->head.end_offset >= query.offset)
            return true;
        query.offset = reply->head.next_offset;
    }
    return error_set(err, "the hub has waited a minute for the job's memory or files; a process "
                          "may be stuck in the kernel, or a file system may hang");
}

static void keep_family(struct reply *reply, pid_t pid)
{
    struct thread_place *places = REPLY_ROWS(reply, struct thread_place);
    struct map family = {0};
    size_t kept = 0;
    for (size_t i = 0; i < REPLY_COUNT(reply, struct thread_place); i++) {
        if (places[i].pid == (uint32_t)pid || map_get(&family, places[i].parent)) {
            *map_slot(&family, places[i].pid) = 1;
            places[kept++] = places[i];
        }
    }
    reply->rows.count = kept * sizeof *places;
    map_free(&family);
}

/* Returns whether the process is part of a job, whose hub has seen it. */
static bool ask_hub_of(pid_t pid, struct reply *reply)
{
    struct error ignored;
    struct job job = {0};
    struct source *source =
        find_job_of_process(pid, &job, &ignored) ? open_job(&job, PREFER_HUB, &ignored) : NULL;
    bool answered = source && ask_hub(source, reply, &ignored);
    if (answered && pid != job.pid)
        keep_family(reply, pid);
    source_free(source);
    job_free(&job);
    return answered && reply->rows.count > 0;
}

static int read_process(const char *name, struct reply *reply)
{
    pid_t pid = parse_pid(name);
    if (pid > 0 && !ask_hub_of(pid, reply)) {
        struct look_plan plan = {0};
        vector_push(&plan.roots, pid);
        reply_free(reply);
        reply->catalog = catalog_new();
        look_at_threads(&plan, reply);
    }
    return reply->rows.count > 0 ? EXIT_SUCCESS : fail("there is no process %s", name);
}

static int read_job(const struct arguments *arguments, struct reply *reply)
{
    int status;
    struct error err;
    struct source *source = open_chosen_job(arguments, AS_IT_IS, &status);
    if (source && !ask_hub(source, reply, &err))
        status = fail("%s", err.text);
    else if (source && reply->rows.count == 0)
        status = fail("none of the job's processes is left");
    source_free(source);
    return status;
}

/* Says each trouble once. Returns whether they left nothing to show. */
static bool tell_troubles(const struct reply *reply)
{
    const struct thread_place *places = REPLY_ROWS(reply, struct thread_place);
    struct map told = {0};
    bool is_blank = true;
    for (size_t i = 0; i < REPLY_COUNT(reply, struct thread_place); i++) {
        is_blank &= places[i].trouble && !places[i].stack;
        if (!places[i].trouble || map_get(&told, places[i].trouble))
            continue;
        *map_slot(&told, places[i].trouble) = 1;
        tell("cannot read all the frames of process %u: %s", places[i].pid,
             catalog_text(reply->catalog, places[i].trouble));
    }
    map_free(&told);
    return is_blank;
}

int command_stacks(const struct arguments *arguments)
{
    const char *name = arguments->word_count == 1 ? arguments->words[0] : "";
    struct reply reply = {0};
    int status = *name && !name[strspn(name, "0123456789")] ? read_process(name, &reply)
                                                            : read_job(arguments, &reply);
    if (status == EXIT_SUCCESS && tell_troubles(&reply))
        status = EXIT_FAILURE;
    if (status == EXIT_SUCCESS) {
        struct bytes text = {0};
        (arguments->given & OPTION_JSON ? thread_report_json
                                        : thread_report_text)(&reply, &arguments->rules, &text);
        status = print_result(&text);
    }
    reply_free(&reply);
    return status;
}
