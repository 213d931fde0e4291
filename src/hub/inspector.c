#include "hub/inspector.h"

#include <math.h>
#include <string.h>

#include "hub/counter_sets.h"
#include "hub/stall_book.h"
#include "trace/inspection.h"
#include "trace/kernel_class.h"

#define SAMPLING_FOR_KEY_NS (3 * SECOND)
#define SAMPLING_FOR_OPTION_NS (10 * SECOND)
#define LONGEST_SAMPLING_NS (3600 * SECOND)
#define OFFER_PATIENCE_NS (300 * MILLISECOND)
/* The option waits so long after the first kernel, for the ranking to mean something. */
#define RANKING_NS SECOND
#define TOP_KERNELS 10
#define FEWEST_LAUNCHES 5
#define MAX_METRICS 8192

struct inspector {
    const struct inspection_plan *plan;
    struct trace *trace;
    struct stall_book *book;
    enum {
        IDLE,
        OFFERING,
        WAITING,
        LOOKING_UP
    } state;
    struct wire_inspection order;
    uint32_t op; /* the kernel that it is about, or 0 */
    bool is_for_option;
    int64_t offered_ns, declined_ns; /* the second by a process at work, or 0 */
    const struct intake *collector;
    uint64_t answers;                     /* stalls or metrics, for this order */
    VECTOR(struct gputop_metric) metrics; /* until all are there: some would give a wrong verdict */
    char *failure;

    bool has_sampled, has_given_up;
    int64_t first_kernel_ns;
    struct map tried; /* by op */
};

struct inspector *inspector_new(const struct inspection_plan *plan, struct processes *processes)
{
    struct inspector *inspector = xcalloc(1, sizeof *inspector);
    inspector->plan = plan;
    inspector->trace = processes->trace;
    inspector->book = stall_book_new(processes->trace, processes->recorder, plan->keeps_to_traced);
    return inspector;
}

static const struct gputop_op *subject(const struct inspector *inspector)
{
    return catalog_op(inspector->trace->catalog, inspector->op);
}

/* One of the options' goes into the recording, since nobody may be watching. */
static void fail(struct inspector *inspector, const char *cause)
{
    const char *name = catalog_text(inspector->trace->catalog, subject(inspector)->short_name);
    free(inspector->failure);
    inspector->failure = inspector->order.kind == INSPECT_STALLS
                             ? xasprintf("No PC samples: %s", cause)
                             : xasprintf("No counters for %.60s: %s", name, cause);
    if (inspector->is_for_option)
        trace_add_notice(inspector->trace, inspector->failure);
}

/* The shape with the most time, of one name; or with 0, of those that the option has yet to try. */
static uint32_t heaviest_op(struct inspector *inspector, uint32_t name_key, bool is_for_counters)
{
    const struct totals *totals = usage_totals(&inspector->trace->usage);
    VECTOR(struct tally) by_op = {0};
    uint32_t best = 0;
    vector_reach(&by_op, catalog_count(inspector->trace->catalog, GPUTOP_DEF_OP));
    for (size_t i = 0; i < totals->tallies.count; i++)
        if (totals->tallies.at[i].op < by_op.count)
            tally_join(&by_op.at[totals->tallies.at[i].op], &totals->tallies.at[i]);
    for (uint32_t id = 1; id < by_op.count; id++) {
        const struct gputop_op *op = catalog_op(inspector->trace->catalog, id);
        bool is_wanted =
            name_key ? op->name == name_key && by_op.at[id].count > 0
                     : by_op.at[id].count >= FEWEST_LAUNCHES && !map_get(&inspector->tried, id);
        if (is_wanted && op->kind == GPUTOP_OP_KERNEL &&
            !(is_for_counters && op->flags & (GPUTOP_OP_IN_GRAPH | GPUTOP_OP_MEASURED)) &&
            (!best || by_op.at[id].total_ns > by_op.at[best].total_ns))
            best = id;
    }
    vector_free(&by_op);
    return best;
}

/* That of the table's first row, for a viewer that has yet to show one; or 0. */
static uint32_t heaviest_name(struct inspector *inspector)
{
    const struct totals *totals = usage_totals(&inspector->trace->usage);
    struct map times = {0};
    uint32_t best = 0;
    for (size_t i = 0; i < totals->tallies.count; i++) {
        const struct tally *tally = &totals->tallies.at[i];
        const struct gputop_op *op = catalog_op(inspector->trace->catalog, tally->op);
        if (op->kind != GPUTOP_OP_KERNEL)
            continue;
        uint64_t total_ns = *map_slot(&times, op->name) += (uint64_t)tally->total_ns;
        best = total_ns > map_get(&times, best) ? op->name : best;
    }
    map_free(&times);
    return best;
}

static bool choose_counters(struct inspector *inspector)
{
    struct counter_sets sets = {0};
    struct error err;
    memcpy(inspector->order.counters, inspector->plan->counters, MAX_COUNTER_TEXT);
    bool is_chosen =
        inspector->order.counters[0] ||
        (counter_sets_load(&sets, &err) &&
         counter_sets_expand(&sets, DEFAULT_COUNTER_SET, inspector->order.counters, &err));
    if (!is_chosen)
        fail(inspector, err.text);
    counter_sets_free(&sets);
    return is_chosen;
}

static void begin(struct inspector *inspector, enum inspection_kind kind, uint32_t op,
                  bool is_for_option)
{
    const struct inspection_plan *plan = inspector->plan;
    /* The counters come afterwards, and need their part of the duration. */
    int64_t allowed_ns = plan->counters[0] ? plan->sampling_ns / 2 : plan->sampling_ns;
    int64_t sampling_ns = !is_for_option ? SAMPLING_FOR_KEY_NS
                          : allowed_ns   ? MIN(allowed_ns, LONGEST_SAMPLING_NS)
                                         : SAMPLING_FOR_OPTION_NS;
    inspector->order = (struct wire_inspection){
        .kind = kind,
        .interval_log2 = plan->interval_log2 ? plan->interval_log2 : DEFAULT_INTERVAL_LOG2,
        .duration_ms = (uint32_t)(sampling_ns / MILLISECOND)};
    inspector->op = op;
    inspector->is_for_option = is_for_option;
    inspector->offered_ns = monotonic_ns();
    inspector->declined_ns = 0;
    inspector->answers = 0;
    memcpy(inspector->order.grid, subject(inspector)->grid, sizeof inspector->order.grid);
    memcpy(inspector->order.block, subject(inspector)->block, sizeof inspector->order.block);
    free(inspector->failure);
    inspector->failure = NULL;
    if (kind == INSPECT_STALLS || choose_counters(inspector))
        inspector->state = OFFERING;
}

/* Counters let one kernel run at a time, and such a one may wait for another. */
static bool waits_for_others(const struct inspector *inspector, uint32_t op)
{
    const struct catalog *catalog = inspector->trace->catalog;
    return classify_kernel(catalog_text(catalog, catalog_op(catalog, op)->name)) ==
           KERNEL_COMMUNICATION;
}

void inspector_ask(struct inspector *inspector, struct wire_request request)
{
    if (inspector->state != IDLE || request.kind > INSPECT_COUNTERS)
        return;
    if (!request.name_key && !(request.name_key = heaviest_name(inspector))) {
        free(inspector->failure);
        inspector->failure = xstrdup("No kernel had run yet. Try again.");
        return;
    }
    bool counts = request.kind == INSPECT_COUNTERS;
    uint32_t op = heaviest_op(inspector, request.name_key, counts);
    begin(inspector, request.kind, op ? op : heaviest_op(inspector, request.name_key, false),
          false);
    if (!counts || (op && !waits_for_others(inspector, op)))
        return;
    inspector->state = IDLE;
    fail(inspector,
         op ? "it waits for other GPUs, so holding it could hang the job. PC samples work."
         : subject(inspector)->flags & GPUTOP_OP_MEASURED
             ? "select the kernel's own row."
             : "only graphs launch it. Run the job without them; PC samples work.");
}

static void follow_plan(struct inspector *inspector, int64_t now_ns)
{
    const struct inspection_plan *plan = inspector->plan;
    bool measures =
        plan->counters[0] && inspector->tried.count < TOP_KERNELS && !inspector->has_given_up;
    bool samples = plan->samples && !inspector->has_sampled;
    if ((!samples && !measures) || last_work_ns(inspector->trace->catalog) == 0)
        return;
    if (inspector->first_kernel_ns == 0)
        inspector->first_kernel_ns = now_ns;
    if (samples) {
        inspector->has_sampled = true;
        begin(inspector, INSPECT_STALLS, 0, true);
    } else if (now_ns - inspector->first_kernel_ns >= RANKING_NS) {
        uint32_t op = heaviest_op(inspector, 0, true);
        if (op)
            *map_slot(&inspector->tried, op) = 1;
        else
            inspector->first_kernel_ns = now_ns;
        if (op && !waits_for_others(inspector, op))
            begin(inspector, INSPECT_COUNTERS, op, true);
    }
}

bool inspector_tick(struct inspector *inspector, int64_t now_ns)
{
    bool is_looking_up = stall_book_poll(inspector->book);
    if (inspector->state == LOOKING_UP && !is_looking_up)
        inspector->state = IDLE;
    /* The options wait for tracing, which may be resting or delayed. */
    if (inspector->state == OFFERING && !inspector->is_for_option &&
        now_ns - inspector->offered_ns > 3 * OFFER_PATIENCE_NS) {
        inspector->state = IDLE;
        fail(inspector, "no process that launches it is being traced. R switches tracing on.");
    }
    /* But not for a kernel whose process has gone. */
    if (inspector->state == OFFERING && inspector->is_for_option && inspector->declined_ns &&
        now_ns - inspector->declined_ns > 3 * OFFER_PATIENCE_NS)
        inspector->state = IDLE;
    if (inspector->state == IDLE)
        follow_plan(inspector, now_ns);
    return is_looking_up;
}

void inspector_finish(struct inspector *inspector)
{
    const struct catalog *catalog = inspector->trace->catalog;
    if (inspector->failure)
        return;
    if (inspector->plan->samples && !catalog_count(catalog, GPUTOP_DEF_STALL))
        trace_add_notice(
            inspector->trace,
            "No PC samples: they take kernels that run for a second or so while tracing is on.");
    if (inspector->plan->counters[0] && !catalog_count(catalog, GPUTOP_DEF_METRIC))
        trace_add_notice(inspector->trace,
                         "No counters: they take a kernel that is launched again and again for a "
                         "few seconds while tracing is on, after any PC sampling, with one shape "
                         "and outside graphs.");
}

bool inspector_offer(struct inspector *inspector, const struct intake *intake,
                     struct wire_inspection *order)
{
    if (inspector->state != OFFERING || !intake_is_at_work(intake))
        return false;
    inspector->order.kernel =
        inspector->op ? intake_kernel_id(intake, subject(inspector)->name) : 0;
    /* Which process runs a graph's kernel is not known, so in the end any will do. */
    bool takes_any = inspector->order.kind == INSPECT_STALLS &&
                     (!inspector->op || monotonic_ns() - inspector->offered_ns > OFFER_PATIENCE_NS);
    if (!inspector->order.kernel && !takes_any) {
        inspector->declined_ns = inspector->declined_ns ? inspector->declined_ns : monotonic_ns();
        return false;
    }
    inspector->state = WAITING;
    inspector->collector = intake;
    *order = inspector->order;
    return true;
}

static void conclude(struct inspector *inspector)
{
    vector_free(&inspector->metrics);
    stall_book_close(inspector->book);
    inspector->collector = NULL;
    inspector->state = LOOKING_UP;
}

static bool take_stalls(struct inspector *inspector, struct cursor payload)
{
    for (struct wire_stall stall; payload.left >= sizeof stall; inspector->answers++) {
        cursor_read(&payload, &stall, sizeof stall);
        stall_book_add(inspector->book, &stall, intake_text(inspector->collector, stall.function),
                       intake_text(inspector->collector, stall.reason));
    }
    return payload.left == 0;
}

static bool take_metric(struct inspector *inspector, struct cursor payload)
{
    struct catalog *catalog = inspector->trace->catalog;
    struct wire_metric read;
    if (!cursor_read(&payload, &read, sizeof read) || payload.left > MAX_COUNTER_TEXT)
        return false;
    if (isfinite(read.value) &&
        catalog_count(catalog, GPUTOP_DEF_METRIC) + inspector->metrics.count < MAX_METRICS) {
        vector_push(&inspector->metrics,
                    (struct gputop_metric){
                        .op = inspector->op,
                        .name = catalog_string_n(catalog, (const char *)payload.at, payload.left),
                        .launches = (uint32_t)read.launches,
                        .value = read.value});
        inspector->answers++;
    }
    return true;
}

static void take_end(struct inspector *inspector, struct cursor payload)
{
    struct wire_inspected end = {0};
    cursor_read(&payload, &end, sizeof end);
    char *cause = xasprintf("%.*s", (int)MIN(payload.left, KIB),
                            payload.left ? (const char *)payload.at : "");
    inspector->has_given_up |= end.is_lasting && inspector->order.kind == INSPECT_COUNTERS;
    for (size_t i = 0; i < inspector->metrics.count; i++)
        inspection_set_metric(inspector->trace->catalog, inspector->metrics.at[i]);
    /* Such as while the job loads its weights. */
    bool tries_again = inspector->is_for_option && inspector->order.kind == INSPECT_STALLS &&
                       inspector->answers == 0 && *cause && !end.is_lasting;
    if (tries_again)
        inspector->has_sampled = false;
    else if (inspector->answers > 0 && *cause)
        trace_add_notice(inspector->trace, cause);
    else if (inspector->answers == 0 && !end.has_exited)
        fail(inspector, *cause ? cause : "CUPTI gave none, so nothing may have run meanwhile.");
    free(cause);
    conclude(inspector);
}

bool inspector_handle(struct inspector *inspector, const struct intake *intake,
                      struct message header, struct cursor payload)
{
    /* One that has connected again may answer an order from before. */
    if (intake != inspector->collector)
        return true;
    switch (header.type) {
    case MESSAGE_STALLS:
        return take_stalls(inspector, payload);
    case MESSAGE_CUBIN:
        return stall_book_add_piece(inspector->book, payload);
    case MESSAGE_METRIC:
        return take_metric(inspector, payload);
    case MESSAGE_INSPECTED:
        take_end(inspector, payload);
        return true;
    default:
        return false;
    }
}

void inspector_forget(struct inspector *inspector, const struct intake *intake)
{
    if (intake == inspector->collector)
        conclude(inspector);
}

const char *inspector_progress(const struct inspector *inspector)
{
    if (inspector->failure || inspector->state == IDLE)
        return inspector->failure ? inspector->failure : "";
    return inspector->order.kind == INSPECT_COUNTERS ? "Reading counters, over its next launches…"
           : inspector->state == LOOKING_UP          ? "Looking up lines and instructions…"
                                                     : "Sampling…";
}
