#include "analysis/audit.h"

#include "analysis/accountant.h"
#include "analysis/step_search.h"
#include "base/progress.h"

/* The step finder gets this far ahead of the account, so that it has learnt what it will. */
#define PAGES_AHEAD 6
#define MOST_STEPS_AHEAD 4000
#define KERNELS_BETWEEN_LOOKS 4096
#define HELD_BYTES (48 * MIB)

struct auditor {
    struct trace *trace;
    struct range_ops range_ops;
    struct step_search search;
    struct accountant *accountant;
    int64_t end_ns;
    int64_t horizons_ns[PAGES_AHEAD];
    size_t pages, events, kernels;
};

static void advance(struct auditor *auditor, int64_t horizon_ns, bool has_ended)
{
    accountant_advance(auditor->accountant,
                       &(struct progress){.horizon_ns = MIN(horizon_ns, auditor->end_ns),
                                          .has_ended = has_ended,
                                          .steps = auditor->search.steps});
}

/* The finder keeps only so many steps, which short ones soon reach. */
static void keep_up_with_steps(struct auditor *auditor)
{
    struct step step;
    if (steps_latest(auditor->search.steps, &step) && step.number > MOST_STEPS_AHEAD &&
        steps_numbered(auditor->search.steps, step.number - MOST_STEPS_AHEAD, &step))
        advance(auditor, step.start_ns, false);
}

static void take_event(struct auditor *auditor, struct import *import, struct gputop_event event)
{
    struct trace *trace = auditor->trace;
    const struct gputop_op *op = catalog_op(import->from, event.op);
    if (op_is_range_or_mark(op->kind)) {
        /* A page gives each range's full name an op, so many ranges have one that is known. */
        uint64_t key = map_key(DEFINITION_KINDS, event.op);
        uint32_t masked = (uint32_t)map_get(&import->done, key);
        if (!masked)
            name_range(&auditor->range_ops, trace->catalog, &trace->store.names, op->kind,
                       catalog_text(import->from, op->name), &event);
        *map_slot(&import->done, key) = event.op = masked ? masked : event.op;
        event.value = 0;
    } else {
        event.op = import_definition(import, GPUTOP_DEF_OP, event.op);
    }
    event.stack = import_definition(import, GPUTOP_DEF_STACK, event.stack);
    store_insert(&trace->store, &event, 1);
    if (op->kind != GPUTOP_OP_KERNEL ||
        catalog_lane(trace->catalog, event.lane)->device != auditor->search.device)
        return;
    uint32_t name = catalog_op(trace->catalog, event.op)->name;
    step_search_add(&auditor->search,
                    &(struct step_kernel){event.start_ns, event.end_ns, MAX(name, 1), event.lane},
                    op->kind, catalog_text(trace->catalog, name));
    if (++auditor->kernels % KERNELS_BETWEEN_LOOKS == 0)
        keep_up_with_steps(auditor);
}

static void take_page(struct auditor *auditor, const struct reply *page)
{
    struct import import = {.to = auditor->trace->catalog, .from = page->catalog};
    uint32_t lanes = catalog_count(import.to, GPUTOP_DEF_LANE);
    for (size_t i = 0; i < REPLY_COUNT(page, struct gputop_event); i++) {
        struct gputop_event event = REPLY_ROWS(page, struct gputop_event)[i];
        if (event.lane - 1 >= lanes)
            continue;
        take_event(auditor, &import, event);
        if (++auditor->events % PAGE_EVENTS != 0)
            continue;
        int64_t *oldest_ns = &auditor->horizons_ns[auditor->pages++ % PAGES_AHEAD];
        advance(auditor, *oldest_ns, false);
        *oldest_ns = event.start_ns;
        store_shrink(&auditor->trace->store, HELD_BYTES);
    }
    map_free(&import.done);
}

static bool read_events(struct auditor *auditor, struct source *source, struct query query,
                        const atomic_bool *cancel, struct error *err)
{
    struct reply page = {0};
    bool fine;
    do {
        fine = (!cancel || !*cancel || error_set(err, "interrupted")) &&
               source_ask(source, &query, &page, err);
        if (fine)
            take_page(auditor, &page);
        progress_show("Analysing", (double)MAX(query.page_ns - query.from_ns, 0) /
                                       (double)MAX(auditor->end_ns - query.from_ns, 1));
    } while (fine && (query.page_ns = page.head.next_page_ns) != 0);
    reply_free(&page);
    return fine;
}

bool audit(struct source *source, int64_t from_ns, int64_t to_ns, const atomic_bool *cancel,
           struct reply *reply, struct error *err)
{
    struct reply status = {0};
    if (!source_ask_status(source, &status, err))
        return false;
    const struct status *now = reply_status(&status);
    from_ns = MAX(from_ns, now->complete_from_ns);
    to_ns = MIN(to_ns, now->complete_to_ns ? now->complete_to_ns : END_OF_TIME);
    struct auditor auditor = {.trace = trace_new(HELD_BYTES),
                              .end_ns = MIN(to_ns, last_work_ns(status.catalog))};
    struct query query = {
        .kind = QUERY_EVENTS, .from_ns = MAX(from_ns, now->events_from_ns), .to_ns = to_ns};
    struct import import = {.to = auditor.trace->catalog, .from = status.catalog};
    import_structure(&import);
    map_free(&import.done);
    trace_edit_run(auditor.trace)->state = GPUTOP_RUN_EXITED; /* as far as this account goes */
    step_search_begin(&auditor.search, main_device(status.catalog));
    auditor.accountant = accountant_new(auditor.trace, from_ns);
    reply_free(&status);

    bool fine =
        auditor.end_ns <= query.from_ns || read_events(&auditor, source, query, cancel, err);
    if (fine) {
        steps_finish(auditor.search.steps);
        advance(&auditor, END_OF_TIME, true);
        reply->catalog = catalog_new();
        import = (struct import){.to = reply->catalog, .from = auditor.trace->catalog};
        accountant_answer(auditor.accountant, true, &import, reply);
        map_free(&import.done);
    }
    accountant_free(auditor.accountant);
    step_search_free(&auditor.search);
    range_ops_free(&auditor.range_ops);
    trace_free(auditor.trace);
    return fine;
}
