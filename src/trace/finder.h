/* finder.h: answers QUERY_FIND from whatever events it is offered. */
#pragma once

#include "trace/lane.h"
#include "trace/range_names.h"

/* Zeroed, but for the first three, it is ready. */
struct finder {
    const struct query *query;
    const struct catalog *catalog;
    const struct full_names *names;
    VECTOR(struct candidate) best;
    int64_t cutoff; /* once `is_full`, the rank of the last that is wanted */
    bool is_full;
    VECTOR(uint8_t) op_verdicts, stack_verdicts; /* by id */
};

/* Whether events that lie within these times could be among those wanted. */
bool finder_may_want(const struct finder *finder, int64_t from_ns, int64_t to_ns);
/* The same for events of which only this is known. */
bool finder_may_want_op(struct finder *finder, uint32_t op, uint32_t stack, uint64_t longest_ns);
/* An event_visitor. */
void finder_offer(const struct gputop_event *event, void *finder);
void finder_search_lane(struct finder *finder, const struct lane *lane, uint32_t id);
/* Call between batches of offers, so that the next can be refused. */
void finder_narrow(struct finder *finder);
/* Also frees it. */
void finder_finish(struct finder *finder, struct import *import, struct reply *reply);

/* Whether the name has each of the words, in any case. "bf16" fits BFloat16, and so on. */
bool name_has_words(const char *name, const char *words);
/* NULL unless the text is the end of a file's name, a colon and perhaps a line's number. */
const char *colon_of_place(const char *text);
