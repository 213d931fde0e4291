#include "analysis/step_search.h"

#include "base/arrays.h"
#include "base/numbers.h"

#define PAGES_EACH_WAY 3
#define STEPS_FOR_MEDIAN 15

void step_search_free(struct step_search *search)
{
    steps_free(search->steps);
    catalog_free(search->names);
    map_free(&search->name_ids);
    *search = (struct step_search){0};
}

static const char *name_of(void *context, uint32_t name_key)
{
    const struct step_search *search = context;
    return catalog_text(search->names, (uint32_t)map_get(&search->name_ids, name_key));
}

void step_search_begin(struct step_search *search, uint32_t device)
{
    step_search_free(search);
    *search = (struct step_search){
        .steps = steps_new(name_of, search), .device = device, .names = catalog_new()};
}

void step_search_add(struct step_search *search, const struct step_kernel *event, uint32_t op_kind,
                     const char *name)
{
    if (op_kind != GPUTOP_OP_KERNEL) {
        if (op_kind == search->trigger_kind && event->name_key == search->trigger_key)
            steps_add_range(search->steps, event->name_key, event->start_ns);
        return;
    }
    if (!map_get(&search->name_ids, event->name_key) && *name)
        *map_slot(&search->name_ids, event->name_key) = catalog_string(search->names, name);
    steps_add(search->steps, event);
}

struct feeding {
    struct step_search *search;
    struct source *source;
    struct error *err;
    bool has_failed;
};

/* Zeros if there is none. */
static struct gputop_event find_one(struct feeding *feeding, const struct query *query)
{
    struct reply reply = {0};
    feeding->has_failed |= !source_ask(feeding->source, query, &reply, feeding->err);
    struct gputop_event event = REPLY_COUNT(&reply, struct found)
                                    ? REPLY_ROWS(&reply, struct found)->event
                                    : (struct gputop_event){0};
    reply_free(&reply);
    return event;
}

/* Moves the query's anchor past them. Returns whether there may be more. */
static bool feed_page(struct feeding *feeding, struct query *query)
{
    struct reply reply = {0};
    query->limit = MAX_FOUND_EVENTS;
    feeding->has_failed |= !source_ask(feeding->source, query, &reply, feeding->err);
    size_t count = REPLY_COUNT(&reply, struct found);
    for (size_t i = 0; i < count; i++) {
        const struct found *found = &REPLY_ROWS(&reply, struct found)[i];
        const struct gputop_op *op = catalog_op(reply.catalog, found->event.op);
        struct step_kernel event = {found->event.start_ns, found->event.end_ns,
                                    (uint32_t)found->name_key, found->event.lane};
        step_search_add(feeding->search, &event, op->kind, catalog_text(reply.catalog, op->name));
        query->anchor = found->event;
        query->anchor.end_ns++;
    }
    reply_free(&reply);
    return count == MAX_FOUND_EVENTS;
}

uint32_t main_device(const struct catalog *catalog)
{
    uint32_t chosen = 1;
    for (uint32_t id = 2; id <= catalog_count(catalog, GPUTOP_DEF_DEVICE); id++)
        if (catalog_device(catalog, id)->busy_ns / 2 > catalog_device(catalog, chosen)->busy_ns)
            chosen = id;
    return chosen;
}

static uint32_t choose_device(struct feeding *feeding)
{
    struct reply status = {0};
    feeding->has_failed |= !source_ask_status(feeding->source, &status, feeding->err);
    uint32_t chosen = status.catalog ? main_device(status.catalog) : 1;
    reply_free(&status);
    return chosen;
}

bool step_search_feed(struct step_search *search, struct source *source, const struct query *asked,
                      struct error *err)
{
    struct feeding feeding = {search, source, err, false};
    step_search_begin(search, choose_device(&feeding));
    search->trigger_kind = asked->op_kind;
    search->trigger_key = asked->name_key;
    steps_set_trigger(search->steps, asked->name_key);
    struct query kernels = {.kind = QUERY_FIND,
                            WHOLE_RUN,
                            .is_brief = true,
                            .op_kind = GPUTOP_OP_KERNEL,
                            .lane_count = 1,
                            .lanes = {STREAMS_OF(0, search->device)}};

    struct query back = kernels;
    back.order = FIND_BACKWARDS;
    back.offset = MAX_FOUND_EVENTS - 1;
    back.limit = 1;
    back.anchor = asked->anchor;
    for (int page = 0; page < PAGES_EACH_WAY && back.anchor.start_ns; page++)
        back.anchor = find_one(&feeding, &back);
    search->from_ns = kernels.anchor.start_ns = back.anchor.start_ns;

    /* A range counts from its work on the GPU, if it has any. */
    struct query ranges = {.kind = QUERY_FIND,
                           .from_ns = search->from_ns,
                           .to_ns = END_OF_TIME,
                           .is_brief = true,
                           .op_kind = GPUTOP_OP_GPU_RANGE,
                           .name_key = asked->name_key};
    if (asked->op_kind == GPUTOP_OP_RANGE && find_one(&feeding, &ranges).lane)
        search->trigger_kind = GPUTOP_OP_GPU_RANGE;
    ranges.op_kind = search->trigger_kind;
    for (int page = 0; page < 2 * PAGES_EACH_WAY && search->to_ns < END_OF_TIME; page++) {
        search->to_ns = ranges.to_ns =
            feed_page(&feeding, &kernels) ? kernels.anchor.start_ns : END_OF_TIME;
        if (asked->name_key && ranges.op_kind != GPUTOP_OP_KERNEL)
            feed_page(&feeding, &ranges);
    }
    return !feeding.has_failed;
}

static int64_t median_length(struct steps *steps, struct step last)
{
    int64_t lengths[STEPS_FOR_MEDIAN];
    size_t count = 0;
    do
        insert_in_order(lengths, count++, last.next_ns - last.start_ns);
    while (count < STEPS_FOR_MEDIAN && steps_numbered(steps, last.number - 1, &last));
    return lengths[count / 2];
}

void step_search_answer(struct step_search *search, const struct query *query, struct reply *reply)
{
    struct steps *steps = search->steps;
    struct step step;
    if (!steps_near(steps, MIN(query->anchor.start_ns, query->to_ns), &step))
        return;
    if (step.next_ns > query->to_ns && !steps_numbered(steps, step.number - 1, &step))
        return;
    struct step_span span = {step.start_ns, step.next_ns, median_length(steps, step),
                             search->from_ns == 0 ? step.number : 0};
    bytes_append(&reply->rows, &span, sizeof span);
}
