#include "trace/source.h"

#include "trace/trace.h"

void source_init(struct source *source, const struct source_ops *ops)
{
    source->ops = ops;
    pthread_mutex_init(&source->lock, NULL);
}

void source_free(struct source *source)
{
    if (!source)
        return;
    pthread_mutex_destroy(&source->lock);
    source->ops->free(source);
}

bool source_ask_all(struct source *source, struct question *questions, size_t count,
                    struct error *err)
{
    for (size_t i = 0; i < count; i++) {
        query_make_safe(&questions[i].query);
        reply_free(questions[i].reply);
        questions[i].reply->catalog = catalog_new();
    }
    bool together = count > 1 && source->ops->answer_all;
    pthread_mutex_lock(&source->lock);
    bool answered = !together || source->ops->answer_all(source, questions, count, err);
    for (size_t i = 0; !together && answered && i < count; i++)
        answered = source->ops->answer(source, &questions[i].query, questions[i].reply, err);
    pthread_mutex_unlock(&source->lock);
    for (size_t i = 0; !answered && i < count; i++)
        reply_free(questions[i].reply);
    return answered;
}

bool source_ask(struct source *source, const struct query *query, struct reply *reply,
                struct error *err)
{
    return source_ask_all(source, &(struct question){*query, reply}, 1, err);
}

bool source_inspect(struct source *source, enum inspection_kind kind, uint32_t name_key)
{
    return source->ops->inspect &&
           source->ops->inspect(source, (struct wire_request){kind, name_key});
}

bool source_ask_status(struct source *source, struct reply *reply, struct error *err)
{
    return source_ask(source, &(struct query){.kind = QUERY_STATUS}, reply, err);
}

bool source_ask_brief_status(struct source *source, struct reply *reply, struct error *err)
{
    return source_ask(source, &(struct query){.kind = QUERY_STATUS, .is_brief = true}, reply, err);
}

void source_wish(struct source *source, enum wish wish)
{
    if (source->ops->wish)
        source->ops->wish(source, wish);
}

struct memory_source {
    struct source source;
    struct trace *trace;
    bool owns_trace;
};

static bool answer_from_memory(struct source *source, const struct query *query,
                               struct reply *reply, struct error *err)
{
    (void)err;
    struct trace *trace = ((struct memory_source *)source)->trace;
    struct import import = {.to = reply->catalog, .from = trace->catalog};
    trace_answer(trace, query, &import, reply);
    map_free(&import.done);
    return true;
}

static void free_memory_source(struct source *source)
{
    struct memory_source *memory = (struct memory_source *)source;
    if (memory->owns_trace)
        trace_free(memory->trace);
    free(source);
}

struct source *source_borrowing_trace(struct trace *trace)
{
    static const struct source_ops ops = {.answer = answer_from_memory, .free = free_memory_source};
    struct memory_source *memory = xcalloc(1, sizeof *memory);
    source_init(&memory->source, &ops);
    memory->trace = trace;
    return &memory->source;
}

struct source *source_from_trace(struct trace *trace)
{
    struct source *source = source_borrowing_trace(trace);
    ((struct memory_source *)source)->owns_trace = true;
    return source;
}
