#include "trace/query.h"

#include <math.h>

#include "base/numbers.h"

void reply_free(struct reply *reply)
{
    vector_free(&reply->rows);
    catalog_free(reply->catalog);
    *reply = (struct reply){0};
}

const struct status *reply_status(const struct reply *reply)
{
    static const struct status none;
    return REPLY_COUNT(reply, struct status) ? REPLY_ROWS(reply, struct status) : &none;
}

struct duration_range histogram_range(const struct name_total *total)
{
    double low_ns = (double)MAX(total->min_ns, 1), high_ns = MAX((double)total->max_ns, low_ns);
    double widening = sqrt(MAX(2 * low_ns / high_ns, 1));
    return (struct duration_range){low_ns / widening, high_ns * widening};
}

uint64_t count_gap_events(const struct catalog *catalog, enum gputop_gap_reason reason)
{
    uint64_t events = 0;
    for (uint32_t id = 1; id <= catalog_count(catalog, GPUTOP_DEF_GAP); id++)
        if (catalog_gap(catalog, id)->reason == reason)
            events += catalog_gap(catalog, id)->events;
    return events;
}

bool job_goes_on(const struct status *status)
{
    return status->is_live && !status->is_closing;
}

bool any_process_is(const struct catalog *catalog, enum gputop_process_state state)
{
    for (uint32_t id = 1; id <= catalog_count(catalog, GPUTOP_DEF_PROCESS); id++)
        if (catalog_process(catalog, id)->state == state)
            return true;
    return false;
}

int64_t first_work_ns(const struct catalog *catalog)
{
    int64_t first_ns = END_OF_TIME;
    for (uint32_t id = 1; id <= catalog_count(catalog, GPUTOP_DEF_DEVICE); id++)
        if (catalog_device(catalog, id)->last_ns)
            first_ns = MIN(first_ns, catalog_device(catalog, id)->first_ns);
    return first_ns;
}

int64_t last_work_ns(const struct catalog *catalog)
{
    int64_t last_ns = 0;
    for (uint32_t id = 1; id <= catalog_count(catalog, GPUTOP_DEF_DEVICE); id++)
        last_ns = MAX(last_ns, catalog_device(catalog, id)->last_ns);
    return last_ns;
}

static int64_t untraced_in(const struct catalog *catalog, uint32_t process, bool on_gpu,
                           int64_t from_ns, int64_t to_ns)
{
    double untraced_ns = 0;
    for (uint32_t id = 1; id <= catalog_count(catalog, GPUTOP_DEF_GAP); id++) {
        const struct gputop_gap *gap = catalog_gap(catalog, id);
        int64_t part_ns =
            MIN(gap_end_ns(gap, on_gpu), to_ns) - MAX(gap_start_ns(gap, on_gpu), from_ns);
        if (gap->reason == GPUTOP_GAP_NOT_TRACED && gap->process == process && part_ns > 0)
            untraced_ns += (double)part_ns *
                           (1 - (double)gap->traced_ns / (double)MAX(gap->to_ns - gap->from_ns, 1));
    }
    return (int64_t)CLAMP(untraced_ns, 0, (double)END_OF_TIME);
}

static bool any_is_untraced(const struct catalog *catalog, int64_t from_ns, int64_t to_ns)
{
    for (uint32_t id = 1; id <= catalog_count(catalog, GPUTOP_DEF_GAP); id++) {
        const struct gputop_gap *gap = catalog_gap(catalog, id);
        if (gap->reason == GPUTOP_GAP_NOT_TRACED && gap->from_ns < to_ns &&
            gap_end_ns(gap, true) > from_ns)
            return true;
    }
    return false;
}

int64_t untraced_time(const struct catalog *catalog, uint32_t device, int64_t from_ns,
                      int64_t to_ns)
{
    struct map users = {0};
    if (!any_is_untraced(catalog, from_ns, to_ns))
        return 0;
    for (uint32_t id = 1; id <= catalog_count(catalog, GPUTOP_DEF_LANE); id++)
        if (lane_is_selected(catalog, id, STREAMS_OF(0, device)))
            *map_slot(&users, catalog_lane(catalog, id)->process) = 1;
    int64_t least_ns = -1;
    for (uint32_t id = 1; least_ns != 0 && id <= catalog_count(catalog, GPUTOP_DEF_PROCESS); id++) {
        /* Before any has a stream, those that were not traced are all that is known. */
        int64_t own_ns = users.count == 0 || map_get(&users, id)
                             ? untraced_in(catalog, id, device != 0, from_ns, to_ns)
                             : -1;
        if (own_ns >= (users.count == 0) && (least_ns < 0 || own_ns < least_ns))
            least_ns = own_ns;
    }
    map_free(&users);
    return MAX(least_ns, 0);
}

bool lane_is_selected(const struct catalog *catalog, uint32_t id, uint32_t selector)
{
    if (!(selector & MERGED_BIT))
        return id == selector;
    const struct gputop_lane *lane = catalog_lane(catalog, id);
    uint32_t process = SELECTED_PROCESS(selector), device = SELECTED_DEVICE(selector);
    return lane->kind == (selector & SAMPLES_BIT ? GPUTOP_LANE_SAMPLES : GPUTOP_LANE_STREAM) &&
           (!process || lane->process == process) && (!device || lane->device == device);
}

void query_make_safe(struct query *query)
{
    /* Cells may begin before time does: cutting the window there would change their size. */
    query->from_ns = CLAMP(query->from_ns, -END_OF_TIME, END_OF_TIME);
    query->to_ns = CLAMP(query->to_ns, query->from_ns, END_OF_TIME);
    query->page_ns = CLAMP(query->page_ns, 0, END_OF_TIME);
    query->width = CLAMP(query->width, 1, MAX_QUERY_WIDTH);
    query->lane_count = MIN(query->lane_count, MAX_QUERY_LANES);
    query->text[MAX_QUERY_TEXT - 1] = 0;
}
