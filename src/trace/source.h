/* source.h: anything that answers queries: a trace in memory, a recording, a hub. */
#pragma once

#include <pthread.h>

#include "base/error.h"
#include "ipc/protocol.h"
#include "trace/query.h"

struct source;

struct question {
    struct query query;
    struct reply *reply;
};

struct source_ops {
    /* The query is within its limits, and the reply empty but for a new catalog. */
    bool (*answer)(struct source *source, const struct query *query, struct reply *reply,
                   struct error *err);
    void (*free)(struct source *source);
    /* Optional, for a source that is far away: the same for several at once. */
    bool (*answer_all)(struct source *source, struct question *questions, size_t count,
                       struct error *err);
    /* Optional, for a source that can act on one. It is called without the lock. */
    void (*wish)(struct source *source, enum wish wish);
    /* The same. False if it cannot. */
    bool (*inspect)(struct source *source, struct wire_request request);
};

/* The first member of each kind of source. */
struct source {
    const struct source_ops *ops;
    pthread_mutex_t lock;
};

void source_init(struct source *source, const struct source_ops *ops);
/* Accepts NULL. */
void source_free(struct source *source);
/* Thread-safe. Frees what `reply` held; the caller frees the new one. On failure it is zeroed. */
bool source_ask(struct source *source, const struct query *query, struct reply *reply,
                struct error *err);
/* The same for QUERY_STATUS, which nearly every use of a source begins with. */
bool source_ask_status(struct source *source, struct reply *reply, struct error *err);
bool source_ask_brief_status(struct source *source, struct reply *reply, struct error *err);
/* The same for several, in one trip to a hub. It brings the queries within their limits. */
bool source_ask_all(struct source *source, struct question *questions, size_t count,
                    struct error *err);
/* Thread-safe, and never waits. A status shows what has come of it. */
void source_wish(struct source *source, enum wish wish);
/* The same, for a look inside a kernel, of which QUERY_INSPECTION tells. False if it cannot. */
bool source_inspect(struct source *source, enum inspection_kind kind, uint32_t name_key);

struct trace;

/* Takes the trace over. */
struct source *source_from_trace(struct trace *trace);
/* The trace stays its owner's, and must outlive the source. */
struct source *source_borrowing_trace(struct trace *trace);
