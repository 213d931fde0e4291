#include "trace/store.h"

#include "base/numbers.h"
#include "trace/store_answers.h"

void store_free(struct store *store)
{
    for (size_t id = 0; id < store->lanes.count; id++)
        lane_free(&store->lanes.at[id]);
    for (size_t id = 0; id < store->pyramids.count; id++)
        pyramid_free(&store->pyramids.at[id]);
    for (size_t i = 0; i < store->merged.count; i++)
        pyramid_free(&store->merged.at[i].pyramid);
    for (int kind = 0; kind < LANE_KINDS; kind++)
        digests_free(&store->digests[kind]);
    vector_free(&store->lanes);
    vector_free(&store->pyramids);
    vector_free(&store->merged);
    vector_free(&store->names.kept);
    *store = (struct store){0};
}

static size_t lane_bytes(const struct lane *lane)
{
    return (lane->blocks.count - lane->first) * STORED_BLOCK_BYTES +
           lane->wide_blocks * sizeof(struct high_halves);
}

void store_insert(struct store *store, const struct gputop_event *events, size_t count)
{
    for (size_t first = 0, end = 0; first < count; first = end) {
        uint32_t id = events[first].lane;
        while (end < count && events[end].lane == id)
            end++;
        vector_reach(&store->lanes, id);
        struct lane *lane = &store->lanes.at[id];
        store->bytes -= lane_bytes(lane);
        lane_insert(lane, events + first, end - first);
        store->bytes += lane_bytes(lane);
    }
}

void store_insert_within(struct store *store, const struct gputop_event *events, size_t count,
                         size_t budget_bytes)
{
    /* An event can take a block, and high halves for both parts of a split one. */
    const size_t most_bytes = STORED_BLOCK_BYTES + 2 * sizeof(struct high_halves);
    size_t kept = 0;
    for (size_t part; kept < count; kept += part) {
        part = MIN(count - kept, (budget_bytes - MIN(store->bytes, budget_bytes)) / most_bytes);
        if (part == 0)
            break;
        store_insert(store, events + kept, part);
    }
    /* By their ends, since a thread's sleep or an epoch may have begun long ago. */
    for (; kept < count; kept++)
        if (!store->complete_to_ns || events[kept].end_ns < store->complete_to_ns)
            store->complete_to_ns = events[kept].end_ns;
}

void store_shrink(struct store *store, size_t budget_bytes)
{
    while (store->bytes > budget_bytes) {
        struct lane *oldest = NULL;
        for (struct lane *lane = store->lanes.at; lane < store->lanes.at + store->lanes.count;
             lane++)
            if (!lane_is_empty(lane) &&
                (!oldest || lane_oldest_block_end(lane) < lane_oldest_block_end(oldest)))
                oldest = lane;
        if (!oldest)
            return;
        store->complete_from_ns = MAX(store->complete_from_ns, lane_oldest_block_end(oldest) + 1);
        store->bytes -= lane_bytes(oldest);
        lane_evict_oldest_block(oldest);
        store->bytes += lane_bytes(oldest);
    }
}

void store_describe(const struct store *store, const struct catalog *catalog, struct status *status)
{
    int64_t from_ns = END_OF_TIME, to_ns = 0;
    for (uint32_t id = 0; id < store->lanes.count; id++) {
        const struct lane *lane = &store->lanes.at[id];
        if (!lane_is_empty(lane) && catalog_lane(catalog, id)->kind != GPUTOP_LANE_COUNTER) {
            from_ns = MIN(from_ns, lane_first_start(lane));
            to_ns = MAX(to_ns, lane_last_end(lane) + 1);
        }
    }
    to_ns = store->cut_to_ns ? MIN(to_ns, store->cut_to_ns) : to_ns;
    from_ns = MAX(from_ns, store->cut_from_ns);
    status->events_from_ns = MIN(MAX(from_ns, store->complete_from_ns), to_ns);
    status->events_to_ns = to_ns;
    status->complete_from_ns = store->complete_from_ns;
    status->complete_to_ns = status->held_ns = store->complete_to_ns;
}

static void tell_summaries(struct store *store, const struct catalog *catalog, uint32_t id)
{
    int64_t from_ns = store->lanes.at[id].changed_from_ns;
    uint32_t kind = catalog_lane(catalog, id)->kind;
    if (id < store->pyramids.count)
        pyramid_forget_from(&store->pyramids.at[id], from_ns);
    for (size_t i = 0; i < store->merged.count; i++)
        if (lane_is_selected(catalog, id, store->merged.at[i].selector))
            pyramid_forget_from(&store->merged.at[i].pyramid, from_ns);
    if (kind < LANE_KINDS)
        digests_forget_from(&store->digests[kind], from_ns);
    store->lanes.at[id].has_changed = false;
}

void store_answer(struct store *store, const struct query *query, struct import *import,
                  struct reply *reply)
{
    static store_answerer *const answerers[] = {
        [QUERY_CELLS] = store_answer_cells,     [QUERY_READINGS] = store_answer_readings,
        [QUERY_DEVICES] = store_answer_devices, [QUERY_TOTALS] = store_answer_totals,
        [QUERY_STACKS] = store_answer_totals,   [QUERY_SITES] = store_answer_totals,
        [QUERY_VARIANTS] = store_answer_totals, [QUERY_TRENDS] = store_answer_trends,
        [QUERY_EVENTS] = store_answer_events,   [QUERY_FIND] = store_answer_find};
    for (uint32_t id = 0; id < store->lanes.count; id++)
        if (store->lanes.at[id].has_changed)
            tell_summaries(store, import->from, id);
    if (query->kind < COUNT_OF(answerers) && answerers[query->kind])
        answerers[query->kind](store, query, import, reply);
}
