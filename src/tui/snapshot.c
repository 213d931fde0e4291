#include "tui/snapshot.h"

#include <errno.h>
#include <fcntl.h>
#include <unistd.h>

#include "base/files.h"
#include "base/numbers.h"
#include "base/units.h"
#include "formats/export.h"

/* Only launches are known to be outstanding; copies and a graph's later kernels get this long. */
#define SETTLING_NS (300 * MILLISECOND)
#define PATIENCE_NS (5 * SECOND)
#define NOTABLE_UNTRACED_NS (100 * MILLISECOND)

struct settled {
    struct status status;
    bool is_outstanding; /* work launched before the window's end is still unreported */
    int64_t untraced_ns;
};

static struct settled wait_for_window(const struct snapshot *snapshot)
{
    struct reply status = {0}, pending = {0};
    struct error ignored; /* the export will meet it too */
    bool outstanding = false;
    for (int64_t deadline = monotonic_ns() + PATIENCE_NS; monotonic_ns() < deadline;
         sleep_ns(20 * MILLISECOND)) {
        source_ask_status(snapshot->source, &status, &ignored);
        source_ask(snapshot->source, &(struct query){.kind = QUERY_PENDING}, &pending, &ignored);
        outstanding = false;
        for (size_t i = 0; i < REPLY_COUNT(&pending, struct pending); i++) {
            const struct pending *row = &REPLY_ROWS(&pending, struct pending)[i];
            outstanding |= row->count > 0 && row->since_ns < snapshot->to_ns;
        }
        const struct status *now = reply_status(&status);
        if (!job_goes_on(now) || (!outstanding && now->now_ns > snapshot->to_ns + SETTLING_NS))
            break;
    }
    struct settled settled = {
        *reply_status(&status), outstanding,
        status.catalog ? untraced_time(status.catalog, 0, snapshot->from_ns, snapshot->to_ns) : 0};
    reply_free(&status);
    reply_free(&pending);
    return settled;
}

static char *unused_path(const char *extension)
{
    char name[64];
    struct tm local;
    time_t now = time(NULL);
    strftime(name, sizeof name, "gputop-%Y%m%d-%H%M%S", localtime_r(&now, &local));
    char *stem = absolute_path(name), *path = xasprintf("%s%s", stem, extension);
    for (int number = 2; faccessat(AT_FDCWD, path, F_OK, AT_SYMLINK_NOFOLLOW) == 0; number++) {
        free(path);
        path = xasprintf("%s-%d%s", stem, number, extension);
    }
    free(stem);
    return path;
}

static char *describe_saved(const struct snapshot *snapshot, const char *path,
                            const struct extract *extract, const struct settled *settled)
{
    const struct status *status = &settled->status;
    struct bytes text = {0};
    bool has_events = export_needs_events(path);
    bool lacks_part = status->complete_from_ns > MAX(snapshot->from_ns, 0) ||
                      (status->complete_to_ns && status->complete_to_ns < snapshot->to_ns);
    bytes_printf(&text, "Saved %s", path);
    if (has_events)
        bytes_printf(&text, " with %s kernel%s", format_count(extract->kernels).text,
                     plural(extract->kernels));
    if (settled->is_outstanding)
        bytes_append_text(&text, ", without those that were still queued or running");
    if (extract->is_partial || (lacks_part && (has_events || snapshot->to_ns < END_OF_TIME)))
        bytes_printf(&text, "; part of the window was %s",
                     status->complete_to_ns ? "not kept" : "no longer at hand");
    if (snapshot->is_ahead && !job_goes_on(status) && status->now_ns < snapshot->to_ns)
        bytes_printf(&text, "; the job ended after %s of it",
                     format_duration(MAX(status->now_ns - snapshot->from_ns, 0)).text);
    if (snapshot->is_moved_back)
        bytes_printf(&text, "; the budget is resting, so it ends with the last work seen, %s ago",
                     format_duration(status->now_ns - snapshot->to_ns).text);
    if (settled->untraced_ns >= NOTABLE_UNTRACED_NS)
        bytes_printf(&text, "; %s of it were not traced",
                     format_duration(settled->untraced_ns).text);
    if (snapshot->is_ahead && status->tracing == TRACING_RESTING &&
        settled->untraced_ns >= snapshot->to_ns - snapshot->from_ns)
        bytes_append_text(&text, "; the budget is resting, and --last has its latest burst");
    if (status->lacks_stacks)
        bytes_append_text(&text, "; stacks are off, until B in a viewer");
    bytes_append_text(&text, ".");
    if (snapshot->advice)
        bytes_printf(&text, " Open it %s.", snapshot->advice);
    bytes_as_text(&text);
    return (char *)text.at;
}

bool snapshot_save(struct snapshot *snapshot)
{
    struct settled settled = wait_for_window(snapshot);
    struct extract extract = {.source = snapshot->source,
                              .rules = snapshot->rules,
                              .from_ns = snapshot->from_ns,
                              .to_ns = snapshot->to_ns,
                              .cancel = snapshot->cancel};
    struct error err;
    char *path = NULL;
    bool saved;
    do {
        free(path);
        path = snapshot->path ? xstrdup(snapshot->path) : unused_path(snapshot->extension);
        saved = export_to(path, snapshot->path ? REPLACE_EXISTING : KEEP_EXISTING, &extract, &err);
    } while (!saved && !snapshot->path && errno == EEXIST);
    snapshot->outcome = saved ? describe_saved(snapshot, path, &extract, &settled)
                              : xasprintf("Not saved: %s", err.text);
    free(path);
    return saved;
}
