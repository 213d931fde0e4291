/* catalog.h: a trace's definitions, by kind and id. Not thread-safe.
 *
 * Looking up an unknown id gives an empty string or a definition of zeros, so ids that came from
 * outside need no check. A definition's address is valid until the next of its kind is added; a
 * string's, for as long as the catalog. */
#pragma once

#include "base/bytes.h"
#include "base/map.h"
#include "gputop/records.h"

#define DEFINITION_KINDS (GPUTOP_DEF_METRIC + 1)

/* Private. It is here so that lookups, which every event needs, can be inlined. */
struct catalog {
    struct catalog_table {
        struct bytes rows; /* a string's row is a pointer */
        uint32_t count;
        uint32_t encoded_count; /* as of the last catalog_encode_changes */
        struct map ids;         /* by the hash of their contents */
    } tables[DEFINITION_KINDS];
    struct map edited;
    uint64_t missing_ids;
};

struct catalog *catalog_new(void);
/* Accepts NULL. */
void catalog_free(struct catalog *catalog);
/* The highest id. */
static inline uint32_t catalog_count(const struct catalog *catalog, enum gputop_definition kind)
{
    return catalog->tables[kind].count;
}

const char *catalog_text(const struct catalog *catalog, uint32_t id);
/* The id of this text, which ends at `length` or at a NUL. 0 for the empty string. */
uint32_t catalog_string_n(struct catalog *catalog, const char *text, size_t length);
uint32_t catalog_string(struct catalog *catalog, const char *text);

const void *catalog_get(const struct catalog *catalog, enum gputop_definition kind, uint32_t id);
uint32_t catalog_add(struct catalog *catalog, enum gputop_definition kind, const void *definition);
/* Like catalog_add, but gives the id of an equal definition interned before. */
uint32_t catalog_intern(struct catalog *catalog, enum gputop_definition kind,
                        const void *definition);
/* For changing the definition that begins with the same `key_size` bytes. If there is none, this
 * one is added. */
void *catalog_edit_by_key(struct catalog *catalog, enum gputop_definition kind,
                          const void *definition, size_t key_size);
/* For changing a definition that was added. `id` must exist. */
void *catalog_edit(struct catalog *catalog, enum gputop_definition kind, uint32_t id);

#define CATALOG_GETTER(name, kind)                                                                 \
    static inline const struct gputop_##name *catalog_##name(const struct catalog *catalog,        \
                                                             uint32_t id)                          \
    {                                                                                              \
        const struct gputop_##name *rows = (const void *)catalog->tables[kind].rows.at;            \
        return id - 1 < catalog_count(catalog, kind) ? &rows[id - 1]                               \
                                                     : catalog_get(catalog, kind, 0);              \
    }
CATALOG_GETTER(frame, GPUTOP_DEF_FRAME)
CATALOG_GETTER(stack, GPUTOP_DEF_STACK)
CATALOG_GETTER(op, GPUTOP_DEF_OP)
CATALOG_GETTER(fact, GPUTOP_DEF_FACT)
CATALOG_GETTER(device, GPUTOP_DEF_DEVICE)
CATALOG_GETTER(process, GPUTOP_DEF_PROCESS)
CATALOG_GETTER(lane, GPUTOP_DEF_LANE)
CATALOG_GETTER(gap, GPUTOP_DEF_GAP)
CATALOG_GETTER(notice, GPUTOP_DEF_NOTICE)
CATALOG_GETTER(stall, GPUTOP_DEF_STALL)
CATALOG_GETTER(metric, GPUTOP_DEF_METRIC)
#undef CATALOG_GETTER

static inline const struct gputop_run *catalog_run(const struct catalog *catalog)
{
    return catalog_get(catalog, GPUTOP_DEF_RUN, 1);
}

/* Facts of a piece that lacks some of its run's GPU work, whose absence must not pass for idleness.
 */
#define SOME_KERNELS_FACT "only kernels matching"
#define SOME_DEVICES_FACT "only some GPUs"
/* NULL if the run has no fact with this key. */
const char *catalog_fact_value(const struct catalog *catalog, const char *key);

#define MAX_INLINE_DEPTH 64

/* Goes through a stack's frames, innermost first, inlined ones included. Set the first two. */
struct frame_walk {
    const struct catalog *catalog;
    uint32_t stack;
    uint32_t frame, inline_depth;
};

/* 0 after the last. */
uint32_t next_frame(struct frame_walk *walk);

/* The encoding is that of docs/recording-format.md. */
void catalog_encode(const struct catalog *catalog, struct bytes *out);
/* What was added or edited since the last call. */
void catalog_encode_changes(struct catalog *catalog, struct bytes *out);
/* Adds to, and overwrites, what is there. False if the bytes are malformed. */
bool catalog_decode(struct catalog *catalog, struct cursor in);

/* Copies definitions, with all that they refer to, from one catalog to another. */
struct import {
    struct catalog *to;
    const struct catalog *from;
    struct map done; /* the caller frees it */
};

/* For a string, frame, stack or op. Returns its id in `to`. */
uint32_t import_definition(struct import *import, enum gputop_definition kind, uint32_t id);
/* Every definition that describes the run, from the run itself to its notices. They keep their ids.
 */
void import_structure(struct import *import);
void import_structure_but_lanes(struct import *import);
