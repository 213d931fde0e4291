/* store.h: events in memory, lane by lane, and the summaries of them that queries have needed. */
#pragma once

#include "trace/digests.h"
#include "trace/pyramid.h"

#define LANE_KINDS (GPUTOP_LANE_SAMPLES + 1)
/* What a block of events takes, with its share of a lane's and a GPU's pyramid and of digests. */
#define STORED_BLOCK_BYTES                                                                         \
    (sizeof(struct columns) + sizeof(struct block) +                                               \
     BLOCK_EVENTS * (2 * PYRAMID_BYTES_PER_EVENT + DIGEST_BYTES_PER_EVENT))

struct merged_lanes {
    uint32_t selector;
    struct pyramid pyramid;
};

/* A zeroed store is empty. */
struct store {
    VECTOR(struct lane) lanes;                /* by id */
    size_t bytes;                             /* of those lanes, with room for their summaries */
    int64_t complete_from_ns, complete_to_ns; /* as in a status */
    int64_t cut_from_ns, cut_to_ns; /* of a piece, whose long events reach beyond; or zeros */
    struct full_names names;

    VECTOR(struct pyramid) pyramids; /* by lane */
    VECTOR(struct merged_lanes) merged;
    struct digests digests[LANE_KINDS];
};

/* An empty one if it has had no events. */
static inline const struct lane *store_lane(const struct store *store, uint32_t id)
{
    static const struct lane empty;
    return id < store->lanes.count ? &store->lanes.at[id] : &empty;
}

/* Leaves it empty and usable. */
void store_free(struct store *store);
/* Their lanes must be in the catalog, and their times valid. */
void store_insert(struct store *store, const struct gputop_event *events, size_t count);
/* The same until it is full. After that it takes no more. */
void store_insert_within(struct store *store, const struct gputop_event *events, size_t count,
                         size_t budget_bytes);
/* Lets the oldest events go until the rest fit. */
void store_shrink(struct store *store, size_t budget_bytes);
/* Fills in what the status says of the events at hand. */
void store_describe(const struct store *store, const struct catalog *catalog,
                    struct status *status);
/* Answers a query that has a window from the events in it. */
void store_answer(struct store *store, const struct query *query, struct import *import,
                  struct reply *reply);
