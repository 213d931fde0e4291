#include "trace/finder.h"

#include <stdio.h>
#include <string.h>

#include "base/numbers.h"
#include "base/text.h"

enum verdict {
    UNJUDGED,
    FITS,
    LACKS_TEXT,
    UNFIT
};

struct candidate {
    int64_t rank; /* lowest first */
    int direction;
    struct gputop_event event;
};

bool name_has_words(const char *name, const char *words)
{
    static const char *const types[][2] = {{"bf16", "bfloat16"}, {"f16", "half"}, {"f32", "float"},
                                           {"f64", "double"},    {"i32", "int"},  {"i64", "long"}};
    for (size_t length; (length = strcspn(words += strspn(words, " "), " ")); words += length) {
        char word[MAX_QUERY_TEXT];
        snprintf(word, sizeof word, "%.*s", (int)length, words);
        bool found = strcasestr(name, word) != NULL;
        for (size_t i = 0; !found && i < COUNT_OF(types); i++)
            found = strcmp(word, types[i][0]) == 0 && strcasestr(name, types[i][1]);
        if (!found)
            return false;
    }
    return true;
}

static int in_sequence(const struct gputop_event *x, const struct gputop_event *y)
{
    return x->start_ns != y->start_ns         ? COMPARE(x->start_ns, y->start_ns)
           : x->lane != y->lane               ? COMPARE(x->lane, y->lane)
           : x->correlation != y->correlation ? COMPARE(x->correlation, y->correlation)
                                              : COMPARE(x->end_ns, y->end_ns);
}

static int best_first(const void *a, const void *b)
{
    const struct candidate *x = a, *y = b;
    return x->rank != y->rank ? COMPARE(x->rank, y->rank)
                              : x->direction * in_sequence(&x->event, &y->event);
}

static int direction_of(const struct query *query)
{
    return query->order == FIND_BACKWARDS || query->order == FIND_LAST_ENDED ? -1 : 1;
}

static int64_t rank_of(const struct query *query, int64_t start_ns, int64_t end_ns)
{
    return query->order == FIND_FORWARDS     ? start_ns
           : query->order == FIND_BACKWARDS  ? -start_ns
           : query->order == FIND_LAST_ENDED ? -end_ns
                                             : start_ns - end_ns;
}

static size_t wanted_count(const struct query *query)
{
    return CLAMP(MIN(query->offset, MAX_FOUND_EVENTS) + query->limit, 1, MAX_FOUND_EVENTS);
}

bool finder_may_want(const struct finder *finder, int64_t from_ns, int64_t to_ns)
{
    const struct query *query = finder->query;
    if (from_ns >= query->to_ns || to_ns < query->from_ns ||
        (query->order == FIND_FORWARDS && to_ns < query->anchor.start_ns) ||
        (query->order == FIND_BACKWARDS && from_ns > query->anchor.start_ns))
        return false;
    return !finder->is_full || rank_of(query, query->order == FIND_BACKWARDS ? to_ns : from_ns,
                                       to_ns) <= finder->cutoff;
}

static enum verdict judge_op(struct finder *finder, uint32_t id)
{
    const struct query *query = finder->query;
    if (id < finder->op_verdicts.count && finder->op_verdicts.at[id] != UNJUDGED)
        return finder->op_verdicts.at[id];
    if (id == 0 || id > catalog_count(finder->catalog, GPUTOP_DEF_OP))
        return UNFIT;
    const struct gputop_op *op = catalog_op(finder->catalog, id);
    vector_reach(&finder->op_verdicts, id);
    return finder->op_verdicts.at[id] =
               (query->op_kind && op->kind != query->op_kind) ||
                       (query->name_key && op->name != query->name_key)
                   ? UNFIT
               : name_has_words(catalog_text(finder->catalog, op->name), query->text) ? FITS
                                                                                      : LACKS_TEXT;
}

const char *colon_of_place(const char *text)
{
    const char *colon = strrchr(text, ':');
    return colon && colon > text && colon[-1] != ':' && !colon[1 + strspn(colon + 1, "0123456789")]
               ? colon
               : NULL;
}

static bool stack_has_place(struct finder *finder, uint32_t stack)
{
    const char *text = finder->query->text, *colon = colon_of_place(text);
    if (!colon || stack > catalog_count(finder->catalog, GPUTOP_DEF_STACK))
        return false;
    vector_reach(&finder->stack_verdicts, stack);
    uint8_t *verdict = &finder->stack_verdicts.at[stack];
    if (*verdict != UNJUDGED)
        return *verdict == FITS;
    char file[MAX_QUERY_TEXT];
    snprintf(file, sizeof file, "%.*s", (int)(colon - text), text);
    unsigned long line = strtoul(colon + 1, NULL, 10);
    struct frame_walk walk = {.catalog = finder->catalog, .stack = stack};
    *verdict = UNFIT;
    for (uint32_t id; *verdict == UNFIT && (id = next_frame(&walk));) {
        const struct gputop_frame *frame = catalog_frame(finder->catalog, id);
        if ((!line || frame->line == line) &&
            ends_with(catalog_text(finder->catalog, frame->file), file))
            *verdict = FITS;
    }
    return *verdict == FITS;
}

bool finder_may_want_op(struct finder *finder, uint32_t op, uint32_t stack, uint64_t longest_ns)
{
    if (finder->query->order == FIND_LONGEST && finder->is_full &&
        longest_ns < (uint64_t)-finder->cutoff)
        return false;
    enum verdict verdict = judge_op(finder, op);
    return verdict == FITS ||
           (verdict == LACKS_TEXT && (op_is_range_or_mark(catalog_op(finder->catalog, op)->kind) ||
                                      stack_has_place(finder, stack)));
}

static bool wants_lane(const struct finder *finder, uint32_t id)
{
    const struct query *query = finder->query;
    const struct gputop_lane *lane = catalog_lane(finder->catalog, id);
    bool listed = query->lane_count == 0;
    for (uint32_t i = 0; !listed && i < query->lane_count; i++)
        listed = lane_is_selected(finder->catalog, id, query->lanes[i]);
    return listed && (!query->process || lane->process == query->process) &&
           (!query->lane_kinds || (lane->kind < 32 && query->lane_kinds & 1U << lane->kind));
}

static void consider(struct finder *finder, const struct gputop_event *event)
{
    const struct query *query = finder->query;
    struct candidate candidate = {rank_of(query, event->start_ns, event->end_ns),
                                  direction_of(query), *event};
    bool is_anchored = query->order == FIND_FORWARDS || query->order == FIND_BACKWARDS;
    if ((finder->is_full && candidate.rank > finder->cutoff) ||
        (query->correlation && event->correlation != query->correlation) ||
        !event_in_window(event, query->from_ns, query->to_ns) ||
        (query->order == FIND_LAST_ENDED && event->end_ns > query->to_ns) ||
        (is_anchored && candidate.direction * in_sequence(event, &query->anchor) < 0))
        return;
    enum verdict verdict = judge_op(finder, event->op);
    if (verdict == LACKS_TEXT) {
        const char *full_name = full_names_get(finder->names, event->value);
        if ((full_name && name_has_words(full_name, query->text)) ||
            stack_has_place(finder, event->stack))
            verdict = FITS;
    }
    if (verdict != FITS)
        return;
    vector_push(&finder->best, candidate);
    if (finder->best.count >= 2 * wanted_count(query))
        finder_narrow(finder);
}

void finder_offer(const struct gputop_event *event, void *finder)
{
    if (wants_lane(finder, event->lane))
        consider(finder, event);
}

void finder_narrow(struct finder *finder)
{
    size_t wanted = wanted_count(finder->query);
    if (finder->best.count < wanted + finder->is_full)
        return;
    vector_sort(&finder->best, best_first);
    finder->best.count = wanted;
    finder->cutoff = finder->best.at[wanted - 1].rank;
    finder->is_full = true;
}

void finder_search_lane(struct finder *finder, const struct lane *lane, uint32_t id)
{
    const struct query *query = finder->query;
    if (!wants_lane(finder, id))
        return;
    bool backwards = direction_of(query) < 0, has_text = *query->text;
    for (size_t b = lane->first; b < lane->blocks.count; b++) {
        const struct block *block =
            &lane->blocks.at[backwards ? lane->blocks.count - 1 - (b - lane->first) : b];
        if (!finder_may_want(finder, block->from_ns, block->to_ns))
            continue;
        for (uint32_t step = 0; step < block->count; step++) {
            uint32_t i = backwards ? block->count - 1 - step : step;
            /* Most events fail on one column, and their others need not be read. */
            if (query->correlation ? block->events->correlation[i] != query->correlation
                                   : !has_text && judge_op(finder, block->events->op[i]) != FITS)
                continue;
            struct gputop_event event = block_event(block, i, id);
            consider(finder, &event);
        }
        if (!finder->is_full)
            finder_narrow(finder);
    }
}

void finder_finish(struct finder *finder, struct import *import, struct reply *reply)
{
    vector_sort(&finder->best, best_first);
    reply->head.all_rows = MIN(finder->best.count, wanted_count(finder->query));
    for (size_t i = finder->query->offset; i < reply->head.all_rows; i++) {
        struct gputop_event *event = &finder->best.at[i].event;
        event->stack = finder->query->is_brief ? 0 : event->stack;
        struct found row = {import_event(import, finder->names, event),
                            catalog_op(finder->catalog, event->op)->name};
        bytes_append(&reply->rows, &row, sizeof row);
    }
    vector_free(&finder->best);
    vector_free(&finder->op_verdicts);
    vector_free(&finder->stack_verdicts);
}
