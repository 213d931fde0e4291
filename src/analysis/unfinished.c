#include "analysis/unfinished.h"

#include "analysis/stack_signs.h"
#include "trace/kernel_class.h"

#define LATEST_WORK 16384
#define MOST_KERNELS_SEARCHED 1000000
#define AMBIGUOUS UINT64_MAX

/* What a process's latest GPU work tells of its launches. */
struct work {
    struct reply reply;
    int64_t whole_from_ns;  /* all the work of later launches is here */
    struct map finished;    /* by correlation */
    struct map running;     /* by correlation: an op that ends after the moment */
    struct map op_by_stack; /* by fingerprint */
};

static bool is_collective(const struct catalog *catalog, uint32_t op)
{
    return classify_kernel(catalog_text(catalog, catalog_op(catalog, op)->name)) ==
           KERNEL_COMMUNICATION;
}

static char *kernel_name(const struct catalog *catalog, uint32_t id)
{
    const struct gputop_op *op = catalog_op(catalog, id);
    return op->kind == GPUTOP_OP_KERNEL ? xstrdup(catalog_text(catalog, op->short_name)) : NULL;
}

static void note_stack(struct work *work, const struct gputop_event *event)
{
    const struct catalog *catalog = work->reply.catalog;
    uint64_t *op = map_slot(&work->op_by_stack, stack_fingerprint(catalog, event->stack));
    bool agrees = *op == 0 || (*op != AMBIGUOUS && catalog_op(catalog, (uint32_t)*op)->name ==
                                                       catalog_op(catalog, event->op)->name);
    *op = agrees ? event->op : AMBIGUOUS;
}

static struct work read_work(struct inquiry *inquiry, uint32_t process)
{
    struct work work = {.reply = inquire(inquiry, &(struct query){.kind = QUERY_FIND,
                                                                  WHOLE_RUN,
                                                                  .limit = LATEST_WORK,
                                                                  .lane_count = 1,
                                                                  .lanes = {STREAMS_OF(process, 0)},
                                                                  .order = FIND_BACKWARDS,
                                                                  .anchor.start_ns = END_OF_TIME}),
                        .whole_from_ns = reply_status(inquiry->status)->complete_from_ns};
    struct map seen = {0};
    size_t count = REPLY_COUNT(&work.reply, struct found);
    for (size_t i = 0; i < count; i++) {
        const struct gputop_event *event = &REPLY_ROWS(&work.reply, struct found)[i].event;
        if (event->op == 0)
            continue;
        *map_slot(event->end_ns > inquiry->moment_ns ? &work.running : &work.finished,
                  event->correlation) = event->op;
        if (event->stack && (*map_slot(&seen, map_key(event->stack, event->op)))++ == 0)
            note_stack(&work, event);
        if (count >= LATEST_WORK && i == count - 1)
            work.whole_from_ns = MAX(work.whole_from_ns, event->start_ns);
    }
    map_free(&seen);
    return work;
}

static void work_free(struct work *work)
{
    reply_free(&work->reply);
    map_free(&work->finished);
    map_free(&work->running);
    map_free(&work->op_by_stack);
}

static bool is_unfinished(const struct work *work, const struct gputop_op *op,
                          const struct gputop_event *call)
{
    /* A graph need not hold any work. */
    if (op->task != GPUTOP_TASK_LAUNCH || op->flags & (GPUTOP_OP_CAPTURED | GPUTOP_OP_FAILED))
        return op->task == GPUTOP_TASK_GRAPH_LAUNCH && map_get(&work->running, call->correlation);
    return map_get(&work->running, call->correlation) ||
           (call->start_ns >= work->whole_from_ns && !map_get(&work->finished, call->correlation));
}

static void replace_text(char **text, char *with)
{
    free(*text);
    *text = with;
}

/* A recorded launch does not name its kernel, but an earlier one from the same stack may. */
static void add_launch(const struct work *work, struct sign_reader *reader,
                       const struct gputop_event *call, struct standing *standing)
{
    uint64_t op = map_get(&work->running, call->correlation);
    if (op == 0)
        op = map_get(&work->op_by_stack, stack_fingerprint(reader->outliner.catalog, call->stack));
    op = op == AMBIGUOUS ? 0 : op;
    if (standing->unfinished++ == 0) {
        standing->launched_ns = CLAMP(call->start_ns, 0, END_OF_TIME);
        standing->kernel = kernel_name(work->reply.catalog, (uint32_t)op);
        standing->launch_place = place_of_stack(&reader->outliner, call->stack);
    }
    bool is_named = is_collective(work->reply.catalog, (uint32_t)op);
    if (!is_named && !(stack_signs(reader, call->stack) & SIGN_NCCL))
        return;
    standing->unfinished_collectives++;
    replace_text(&standing->collective,
                 is_named ? kernel_name(work->reply.catalog, (uint32_t)op)
                          : stack_collective(reader->outliner.catalog, call->stack));
}

static void add_launches(struct inquiry *inquiry, const struct reply *calls, int64_t from_ns,
                         struct standing *standing)
{
    struct work work = read_work(inquiry, standing->process);
    struct sign_reader reader = sign_reader_new(calls->catalog, inquiry->rules);
    for (size_t i = REPLY_COUNT(calls, struct found); i-- > 0;) {
        const struct gputop_event *call = &REPLY_ROWS(calls, struct found)[i].event;
        if (call->start_ns >= from_ns && call->end_ns <= inquiry->moment_ns &&
            is_unfinished(&work, catalog_op(calls->catalog, call->op), call))
            add_launch(&work, &reader, call, standing);
    }
    sign_reader_free(&reader);
    work_free(&work);
}

/* A hub knows the name of the oldest on each stream, even where its call has left memory. */
static void add_pending(struct inquiry *inquiry, const struct pending *row,
                        struct standing *standing)
{
    const struct catalog *catalog = inquiry->pending->catalog;
    if (standing->unfinished == 0 || row->since_ns <= standing->launched_ns) {
        struct sign_reader reader = sign_reader_new(catalog, inquiry->rules);
        standing->launched_ns = CLAMP(row->since_ns, 0, END_OF_TIME);
        replace_text(&standing->kernel, kernel_name(catalog, row->op));
        place_free(&standing->launch_place);
        standing->launch_place = place_of_stack(&reader.outliner, row->stack);
        sign_reader_free(&reader);
    }
    standing->unfinished = MAX(standing->unfinished, row->count);
    if (is_collective(catalog, row->op) && standing->unfinished_collectives <= 1) {
        standing->unfinished_collectives = 1;
        replace_text(&standing->collective, kernel_name(catalog, row->op));
    }
}

static bool is_pending_of(const struct inquiry *inquiry, const struct pending *row,
                          uint32_t process)
{
    return row->count > 0 && catalog_lane(inquiry->status->catalog, row->lane)->process == process;
}

bool may_have_unfinished(const struct inquiry *inquiry, uint32_t process)
{
    for (size_t i = 0; i < REPLY_COUNT(inquiry->pending, struct pending); i++)
        if (is_pending_of(inquiry, &REPLY_ROWS(inquiry->pending, struct pending)[i], process))
            return true;
    return !job_goes_on(reply_status(inquiry->status));
}

void find_unfinished(struct inquiry *inquiry, const struct reply *calls, int64_t from_ns,
                     struct standing *standing)
{
    const struct pending *rows = REPLY_ROWS(inquiry->pending, struct pending);
    size_t count = REPLY_COUNT(inquiry->pending, struct pending);
    if (may_have_unfinished(inquiry, standing->process) &&
        !reply_status(inquiry->status)->complete_to_ns)
        add_launches(inquiry, calls, from_ns, standing);
    for (size_t i = 0; i < count; i++)
        if (is_pending_of(inquiry, &rows[i], standing->process) && rows[i].since_ns >= from_ns)
            add_pending(inquiry, &rows[i], standing);
}

static struct query collectives_query(const struct inquiry *inquiry, uint32_t process, uint32_t key)
{
    return (struct query){.kind = QUERY_FIND,
                          .to_ns = inquiry->moment_ns,
                          .limit = 1,
                          .op_kind = GPUTOP_OP_KERNEL,
                          .name_key = key,
                          .is_brief = true,
                          .lane_count = 1,
                          .lanes = {STREAMS_OF(process, 0)},
                          .order = FIND_LAST_ENDED};
}

void find_last_collective(struct inquiry *inquiry, const struct collective_names *names,
                          struct standing *standing)
{
    int64_t latest_ns = 0;
    for (size_t i = 0; standing->unfinished_collectives == 0 && i < names->keys.count; i++) {
        struct query query = collectives_query(inquiry, standing->process, names->keys.at[i]);
        query.from_ns = latest_ns;
        struct reply reply = inquire(inquiry, &query);
        if (REPLY_COUNT(&reply, struct found) > 0) {
            const struct gputop_event *event = &REPLY_ROWS(&reply, struct found)->event;
            latest_ns = CLAMP(event->end_ns, 0, END_OF_TIME);
            replace_text(&standing->collective, kernel_name(reply.catalog, event->op));
        }
        reply_free(&reply);
    }
}

void count_collectives(struct inquiry *inquiry, const struct collective_names *names,
                       struct standing *standing)
{
    const struct status *status = reply_status(inquiry->status);
    const struct catalog *catalog = inquiry->status->catalog;
    bool is_whole = !status->complete_from_ns && !status->complete_to_ns &&
                    names->kernels < MAX_FOUND_EVENTS &&
                    status->counts.kernels < MOST_KERNELS_SEARCHED;
    for (uint32_t id = 1; id <= catalog_count(catalog, GPUTOP_DEF_GAP); id++) {
        const struct gputop_gap *gap = catalog_gap(catalog, id);
        is_whole &= gap->to_ns == 0 || gap->from_ns > inquiry->moment_ns ||
                    gap->reason == GPUTOP_GAP_UNLINKED;
    }
    for (size_t i = 0; is_whole && i < names->keys.count; i++) {
        struct query query = collectives_query(inquiry, standing->process, names->keys.at[i]);
        query.from_ns = 1;
        query.offset = MAX_FOUND_EVENTS - 1; /* so that they are counted, but not sent */
        struct reply reply = inquire(inquiry, &query);
        standing->finished_collectives += MIN(reply.head.all_rows, MAX_FOUND_EVENTS);
        reply_free(&reply);
    }
}
