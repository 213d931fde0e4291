#include "hub/memory_watch.h"

#include <signal.h>

#include "analysis/allocations.h"
#include "analysis/memory_story.h"
#include "base/files.h"
#include "base/units.h"

#define LOOK_INTERVAL_NS SECOND
/* A launcher takes a while to notice that a worker is gone, and to end the others. */
#define AFTERMATH_NS (60 * SECOND)
/* A large process takes a while to die. */
#define DYING_NS (15 * SECOND)
/* The first version of control groups gives a huge number for no limit. */
#define NO_LIMIT (1ULL << 60)

static const struct group_files {
    const char *entry; /* in /proc/self/cgroup */
    const char *root, *kills, *limit;
} versions[] = {
    {":memory:", "/sys/fs/cgroup/memory", "memory.oom_control", "memory.limit_in_bytes"},
    {"0::", "/sys/fs/cgroup", "memory.events", "memory.max"},
};

static bool read_number(const char *folder, const char *file, const char *label, uint64_t *number)
{
    struct bytes text = {0};
    char *path = xasprintf("%s/%s", folder, file), *end = NULL;
    read_file_tail(path, 4 * KIB, &text);
    const char *found = strstr(bytes_as_text(&text), label);
    if (found)
        *number = strtoull(found + strlen(label), &end, 10);
    bool is_read = found && end > found + strlen(label);
    free(path);
    vector_free(&text);
    return is_read;
}

static bool read_kills(const char *folder, const struct group_files *files, uint64_t *kills)
{
    return read_number(folder, files->kills, "oom_kill ", kills);
}

/* Returns false at the root. */
static bool go_up(char *folder, const struct group_files *files)
{
    char *slash = strrchr(folder + strlen(files->root), '/');
    if (slash)
        *slash = 0;
    return slash != NULL;
}

/* The hub is in the job's group. That may leave memory to a parent, and a container may have its
 * group mounted as the root. */
static void find_group(struct memory_watch *watch)
{
    struct bytes groups = {0};
    read_file_tail("/proc/self/cgroup", 64 * KIB, &groups);
    for (size_t i = 0; i < COUNT_OF(versions) && !watch->folder; i++) {
        const struct group_files *files = &versions[i];
        const char *path = strstr(bytes_as_text(&groups), files->entry);
        if (!path)
            continue;
        path += strlen(files->entry);
        char *folder = xasprintf("%s%.*s", files->root, (int)strcspn(path, "\n"), path);
        bool counts = read_kills(folder, files, &watch->kills);
        while (!counts && go_up(folder, files))
            counts = read_kills(folder, files, &watch->kills);
        if (!counts)
            free(folder);
        watch->folder = counts ? folder : NULL;
        watch->files = files;
    }
    vector_free(&groups);
}

static void look(struct memory_watch *watch, int64_t now_ns)
{
    uint64_t kills;
    if (watch->looked_ns == 0) {
        find_group(watch);
    } else if (watch->folder && read_kills(watch->folder, watch->files, &kills) &&
               kills > watch->kills) {
        watch->kills = kills;
        watch->killed_ns = now_ns;
    }
    watch->looked_ns = now_ns;
}

/* The lowest of the group's and its parents'. The caller frees it. */
static char *describe_limit(const struct memory_watch *watch)
{
    char *folder = xstrdup(watch->folder);
    uint64_t lowest = NO_LIMIT, limit;
    do {
        if (read_number(folder, watch->files->limit, "", &limit))
            lowest = MIN(lowest, limit);
    } while (go_up(folder, watch->files));
    free(folder);
    return lowest < NO_LIMIT ? xasprintf("under a limit of %s", format_bytes(lowest).text)
                             : xstrdup("with no limit of its own");
}

/* The group may hold other programs, so only the job's own end by SIGKILL proves whose kill it
 * was. */
static void conclude_on_host(const struct memory_watch *watch, struct trace *trace)
{
    uint32_t status = catalog_run(trace->catalog)->status;
    int64_t since_ns = watch->looked_ns - watch->killed_ns;
    if (!watch->killed_ns || since_ns > AFTERMATH_NS)
        return;
    bool was_killed = status == 128 + SIGKILL && since_ns <= DYING_NS;
    char *limit = describe_limit(watch);
    char *notice =
        xasprintf(was_killed ? "The kernel killed the job for lack of host memory, %s."
                             : "Shortly before the job failed, the kernel killed a process in its "
                               "control group for lack of host memory, %s.",
                  limit);
    trace_add_notice(trace, notice);
    if (was_killed)
        trace_set_fact(trace, HOST_KILL_FACT, limit);
    free(notice);
    free(limit);
}

static void conclude_on_gpu(struct trace *trace)
{
    struct source *source = source_borrowing_trace(trace);
    struct allocations allocations = {0};
    struct reply status = {0};
    struct error err;
    if (source_ask_status(source, &status, &err) && allocations_count(&allocations, source, &err) &&
        allocations_find_dead_ends(&allocations, source, &status, &(struct frame_rules){0}, &err) &&
        allocations.dead_ends)
        trace_set_fact(trace, FATAL_SIZE_FACT, format_bytes(allocations.dead_end.bytes).text);
    reply_free(&status);
    allocations_free(&allocations);
    source_free(source);
}

void memory_watch_poll(struct memory_watch *watch, struct trace *trace, bool is_over)
{
    int64_t now_ns = monotonic_ns();
    if (watch->has_concluded ||
        (!is_over && watch->looked_ns && now_ns - watch->looked_ns < LOOK_INTERVAL_NS))
        return;
    look(watch, now_ns);
    if (!is_over)
        return;
    if (catalog_run(trace->catalog)->status != 0) {
        conclude_on_host(watch, trace);
        conclude_on_gpu(trace);
    }
    free(watch->folder);
    *watch = (struct memory_watch){.has_concluded = true};
}
