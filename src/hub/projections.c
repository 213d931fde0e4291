#include "hub/projections.h"

/* Copies and a graph's later kernels are not waited for, so they get this long to come. */
#define QUIET_NS (200 * MILLISECOND)
/* CUPTI's buffers come in any order, so a range that later work has overtaken may yet grow. */
#define OVERTAKEN_NS SECOND
#define MOST_OVERTAKEN 65536
/* Ranges multiply the stacks, so they stop being added before they could fill the memory. */
#define MAX_STACKS (1U << 21)

struct projection {
    struct unended unended;
    struct range range;
    int64_t closed_ns; /* since when its range is known to be closed, with no more work; or 0 */
};

struct overtaken {
    struct projection projection;
    int64_t launch_ns; /* of some later work; its own launches came before */
};

struct stream_projections {
    VECTOR(struct projection) rows;            /* of the latest work, outermost first */
    int64_t latest_start_ns, latest_launch_ns; /* of that work */
    VECTOR(struct overtaken) overtaken;
    struct map places; /* in those, by serial: 1 + an index. It is filled when late work comes. */
    size_t placed;
};

static void finish(struct range_lanes *lanes, struct projection *projection)
{
    unended_finish(lanes, &projection->unended, projection->unended.event.end_ns);
}

/* Those with no launch from before heard_ns outstanding, and those that have waited long. */
static void finish_overtaken(struct range_lanes *lanes, struct stream_projections *stream,
                             int64_t now_ns, int64_t heard_ns)
{
    size_t kept = 0;
    for (size_t i = 0; i < stream->overtaken.count; i++) {
        struct overtaken *one = &stream->overtaken.at[i];
        int64_t *since_ns = &one->projection.closed_ns;
        *since_ns = *since_ns ? *since_ns : now_ns;
        if (one->launch_ns <= heard_ns || now_ns - *since_ns > OVERTAKEN_NS)
            finish(lanes, &one->projection);
        else
            stream->overtaken.at[kept++] = *one;
    }
    stream->overtaken.count = kept;
    stream->placed = 0;
    map_free(&stream->places);
}

static struct projection *overtake(struct stream_projections *stream, struct projection projection)
{
    projection.closed_ns = 0;
    vector_push(&stream->overtaken, (struct overtaken){projection, stream->latest_launch_ns});
    return &stream->overtaken.at[stream->overtaken.count - 1].projection;
}

static struct projection *find_overtaken(struct stream_projections *stream, uint64_t serial)
{
    for (; stream->placed < stream->overtaken.count; stream->placed++)
        *map_slot(&stream->places, stream->overtaken.at[stream->placed].projection.range.serial) =
            stream->placed + 1;
    uint64_t place = map_get(&stream->places, serial);
    return place ? &stream->overtaken.at[place - 1].projection : NULL;
}

static void finish_from(struct range_lanes *lanes, struct stream_projections *stream, size_t row)
{
    while (stream->rows.count > row)
        finish(lanes, &stream->rows.at[--stream->rows.count]);
}

static struct projection begin(struct range_lanes *lanes, const struct range *range, uint32_t row,
                               const struct gputop_event *work)
{
    const struct catalog *catalog = lanes->trace->catalog;
    const char *known = full_names_get(&lanes->trace->store.names, range->value);
    /* A copy, since keeping one name can move the others. */
    char *name =
        xstrdup(known ? known : catalog_text(catalog, catalog_op(catalog, range->op)->name));
    uint32_t lane = range_lane(lanes, GPUTOP_LANE_RANGES, work->lane, 0, row);
    struct projection projection = {
        .unended = unended_begin(lanes, GPUTOP_OP_GPU_RANGE, name, lane, work->start_ns),
        .range = *range};
    free(name);
    return projection;
}

static void extend(struct projections *projections, const struct range *open, size_t count,
                   int64_t launch_ns, const struct gputop_event *work)
{
    uint64_t *place = map_slot(&projections->places, work->lane);
    if (*place == 0)
        *place = projections->streams.count + 1;
    vector_reach(&projections->streams, *place - 1);
    struct stream_projections *stream = &projections->streams.at[*place - 1];
    size_t same = 0;
    while (same < MIN(count, stream->rows.count) &&
           stream->rows.at[same].range.serial == open[same].serial)
        same++;
    struct range_lanes *lanes = projections->ranges->lanes;
    if (stream->overtaken.count >= MOST_OVERTAKEN)
        finish_overtaken(lanes, stream, 0, END_OF_TIME);
    bool is_late = work->start_ns < stream->latest_start_ns;
    if (!is_late) {
        stream->latest_start_ns = work->start_ns;
        stream->latest_launch_ns = launch_ns;
        while (stream->rows.count > same)
            overtake(stream, stream->rows.at[--stream->rows.count]);
        for (uint32_t row = (uint32_t)same; row < count; row++)
            vector_push(&stream->rows, begin(lanes, &open[row], row, work));
    }
    for (uint32_t row = 0; row < count; row++) {
        struct projection *own = row < same || !is_late ? &stream->rows.at[row]
                                                        : find_overtaken(stream, open[row].serial);
        own = own ? own : overtake(stream, begin(lanes, &open[row], row, work));
        own->unended.event.start_ns = MIN(own->unended.event.start_ns, work->start_ns);
        own->unended.event.end_ns = MAX(own->unended.event.end_ns, work->end_ns);
        own->closed_ns = 0;
    }
}

void project_work(struct projections *projections, const struct call *launch,
                  struct gputop_event *work)
{
    struct ranges *ranges = projections->ranges;
    struct range open[MAX_RANGE_DEPTH];
    size_t count = ranges_at(ranges, launch->caller_thread, launch->start_ns, open, COUNT_OF(open));
    count += ranges_at_launch(ranges, launch->thread, launch->start_ns, open + count,
                              COUNT_OF(open) - count);
    extend(projections, open, count, launch->start_ns, work);

    struct trace *trace = ranges->lanes->trace;
    if (count > 0 && catalog_count(trace->catalog, GPUTOP_DEF_STACK) >= MAX_STACKS) {
        trace_add_notice(
            trace, "The job has too many distinct stacks: later GPU work counts as in no range.");
        return;
    }
    for (size_t i = 0; i < count; i++)
        work->stack =
            catalog_intern(trace->catalog, GPUTOP_DEF_STACK,
                           &(struct gputop_stack){.parent = work->stack, .frame = open[i].frame});
}

void projections_settle(struct projections *projections, int64_t now_ns, int64_t heard_ns)
{
    for (size_t s = 0; s < projections->streams.count; s++) {
        struct stream_projections *stream = &projections->streams.at[s];
        finish_overtaken(projections->ranges->lanes, stream, now_ns, heard_ns);
        for (size_t row = 0; row < stream->rows.count; row++) {
            struct projection *projection = &stream->rows.at[row];
            if (projection->closed_ns == 0 &&
                !ranges_is_open(projections->ranges, &projection->range))
                projection->closed_ns = now_ns;
            if (projection->closed_ns != 0 &&
                projection->closed_ns < MIN(heard_ns, now_ns - QUIET_NS))
                finish_from(projections->ranges->lanes, stream, row);
        }
    }
}

void projections_list_open(const struct projections *projections, struct reply *reply)
{
    for (size_t s = 0; s < projections->streams.count; s++)
        for (size_t row = 0; row < projections->streams.at[s].rows.count; row++)
            unended_list(projections->ranges->lanes,
                         &projections->streams.at[s].rows.at[row].unended, reply);
}

void projections_finish(struct projections *projections)
{
    for (size_t s = 0; s < projections->streams.count; s++) {
        struct stream_projections *stream = &projections->streams.at[s];
        finish_overtaken(projections->ranges->lanes, stream, 0, END_OF_TIME);
        finish_from(projections->ranges->lanes, stream, 0);
        vector_free(&stream->overtaken);
        vector_free(&stream->rows);
    }
    vector_free(&projections->streams);
    map_free(&projections->places);
}
