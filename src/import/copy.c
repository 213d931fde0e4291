#include "import/copy.h"

#include <fnmatch.h>

#include "formats/extract.h"
#include "import/assembly.h"

struct copy {
    struct trace *into;
    const struct selection *selection;
    struct range_ops range_ops;
    /* Ours, by the source's ids; 0 for what is left out. */
    VECTOR(uint32_t) devices, processes, lanes;
    uint64_t kernels;
};

int64_t moment_in(const struct moment *moment, const struct reply *status, int64_t otherwise_ns)
{
    int64_t start_ns = catalog_run(status->catalog)->start_ns;
    int64_t length_ns = reply_status(status)->now_ns - start_ns;
    return !moment->is_given ? otherwise_ns
           : moment->is_share
               ? start_ns + (int64_t)(moment->share * (double)length_ns) + (moment->share == 1)
               : start_ns + moment->offset_ns;
}

bool selection_takes_all(const struct selection *selection)
{
    return !selection->from.is_given && !selection->to.is_given && !selection->has_devices &&
           !selection->kernel;
}

static bool takes_device(const struct selection *selection, uint32_t number)
{
    return !selection->has_devices || (number < 8 * sizeof selection->devices &&
                                       selection->devices[number / 8] >> number % 8 & 1);
}

static bool takes_op(const struct selection *selection, const struct catalog *catalog, uint32_t id)
{
    const struct gputop_op *op = catalog_op(catalog, id);
    if (!selection->kernel || !op_is_gpu_work(op->kind))
        return true;
    const char *name = catalog_text(catalog, op->name);
    return op->kind == GPUTOP_OP_KERNEL &&
           (strstr(name, selection->kernel) || fnmatch(selection->kernel, name, 0) == 0 ||
            fnmatch(selection->kernel, catalog_text(catalog, op->short_name), 0) == 0);
}

#define OURS(vector, id) ((id) < (vector).count ? (vector).at[id] : 0)

static uint32_t copy_string(struct copy *copy, const struct catalog *from, uint32_t id)
{
    return catalog_string(copy->into->catalog, catalog_text(from, id));
}

static void copy_devices_and_processes(struct copy *copy, const struct catalog *from)
{
    struct catalog *into = copy->into->catalog;
    for (uint32_t id = 0; id <= catalog_count(from, GPUTOP_DEF_DEVICE); id++) {
        struct gputop_device device = *catalog_device(from, id);
        device.name = copy_string(copy, from, device.name);
        device.uuid = copy_string(copy, from, device.uuid);
        device.host = copy_string(copy, from, device.host);
        device.busy_ns = device.first_ns = device.last_ns = 0;
        bool is_taken = id > 0 && takes_device(copy->selection, device.number);
        vector_push(&copy->devices, is_taken ? catalog_add(into, GPUTOP_DEF_DEVICE, &device) : 0);
    }
    for (uint32_t id = 0; id <= catalog_count(from, GPUTOP_DEF_PROCESS); id++) {
        struct gputop_process process = *catalog_process(from, id);
        process.name = copy_string(copy, from, process.name);
        process.host = copy_string(copy, from, process.host);
        vector_push(&copy->processes, id > 0 ? catalog_add(into, GPUTOP_DEF_PROCESS, &process) : 0);
    }
}

static void copy_lanes(struct copy *copy, const struct catalog *from)
{
    for (uint32_t id = 0; id <= catalog_count(from, GPUTOP_DEF_LANE); id++) {
        struct gputop_lane lane = *catalog_lane(from, id);
        bool is_taken = id > 0 && (lane.device == 0 || OURS(copy->devices, lane.device) != 0);
        lane.device = OURS(copy->devices, lane.device);
        lane.process = OURS(copy->processes, lane.process);
        lane.owner = OURS(copy->lanes, lane.owner);
        lane.name = copy_string(copy, from, lane.name);
        lane.title = copy_string(copy, from, lane.title);
        lane.used = 0;
        vector_push(&copy->lanes,
                    is_taken ? catalog_add(copy->into->catalog, GPUTOP_DEF_LANE, &lane) : 0);
    }
}

static bool copy_page(const struct reply *page, void *context, struct error *err)
{
    (void)err;
    struct copy *copy = context;
    struct trace *into = copy->into;
    struct import import = {.to = into->catalog, .from = page->catalog};
    for (size_t i = 0; i < REPLY_COUNT(page, struct gputop_event); i++) {
        struct gputop_event event = REPLY_ROWS(page, struct gputop_event)[i];
        const struct gputop_op *op = catalog_op(page->catalog, event.op);
        event.lane = OURS(copy->lanes, event.lane);
        if (event.lane == 0 || !takes_op(copy->selection, page->catalog, event.op))
            continue;
        copy->kernels += op->kind == GPUTOP_OP_KERNEL;
        if (op_is_range_or_mark(op->kind))
            name_range(&copy->range_ops, into->catalog, &into->store.names, op->kind,
                       catalog_text(page->catalog, op->name), &event);
        else
            event.op = import_definition(&import, GPUTOP_DEF_OP, event.op);
        event.stack = import_definition(&import, GPUTOP_DEF_STACK, event.stack);
        trace_add_events(into, &event, 1);
    }
    map_free(&import.done);
    return true;
}

static void copy_remarks(struct copy *copy, const struct extract *extract,
                         const struct reply *status)
{
    const struct catalog *from = status->catalog;
    for (uint32_t id = 1; id <= catalog_count(from, GPUTOP_DEF_GAP); id++) {
        struct gputop_gap gap = extract_cut_gap(extract, catalog_gap(from, id));
        gap.process = OURS(copy->processes, gap.process);
        if (gap.to_ns != 0)
            trace_add_gap(copy->into, &gap);
    }
    for (uint32_t id = 1; id <= catalog_count(from, GPUTOP_DEF_NOTICE); id++)
        if (catalog_notice(from, id)->text)
            trace_add_notice(copy->into, catalog_text(from, catalog_notice(from, id)->text));
    for (uint32_t id = 1; id <= catalog_count(from, GPUTOP_DEF_FACT); id++)
        if (catalog_fact(from, id)->key)
            trace_set_fact(copy->into, catalog_text(from, catalog_fact(from, id)->key),
                           catalog_text(from, catalog_fact(from, id)->value));
    if (extract->from_ns < reply_status(status)->complete_from_ns)
        trace_add_notice(copy->into, "Events that had left a recording are not in these totals.");
    if (copy->selection->kernel) {
        trace_set_fact(copy->into, SOME_KERNELS_FACT, copy->selection->kernel);
        trace_add_notice(copy->into, "With --kernel, idle time and hangs are not analysed.");
    }
    if (catalog_count(copy->into->catalog, GPUTOP_DEF_DEVICE) <
        catalog_count(from, GPUTOP_DEF_DEVICE))
        trace_set_fact(copy->into, SOME_DEVICES_FACT, "so hangs are not analysed");
    if (copy->kernels == 0 && (copy->selection->kernel || copy->selection->has_devices))
        trace_add_notice(copy->into, "No kernel matches --kernel or --device.");
}

/* The first source describes the run, and the others only lengthen it. */
static void copy_run(struct copy *copy, const struct extract *extract, const struct catalog *from)
{
    struct gputop_run theirs = *catalog_run(from), ours = *catalog_run(copy->into->catalog);
    theirs.job = copy_string(copy, from, theirs.job);
    theirs.command = copy_string(copy, from, theirs.command);
    theirs.host = copy_string(copy, from, theirs.host);
    theirs.start_ns = MAX(theirs.start_ns, extract->from_ns);
    theirs.end_ns = CLAMP(theirs.end_ns, theirs.start_ns, extract->to_ns);
    ours.start_ns = MIN(ours.start_ns, theirs.start_ns);
    ours.end_ns = MAX(ours.end_ns, theirs.end_ns);
    *trace_edit_run(copy->into) = catalog_run(copy->into->catalog)->end_ns ? ours : theirs;
}

bool copy_source(struct trace *into, struct source *from, const struct selection *selection,
                 struct error *err)
{
    struct copy copy = {.into = into, .selection = selection};
    struct extract extract = {.source = from};
    struct reply status = {0};
    if (!extract_status(&extract, &status, err))
        return false;
    extract.from_ns = moment_in(&selection->from, &status, 0);
    extract.to_ns = MIN(moment_in(&selection->to, &status, END_OF_TIME), END_OF_TIME);
    copy_devices_and_processes(&copy, status.catalog);
    copy_lanes(&copy, status.catalog);
    /* The status is asked for again, so that it includes damage met along the way. */
    bool copied =
        (extract.from_ns < extract.to_ns || error_set(err, "--from must come before --to")) &&
        (catalog_count(into->catalog, GPUTOP_DEF_DEVICE) <= MAX_DEVICES ||
         error_set(err, "the inputs have over %d GPUs; open fewer at a time", MAX_DEVICES)) &&
        extract_pages(&extract, copy_page, &copy, err) &&
        extract_inspection_into(&extract, into->catalog, err) &&
        extract_status(&extract, &status, err);
    if (copied) {
        copy_remarks(&copy, &extract, &status);
        copy_run(&copy, &extract, status.catalog);
    }
    if (copied && !selection_takes_all(selection)) {
        into->store.cut_from_ns = MAX(extract.from_ns, reply_status(&status)->events_from_ns);
        into->store.cut_to_ns = MIN(extract.to_ns, reply_status(&status)->events_to_ns);
    }
    reply_free(&status);
    range_ops_free(&copy.range_ops);
    vector_free(&copy.devices);
    vector_free(&copy.processes);
    vector_free(&copy.lanes);
    return copied;
}
