#include "hub/metrics_file.h"

#include <fcntl.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/files.h"
#include "base/text.h"
#include "formats/prometheus.h"
#include "formats/recording_lock.h"

#define INTERVAL_NS (2 * SECOND)
#define RECENT_NS (5 * SECOND)
#define SETTLING_NS (500 * MILLISECOND) /* for work that has ended to be heard of */
#define LAST_PATIENCE_NS (2 * SECOND)

struct write_task {
    struct task task;
    struct metrics_file *file;
    struct metrics_figures figures;
    bool written;
    struct error err;
};

/* An exporter reads only names that end in .prom. The folder may be shared, so whatever has the
 * draft's name is not written through. */
static int open_draft(const char *path, char **draft)
{
    *draft = xasprintf("%s.%d.tmp", path, getpid());
    unlink(*draft);
    return open(*draft, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0644);
}

bool metrics_file_check(const char *path, struct error *err)
{
    struct stat info;
    if (lstat(path, &info) == 0 && !S_ISREG(info.st_mode))
        return error_set(err, "--metrics would replace %s, which is not a plain file", path);
    if (!recording_lock_check(path, err))
        return false;
    char *draft;
    int fd = open_draft(path, &draft);
    if (fd < 0) {
        error_set_errno(err, "cannot write %s", path);
    } else {
        close(fd);
        unlink(draft);
    }
    free(draft);
    return fd >= 0;
}

static void write_file(struct task *generic)
{
    struct write_task *task = (struct write_task *)generic;
    const char *path = task->file->path;
    struct bytes text = {0};
    prometheus_write(&task->figures, &text);
    char *draft;
    int fd = open_draft(path, &draft);
    bool is_whole = fd >= 0 && write_all(fd, text.at, text.count);
    is_whole &= fd >= 0 && close(fd) == 0;
    task->written = (is_whole && rename(draft, path) == 0) ||
                    error_set_errno(&task->err, "cannot write %s", path_name(path));
    if (!task->written)
        unlink(draft);
    free(draft);
    vector_free(&text);
}

static void after_writing(struct task *generic)
{
    struct write_task *task = (struct write_task *)generic;
    if (task->written || task->file->has_complained)
        return;
    char *text = xasprintf("The metrics were not always up to date: %s.", task->err.text);
    trace_add_notice(task->file->trace, text);
    task->file->has_complained = true;
    free(text);
}

static void ask(const struct metrics_file *file, struct query query, struct reply *reply)
{
    query_make_safe(&query);
    reply->catalog = catalog_new();
    file->answer(file->context, &query, reply);
}

/* A GPU that nobody is tracing is not known to be idle. */
static bool is_watched(const struct reply *reply, int64_t from_ns)
{
    const struct status *status = reply_status(reply);
    return any_process_is(reply->catalog, GPUTOP_PROCESS_TRACING) && !status->is_closing &&
           status->tracing == TRACING_ON && status->complete_from_ns <= from_ns &&
           status->complete_to_ns == 0;
}

static void submit(struct metrics_file *file)
{
    struct write_task *task = xcalloc(1, sizeof *task);
    *task = (struct write_task){.task = {.run = write_file, .finish = after_writing}, .file = file};
    struct metrics_figures *figures = &task->figures;
    ask(file, (struct query){.kind = QUERY_STATUS}, &figures->status);
    ask(file, (struct query){.kind = QUERY_ACCOUNT, WHOLE_RUN}, &figures->account);
    ask(file,
        (struct query){.kind = QUERY_TOTALS,
                       WHOLE_RUN,
                       .op_kind = GPUTOP_OP_KERNEL,
                       .limit = METRICS_KERNELS,
                       .is_brief = true},
        &figures->kernels);
    int64_t to_ns = reply_status(&figures->status)->now_ns - SETTLING_NS;
    int64_t from_ns = MAX(to_ns - RECENT_NS, catalog_run(figures->status.catalog)->start_ns);
    if (from_ns < to_ns && is_watched(&figures->status, from_ns))
        ask(file, (struct query){.kind = QUERY_DEVICES, .from_ns = from_ns, .to_ns = to_ns},
            &figures->recent);
    figures->recent_from_ns = from_ns;
    figures->recent_to_ns = to_ns;
    if (!file->worker)
        file->worker = worker_new("metrics");
    worker_submit(file->worker, &task->task);
}

static bool is_writing(struct metrics_file *file)
{
    if (file->worker)
        worker_collect(file->worker);
    return file->worker && worker_backlog(file->worker) > 0;
}

void metrics_file_tick(struct metrics_file *file, int64_t now_ns)
{
    if (!file->path || is_writing(file) || now_ns < file->due_ns)
        return;
    submit(file);
    file->due_ns = now_ns + INTERVAL_NS;
}

bool metrics_file_finish(struct metrics_file *file, int64_t now_ns)
{
    if (file->path && !file->has_last) {
        submit(file);
        file->has_last = true;
        file->due_ns = now_ns + LAST_PATIENCE_NS;
    }
    return !is_writing(file) || now_ns > file->due_ns;
}
