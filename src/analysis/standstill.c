#include "analysis/standstill.h"

#include "analysis/hang.h"
#include "base/units.h"
#include "trace/kernel_class.h"
#include "trace/labels.h"

#define LONGEST_LEAST_NS (SECOND * 3600 * 24 * 365)
#define MOST_PROCESSES 256
#define MOST_COLLECTIVE_NAMES 16
/* A launcher gives ranks half a minute to go, once the first has. */
#define TEARDOWN_NS (45 * SECOND)

static int64_t valid_time(int64_t time_ns)
{
    return CLAMP(time_ns, 0, END_OF_TIME - 1);
}

static int64_t least_stall_ns(const struct catalog *catalog)
{
    int64_t ns;
    return parse_duration(fact_text(catalog, STALL_FACT), &ns) && ns > 0 ? MIN(ns, LONGEST_LEAST_NS)
                                                                         : USUAL_STALL_NS;
}

/* Of the gaps that begin before a time, when the last in which work may have gone unseen ends. */
static int64_t blind_until(const struct catalog *catalog, int64_t before_ns)
{
    int64_t until_ns = 0;
    for (uint32_t id = 1; id <= catalog_count(catalog, GPUTOP_DEF_GAP); id++) {
        const struct gputop_gap *gap = catalog_gap(catalog, id);
        if (gap->from_ns < before_ns &&
            (gap->reason == GPUTOP_GAP_NOT_TRACED || gap->reason == GPUTOP_GAP_DROPPED ||
             gap->reason == GPUTOP_GAP_UNRECORDED))
            until_ns = MAX(until_ns, gap->to_ns);
    }
    return until_ns;
}

/* When a process, or with 0 any, last ended or went on without reporting its work; or 0. */
static int64_t cut_off_ns(const struct catalog *catalog, uint32_t process)
{
    int64_t time_ns = 0;
    for (uint32_t id = 1; id <= catalog_count(catalog, GPUTOP_DEF_GAP); id++) {
        const struct gputop_gap *gap = catalog_gap(catalog, id);
        if ((gap->reason == GPUTOP_GAP_UNFLUSHED || gap->reason == GPUTOP_GAP_UNTIMED) &&
            (!process || gap->process == process))
            time_ns = MAX(time_ns, gap->to_ns);
    }
    return time_ns;
}

static int64_t last_flow_ns(const struct catalog *catalog)
{
    return valid_time(MAX(last_work_ns(catalog), blind_until(catalog, END_OF_TIME)));
}

static bool has_failed(const struct catalog *catalog)
{
    return catalog_run(catalog)->state != GPUTOP_RUN_RUNNING &&
           (catalog_run(catalog)->status != 0 || cut_off_ns(catalog, 0) != 0);
}

bool standstill_is_possible(const struct reply *status)
{
    const struct catalog *catalog = status->catalog;
    int64_t flowed_ns = last_flow_ns(catalog);
    if (catalog_fact_value(catalog, SOME_KERNELS_FACT) ||
        catalog_fact_value(catalog, SOME_DEVICES_FACT))
        return false;
    if (job_goes_on(reply_status(status))) {
        flowed_ns = MAX(flowed_ns, valid_time(catalog_run(catalog)->start_ns));
        if (reply_status(status)->tracing > TRACING_IN_RANGE ||
            !any_process_is(catalog, GPUTOP_PROCESS_TRACING))
            return false;
    } else if (catalog_run(catalog)->state != GPUTOP_RUN_RUNNING) {
        return has_failed(catalog);
    }
    return valid_time(reply_status(status)->now_ns) - flowed_ns >= least_stall_ns(catalog);
}

static bool is_for_training(const char *kernel)
{
    static const char *const parts[] = {"adam",     "sgd", "optimizer", "multi_tensor_apply",
                                        "backward", "bwd", "wgrad"};
    for (size_t i = 0; i < COUNT_OF(parts); i++)
        if (strcasestr(kernel, parts[i]))
            return !strcasestr(kernel, "hadamard");
    return false;
}

static void read_kernels(struct inquiry *inquiry, struct standstill *standstill)
{
    struct reply totals = inquire(inquiry, &(struct query){.kind = QUERY_TOTALS,
                                                           WHOLE_RUN,
                                                           .op_kind = GPUTOP_OP_KERNEL,
                                                           .is_brief = true});
    struct collective_names *collectives = &standstill->collectives;
    for (size_t i = 0; i < REPLY_COUNT(&totals, struct name_total); i++) {
        const struct name_total *row = &REPLY_ROWS(&totals, struct name_total)[i];
        const char *name = catalog_text(totals.catalog, catalog_op(totals.catalog, row->op)->name);
        int64_t longest_ns = (int64_t)MIN(row->max_ns, (uint64_t)LONGEST_LEAST_NS);
        standstill->trains = standstill->trains || is_for_training(name);
        if (classify_kernel(name) != KERNEL_COMMUNICATION) {
            standstill->longest_kernel_ns = MAX(standstill->longest_kernel_ns, longest_ns);
            continue;
        }
        standstill->longest_collective_ns = MAX(standstill->longest_collective_ns, longest_ns);
        /* With some names left out, they cannot be counted. */
        bool fits = collectives->keys.count < MOST_COLLECTIVE_NAMES;
        collectives->kernels += fits ? MIN(row->count, MAX_FOUND_EVENTS) : MAX_FOUND_EVENTS;
        if (fits)
            vector_push(&collectives->keys, row->name_key);
    }
    reply_free(&totals);
}

/* A watchdog aborts the collective, so that it does finish, just before the job dies. */
static struct gputop_event find_aborted(struct inquiry *inquiry,
                                        const struct standstill *standstill)
{
    struct gputop_event longest = {0};
    for (size_t i = 0; i < standstill->collectives.keys.count; i++) {
        struct reply reply = inquire(
            inquiry,
            &(struct query){.kind = QUERY_FIND,
                            .from_ns = MAX(inquiry->stopped_ns - standstill->least_ns / 4, 1),
                            .to_ns = END_OF_TIME,
                            .limit = 1,
                            .op_kind = GPUTOP_OP_KERNEL,
                            .name_key = standstill->collectives.keys.at[i],
                            .is_brief = true,
                            .order = FIND_LONGEST});
        struct gputop_event event = REPLY_COUNT(&reply, struct found)
                                        ? REPLY_ROWS(&reply, struct found)->event
                                        : (struct gputop_event){0};
        event.start_ns = valid_time(event.start_ns);
        event.end_ns = valid_time(event.end_ns);
        if (event.end_ns - event.start_ns > longest.end_ns - longest.start_ns)
            longest = event;
        reply_free(&reply);
    }
    return longest.end_ns - longest.start_ns >= standstill->least_ns ? longest
                                                                     : (struct gputop_event){0};
}

/* 0 if nothing shows that it was there when the work stopped. */
static int64_t present_until(struct inquiry *inquiry, uint32_t process)
{
    const struct catalog *catalog = inquiry->status->catalog;
    if (catalog_process(catalog, process)->state != GPUTOP_PROCESS_ENDED)
        return inquiry->moment_ns;
    struct query query = {.process = process,
                          .lane_kinds = 1U << GPUTOP_LANE_THREAD | 1U << GPUTOP_LANE_STREAM |
                                        1U << GPUTOP_LANE_SAMPLES};
    int64_t seen_ns = inquire_last(inquiry, query).end_ns, cut_ns = cut_off_ns(catalog, process);
    if (seen_ns == 0 && cut_ns < inquiry->stopped_ns)
        return 0;
    return CLAMP(MAX(seen_ns, cut_ns), 0, inquiry->moment_ns);
}

static void list_present(struct inquiry *inquiry, struct standstill *standstill)
{
    const struct catalog *catalog = inquiry->status->catalog;
    struct map callers = {0};
    for (uint32_t id = 1; id <= catalog_count(catalog, GPUTOP_DEF_LANE); id++)
        if (catalog_lane(catalog, id)->kind == GPUTOP_LANE_THREAD)
            *map_slot(&callers, catalog_lane(catalog, id)->process) = 1;
    size_t tried = 0;
    for (uint32_t id = catalog_count(catalog, GPUTOP_DEF_PROCESS); id > 0 && tried < MOST_PROCESSES;
         id--) {
        if (!map_get(&callers, id) && catalog_process(catalog, id)->state != GPUTOP_PROCESS_TRACING)
            continue;
        int64_t until_ns = present_until(inquiry, id);
        tried++;
        if (until_ns > 0)
            vector_push(&standstill->present, (struct presence){id, until_ns});
    }
    map_free(&callers);
}

/* When the ranks that sat through it began to go. */
static int64_t teardown_ns(const struct standstill *standstill, int64_t stopped_ns)
{
    int64_t last_ns = 0;
    for (size_t i = 0; i < standstill->present.count; i++)
        last_ns = MAX(last_ns, standstill->present.at[i].until_ns);
    int64_t first_ns = last_ns;
    for (size_t i = 0; i < standstill->present.count; i++) {
        int64_t until_ns = standstill->present.at[i].until_ns;
        if (until_ns >= MAX(last_ns - TEARDOWN_NS, stopped_ns + standstill->least_ns))
            first_ns = MIN(first_ns, until_ns);
    }
    return first_ns;
}

bool standstill_find(struct inquiry *inquiry, struct standstill *standstill)
{
    const struct catalog *catalog = inquiry->status->catalog;
    bool is_over = !job_goes_on(reply_status(inquiry->status)) && has_failed(catalog);
    *standstill = (struct standstill){.least_ns = least_stall_ns(catalog)};
    inquiry->stopped_ns = last_flow_ns(catalog);
    inquiry->moment_ns = standstill->until_ns = valid_time(reply_status(inquiry->status)->now_ns);
    read_kernels(inquiry, standstill);
    struct gputop_event aborted = {0};
    if (is_over && standstill->longest_collective_ns >= standstill->least_ns)
        aborted = find_aborted(inquiry, standstill);
    if (!aborted.end_ns && standstill->until_ns - inquiry->stopped_ns < standstill->least_ns)
        return false;

    inquiry->stopped_ns = aborted.end_ns ? aborted.start_ns : inquiry->stopped_ns;
    list_present(inquiry, standstill);
    if (aborted.end_ns)
        standstill->until_ns = aborted.end_ns;
    else if (is_over)
        standstill->until_ns = teardown_ns(standstill, inquiry->stopped_ns);
    /* A trace's last moments are incomplete, or show how the job was ended. */
    if (!job_goes_on(reply_status(inquiry->status)))
        inquiry->moment_ns =
            MAX(standstill->until_ns - standstill->least_ns / (is_over ? 4 : 16), 0);
    if (aborted.end_ns) {
        struct query work = {.lane_kinds = 1U << GPUTOP_LANE_STREAM};
        int64_t worked_ns = inquire_last(inquiry, work).end_ns;
        int64_t blind_ns = blind_until(catalog, inquiry->moment_ns);
        inquiry->stopped_ns = valid_time(MAX(MAX(worked_ns, blind_ns), aborted.start_ns));
    }
    return standstill->until_ns - inquiry->stopped_ns >= standstill->least_ns;
}

void standstill_free(struct standstill *standstill)
{
    vector_free(&standstill->present);
    vector_free(&standstill->collectives.keys);
}
