/* lane.h: the events of one stream, thread or counter, in order of their start.
 *
 * They lie in columnar blocks, each with a summary, so that drawing a lane reads the events of
 * only those blocks that straddle a cell's edge. */
#pragma once

#include "trace/cells.h"

#define BLOCK_EVENTS 256

struct block;

/* A zeroed lane is empty. */
struct lane {
    VECTOR(struct block) blocks;
    size_t first;       /* blocks before this one have been evicted */
    int64_t longest_ns; /* how far back a search must look for what overlaps a window */
};

typedef void event_visitor(const struct gputop_event *event, void *context);

/* What one block takes, in bytes. */
size_t lane_block_size(void);
void lane_free(struct lane *lane);
/* In any order, though the nearer to the end, the faster. Returns whether it took a new block. */
bool lane_insert(struct lane *lane, const struct gputop_event *event);
bool lane_is_empty(const struct lane *lane);
/* The rest need a lane that is not empty. */
int64_t lane_first_start(const struct lane *lane);
int64_t lane_last_end(const struct lane *lane);
int64_t lane_oldest_block_end(const struct lane *lane);
void lane_evict_oldest_block(struct lane *lane);

/* The events of a window, in order. Their `lane` is set to `id`. */
void lane_visit(const struct lane *lane, uint32_t id, int64_t from_ns, int64_t to_ns,
                event_visitor *visit, void *context);
/* At least as many as start in the window, and at most two blocks more. */
size_t lane_estimate_starts(const struct lane *lane, int64_t from_ns, int64_t to_ns);
void lane_paint(struct lane *lane, struct painter *painter);
