#include "hub/recorder.h"

#include <fcntl.h>
#include <string.h>
#include <unistd.h>

#include "base/numbers.h"
#include "formats/recording_lock.h"
#include "formats/recording_writer.h"

#define MAX_WAITING_CHUNKS 32
#define DISK_PATIENCE_NS (500 * MILLISECOND)
#define SEGMENTS_IN_FOLDER 16

/* Touched by the worker alone. */
struct disk_side {
    struct recording_writer writer;
    char *segment_path;
    VECTOR(uint64_t) segment_sizes; /* of the closed ones, by number */
    size_t oldest_segment;
    uint64_t since_checkpoint;
    bool stopped;
};

struct recorder {
    struct recorder_options options;
    struct trace *trace;
    struct worker *worker;
    struct draft draft;
    struct gputop_gap stretch; /* what the draft's events would leave, if lost */
    int64_t latest_ns;
    bool is_stalled; /* the disk has been waited for in vain */
    bool stopped, checkpoint_due, checkpoint_waiting, skips_readings;
    struct disk_side disk;
};

struct write_task {
    struct task task;
    struct recorder *recorder;
    struct draft draft;
    struct gputop_gap stretch;
    bool is_checkpoint, is_last;
    bool written, checkpoint_due;
    struct error err;
};

static uint64_t segment_bytes(const struct recorder_options *options)
{
    uint64_t share = options->max_bytes / SEGMENTS_IN_FOLDER;
    return options->fd < 0 && share ? MIN(share, SEGMENT_BYTES) : SEGMENT_BYTES;
}

static char *segment_path(const struct recorder *recorder, size_t index)
{
    return xasprintf("%s/%06zu" RECORDING_EXTENSION, recorder->options.path, index + 1);
}

/* Leaves room for the segment about to start, and for what it may run over by. */
static void drop_old_segments(struct recorder *recorder)
{
    struct disk_side *disk = &recorder->disk;
    uint64_t total = 2 * segment_bytes(&recorder->options);
    for (size_t i = disk->oldest_segment; i < disk->segment_sizes.count; i++)
        total += disk->segment_sizes.at[i];
    while (recorder->options.max_bytes && total > recorder->options.max_bytes &&
           disk->oldest_segment + 1 < disk->segment_sizes.count) {
        char *path = segment_path(recorder, disk->oldest_segment);
        unlink(path);
        free(path);
        total -= disk->segment_sizes.at[disk->oldest_segment++];
    }
}

static bool start_segment(struct recorder *recorder, struct error *err)
{
    struct disk_side *disk = &recorder->disk;
    if (disk->writer.fd >= 0) {
        if (!recording_close(&disk->writer, err))
            return false;
        close(disk->writer.fd);
        vector_push(&disk->segment_sizes, disk->writer.size);
        drop_old_segments(recorder);
    }
    free(disk->segment_path);
    disk->segment_path = segment_path(recorder, disk->segment_sizes.count);
    disk->writer = (struct recording_writer){
        .fd = open(disk->segment_path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600),
        .name = disk->segment_path};
    return disk->writer.fd >= 0 || error_set_errno(err, "cannot write %s", disk->segment_path);
}

static void write_chunk(struct task *generic)
{
    struct write_task *task = (struct write_task *)generic;
    struct recorder *recorder = task->recorder;
    struct disk_side *disk = &recorder->disk;
    /* Chunks after a lost one would lack its definitions, but the last checkpoint has them all. */
    if (disk->stopped && !task->is_last) {
        draft_free(&task->draft);
        return;
    }
    bool opens_segment = task->is_checkpoint && !task->is_last && recorder->options.fd < 0;
    bool ready = !opens_segment || start_segment(recorder, &task->err);
    uint64_t size_before = disk->writer.size;
    task->written = ready && recording_append(&disk->writer, &task->draft, &task->err) &&
                    (!task->is_last || recording_close(&disk->writer, &task->err));
    draft_free(&task->draft);
    if (task->is_last && recorder->options.fd >= 0)
        recording_unlock(recorder->options.fd); /* a viewer may keep the hub for long after */
    disk->stopped |= !task->written;
    disk->since_checkpoint =
        task->is_checkpoint ? 0 : disk->since_checkpoint + disk->writer.size - size_before;
    task->checkpoint_due = disk->since_checkpoint >= segment_bytes(&recorder->options);
}

static void count_as_unrecorded(struct recorder *recorder, struct gputop_gap stretch)
{
    stretch.reason = GPUTOP_GAP_UNRECORDED;
    if (stretch.events > 0)
        trace_add_gap(recorder->trace, &stretch);
}

static void after_write(struct task *generic)
{
    struct write_task *task = (struct write_task *)generic;
    struct recorder *recorder = task->recorder;
    recorder->checkpoint_waiting &= !task->is_checkpoint;
    recorder->checkpoint_due = task->checkpoint_due && !recorder->checkpoint_waiting;
    if (task->written)
        return;
    count_as_unrecorded(recorder, task->stretch);
    if (!recorder->stopped) {
        char *notice = xasprintf("Recording stopped: %s. The job goes on.", task->err.text);
        trace_add_notice(recorder->trace, notice);
        free(notice);
    }
    recorder->stopped = true;
}

static struct write_task *new_task(struct recorder *recorder)
{
    struct write_task *task = xcalloc(1, sizeof *task);
    task->task = (struct task){.run = write_chunk, .finish = after_write};
    task->recorder = recorder;
    return task;
}

/* The last, and no other, has an account. */
static void submit_checkpoint(struct recorder *recorder, const struct bytes *account)
{
    struct write_task *task = new_task(recorder);
    task->is_checkpoint = true;
    task->is_last = account != NULL;
    draft_checkpoint(&task->draft, recorder->trace->catalog, usage_totals(&recorder->trace->usage),
                     recorder->latest_ns);
    if (account)
        bytes_append(&task->draft.sections[SECTION_BODY], account->at, account->count);
    recorder->checkpoint_due = false;
    recorder->checkpoint_waiting = true;
    worker_submit(recorder->worker, &task->task);
}

struct recorder *recorder_new(struct trace *trace, const struct recorder_options *options,
                              struct worker *disk)
{
    struct recorder *recorder = xcalloc(1, sizeof *recorder);
    *recorder = (struct recorder){.options = *options, .trace = trace, .worker = disk};
    recorder->disk.writer = (struct recording_writer){
        .fd = options->fd, .name = options->path, .max_size = options->max_bytes};
    submit_checkpoint(recorder, NULL);
    return recorder;
}

/* They fit in it. */
static void add_to_draft(struct recorder *recorder, const struct gputop_event *events, size_t count)
{
    struct draft *draft = &recorder->draft;
    struct gputop_gap stretch = recorder->stretch;
    vector_reserve(&draft->events, CHUNK_MAX_EVENTS);
    struct gputop_event *copies =
        memcpy(draft->events.at + draft->events.count, events, count * sizeof *events);
    stretch.from_ns = draft->events.count ? stretch.from_ns : END_OF_TIME;
    draft->events.count += count;
    for (size_t i = 0; i < count; i++) {
        stretch.from_ns = MIN(stretch.from_ns, events[i].start_ns);
        stretch.to_ns = MAX(stretch.to_ns, events[i].end_ns);
        stretch.events += events[i].op != 0;
        if (events[i].value & NAME_KEY_BIT) {
            const char *name = full_names_get(&recorder->trace->store.names, events[i].value);
            copies[i].value = name ? full_names_add(&draft->names, name, strlen(name)) : 0;
        }
    }
    recorder->stretch = stretch;
    recorder->latest_ns = MAX(recorder->latest_ns, stretch.to_ns);
}

void recorder_add_all(struct recorder *recorder, const struct gputop_event *events, size_t count)
{
    for (size_t part; count > 0; events += part, count -= part) {
        part = MIN(count, CHUNK_MAX_EVENTS - recorder->draft.events.count);
        trace_add_events(recorder->trace, events, part);
        add_to_draft(recorder, events, part);
        if (recorder->draft.events.count == CHUNK_MAX_EVENTS)
            recorder_flush(recorder);
    }
}

void recorder_add(struct recorder *recorder, const struct gputop_event *event)
{
    if (recorder->skips_readings && event->op == 0)
        trace_add_events(recorder->trace, event, 1);
    else
        recorder_add_all(recorder, event, 1);
}

void recorder_add_cubin(struct recorder *recorder, uint64_t id, const struct bytes *image)
{
    if (recorder->stopped)
        return;
    struct write_task *task = new_task(recorder);
    task->draft.header.kind = CHUNK_CUBIN;
    bytes_append(&task->draft.sections[SECTION_BODY], &id, sizeof id);
    bytes_append(&task->draft.sections[SECTION_BODY], image->at, image->count);
    worker_submit(recorder->worker, &task->task);
}

void recorder_skip_readings(struct recorder *recorder, bool skips)
{
    recorder->skips_readings = skips;
}

bool recorder_has_events(const struct recorder *recorder)
{
    return recorder->draft.events.count > 0;
}

/* A disk that is merely slow holds the hub up for a moment. One that has stalled does so once. */
static bool disk_can_take_more(struct recorder *recorder)
{
    int64_t deadline_ns = monotonic_ns() + (recorder->is_stalled ? 0 : DISK_PATIENCE_NS);
    while (worker_backlog(recorder->worker) >= MAX_WAITING_CHUNKS) {
        worker_collect(recorder->worker);
        if (worker_backlog(recorder->worker) < MAX_WAITING_CHUNKS || monotonic_ns() >= deadline_ns)
            break;
        sleep_ns(MILLISECOND);
    }
    recorder->is_stalled = worker_backlog(recorder->worker) >= MAX_WAITING_CHUNKS;
    return !recorder->is_stalled;
}

void recorder_flush(struct recorder *recorder)
{
    recorder->draft.totals = usage_take_recent(&recorder->trace->usage);
    if (!disk_can_take_more(recorder) || recorder->stopped) {
        count_as_unrecorded(recorder, recorder->stretch);
        draft_free(&recorder->draft);
    } else {
        struct write_task *task = new_task(recorder);
        draft_finish_events(&recorder->draft, recorder->trace->catalog);
        task->draft = recorder->draft;
        task->stretch = recorder->stretch;
        worker_submit(recorder->worker, &task->task);
        recorder->draft = (struct draft){0};
        if (recorder->checkpoint_due)
            submit_checkpoint(recorder, NULL);
    }
    recorder->stretch = (struct gputop_gap){0};
}

void recorder_close(struct recorder *recorder, const struct bytes *account)
{
    submit_checkpoint(recorder, account);
}
