#include "analysis/account_source.h"

#include "analysis/audit.h"
#include "base/thread.h"

#define MOST_KERNELS_READ_AGAIN 20000000

/* A hub may have had too little time or memory, where its recording has every event. */
static bool can_do_better(struct source *source, const struct account *account)
{
    struct reply reply = {0};
    struct error ignored;
    if (account_split(account, 0, ALL_PHASES).ns[CAUSE_NOT_ANALYSED] == 0 ||
        !source_ask_brief_status(source, &reply, &ignored))
        return false;
    const struct status *status = reply_status(&reply);
    bool is_whole = !status->has_steps && !status->complete_from_ns &&
                    status->counts.kernels <= MOST_KERNELS_READ_AGAIN &&
                    count_gap_events(reply.catalog, GPUTOP_GAP_UNRECORDED) == 0;
    reply_free(&reply);
    return is_whole;
}

bool account_of(struct source *source, struct account *account, struct error *err)
{
    struct reply reply = {0};
    bool answered =
        source_ask(source, &(struct query){.kind = QUERY_ACCOUNT, WHOLE_RUN}, &reply, err);
    bool is_kept = reply.rows.count > 0;
    *account = account_take(&reply);
    if (!answered || (is_kept && !can_do_better(source, account)))
        return answered;
    account_free(account);
    answered = audit(source, 0, END_OF_TIME, NULL, &reply, err);
    *account = account_take(&reply);
    return answered;
}

/* One window's account, which is made once. */
struct made_account {
    struct source *inner;
    int64_t from_ns, to_ns;
    pthread_t thread;
    bool is_begun, has_thread;
    atomic_bool cancel, is_done;
    struct reply reply; /* zeroed if that failed */
};

struct accounted {
    struct source source;
    struct source *inner;
    bool waits;
    struct made_account whole, part;
};

static void *make(void *argument)
{
    struct made_account *made = argument;
    struct error ignored; /* the viewer's other queries meet it too */
    audit(made->inner, made->from_ns, made->to_ns, &made->cancel, &made->reply, &ignored);
    made->is_done = true;
    return NULL;
}

static void forget(struct made_account *made)
{
    made->cancel = true;
    if (made->has_thread)
        pthread_join(made->thread, NULL);
    reply_free(&made->reply);
    *made = (struct made_account){0};
}

static bool answer_from_events(struct accounted *accounted, const struct query *query,
                               struct reply *reply)
{
    struct made_account *made = query_is_whole_run(query) ? &accounted->whole : &accounted->part;
    if (!made->is_begun || made->from_ns != query->from_ns || made->to_ns != query->to_ns) {
        forget(made);
        *made = (struct made_account){.inner = accounted->inner,
                                      .from_ns = query->from_ns,
                                      .to_ns = query->to_ns,
                                      .is_begun = true};
        made->has_thread = !accounted->waits && thread_start(&made->thread, "account", make, made);
        if (!made->has_thread)
            make(made);
    }
    reply->head.is_partial = !made->is_done;
    if (reply->head.is_partial || !made->reply.catalog)
        return true;
    struct bytes definitions = {0};
    catalog_encode(made->reply.catalog, &definitions);
    catalog_decode(reply->catalog, cursor_over(&definitions));
    bytes_append(&reply->rows, made->reply.rows.at, made->reply.rows.count);
    vector_free(&definitions);
    return true;
}

static bool answer(struct source *source, const struct query *query, struct reply *reply,
                   struct error *err)
{
    struct accounted *accounted = (struct accounted *)source;
    if (query->kind != QUERY_ACCOUNT)
        return source_ask(accounted->inner, query, reply, err);
    bool may_be_kept = query->is_brief || query_is_whole_run(query);
    if (may_be_kept && !source_ask(accounted->inner, query, reply, err))
        return false;
    return reply->rows.count > 0 ||
           answer_from_events(accounted, may_be_kept ? &(struct query){WHOLE_RUN} : query, reply);
}

static bool answer_all(struct source *source, struct question *questions, size_t count,
                       struct error *err)
{
    bool wants_account = false;
    for (size_t i = 0; i < count; i++)
        wants_account |= questions[i].query.kind == QUERY_ACCOUNT;
    if (!wants_account)
        return source_ask_all(((struct accounted *)source)->inner, questions, count, err);
    for (size_t i = 0; i < count; i++)
        if (!answer(source, &questions[i].query, questions[i].reply, err))
            return false;
    return true;
}

static void free_accounted(struct source *source)
{
    struct accounted *accounted = (struct accounted *)source;
    forget(&accounted->whole);
    forget(&accounted->part);
    free(accounted);
}

struct source *source_with_account(struct source *inner, bool waits)
{
    static const struct source_ops ops = {
        .answer = answer, .free = free_accounted, .answer_all = answer_all};
    struct accounted *accounted = xcalloc(1, sizeof *accounted);
    source_init(&accounted->source, &ops);
    accounted->inner = inner;
    accounted->waits = waits;
    return &accounted->source;
}
