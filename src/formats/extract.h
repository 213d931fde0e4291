/* extract.h: the part of a source that an export takes, as the writers of formats see it. */
#pragma once

#include <stdatomic.h>

#include "trace/call_tree.h"
#include "trace/source.h"

struct extract {
    struct source *source;
    int64_t from_ns, to_ns;
    bool anonymous; /* leave out what identifies the machine and its user */
    struct frame_rules rules;
    const atomic_bool *cancel; /* optional */

    uint64_t events, kernels; /* handed out so far */
    bool is_partial;          /* the source let events go before they were asked for */
};

/* Leaves out what identifies the machine and its user. */
void anonymise_catalog(struct catalog *catalog);

/* After the pages, it has a notice if the history was too short for them. */
bool extract_status(struct extract *extract, struct reply *status, struct error *err);
/* Hands each page of events to `consume`, until that returns false with err set. */
bool extract_pages(struct extract *extract,
                   bool (*consume)(const struct reply *page, void *context, struct error *err),
                   void *context, struct error *err);
/* The reply to QUERY_INSPECTION for all kernels, whatever the window. */
bool extract_inspection(struct extract *extract, struct reply *inspection, struct error *err);
/* Adds that to another catalog. */
bool extract_inspection_into(struct extract *extract, struct catalog *catalog, struct error *err);
/* The weight that the rules ask for, from the top down. The caller frees the tree. */
bool extract_call_tree(struct extract *extract, struct call_tree *tree, struct error *err);
/* Whether a gap falls in the window. */
bool extract_has_gap(const struct extract *extract, const struct gputop_gap *gap);
/* Its part in the window, or a void one. */
struct gputop_gap extract_cut_gap(const struct extract *extract, const struct gputop_gap *whole);
