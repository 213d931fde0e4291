#include "attach/cluster.h"

#include "attach/joining.h"
#include "attach/own_query.h"

/* The viewer stands still for this long, once, when a host falls silent. */
#define VIEWER_PATIENCE_NS (2 * SECOND)
#define PAGE_PATIENCE_NS (20 * SECOND) /* a page of events has megabytes */
/* A status describes every lane, and changes little from frame to frame. */
#define STATUS_LIFE_NS (250 * MILLISECOND)
#define NAMES_LIFE_NS SECOND
/* A new offset moves every event, which loses the selection and would tear a series of pages. */
#define TOLERATED_DRIFT_NS (200 * MICROSECOND)
#define PAGING_PAUSE_NS (30 * SECOND)

struct cluster {
    struct source source;
    struct members members;
    enum tolerance tolerance;
    int64_t paging_until_ns;
};

/* What one host is asked in one trip. */
struct batch {
    VECTOR(struct query) queries;
    VECTOR(size_t) questions; /* the index that each query is for */
    VECTOR(struct reply) replies;
    size_t joined;
};

static void follow_clock(const struct cluster *cluster, struct member *member)
{
    struct clock_offset latest = host_clock(member->host), *used = &member->clock;
    int64_t drift_ns = llabs(latest.ns - used->ns);
    int64_t doubt_ns = MIN(drift_ns, END_OF_TIME) + latest.uncertainty_ns;
    /* Either the offset in use is surely wrong, or the new one is much surer. */
    bool is_better = drift_ns > latest.uncertainty_ns + TOLERATED_DRIFT_NS ||
                     used->uncertainty_ns > 2 * latest.uncertainty_ns + 2 * TOLERATED_DRIFT_NS;
    if (!used->is_known || (is_better && monotonic_ns() >= cluster->paging_until_ns))
        *used = latest;
    else
        used->uncertainty_ns = doubt_ns;
}

static void add_to_batch(struct batch *batch, const struct query *query, size_t question)
{
    vector_push(&batch->queries, *query);
    vector_push(&batch->questions, question);
    vector_push(&batch->replies, (struct reply){0});
}

/* All hosts work at once. The replies of one that is missing stay zeroed. */
static bool exchange(struct cluster *cluster, struct batch *batches, int64_t patience_ns,
                     struct error *err)
{
    struct members *members = &cluster->members;
    bool is_strict = cluster->tolerance == NEED_ALL_HOSTS;
    int64_t deadline_ns = is_strict ? END_OF_TIME : monotonic_ns() + patience_ns;
    for (size_t i = 0; i < members->all.count; i++) {
        struct member *member = &members->all.at[i];
        if (batches[i].queries.count > 0)
            member->is_missing = !host_post(member->host, batches[i].queries.at,
                                            batches[i].queries.count, &member->why);
    }
    bool is_whole = true;
    for (size_t i = 0; i < members->all.count; i++) {
        struct member *member = &members->all.at[i];
        if (batches[i].queries.count == 0)
            continue;
        if (!member->is_missing &&
            host_collect(member->host, batches[i].replies.at, deadline_ns, &member->why))
            continue;
        member->is_missing = true;
        member->missed_ns = monotonic_ns();
        is_whole = is_whole && error_set(err, "%s: %s", member->name, member->why.text);
    }
    return is_whole || !is_strict;
}

static void free_batches(struct batch *batches, size_t count)
{
    for (struct batch *batch = batches; batch < batches + count; batch++) {
        for (size_t i = 0; i < batch->replies.count; i++)
            reply_free(&batch->replies.at[i]);
        vector_free(&batch->queries);
        vector_free(&batch->questions);
        vector_free(&batch->replies);
    }
    free(batches);
}

static void ask_for_names(struct member *member, const struct query *query, struct batch *batch)
{
    if (!query->name_key || map_get(&member->own_keys, query->name_key))
        return;
    for (uint32_t kind = GPUTOP_OP_KERNEL; kind <= GPUTOP_OP_WAITING; kind++) {
        int64_t asked_ns = (int64_t)map_get(&member->names_asked_ns, kind);
        if ((query->op_kind && kind != query->op_kind) ||
            (asked_ns && monotonic_ns() - asked_ns < NAMES_LIFE_NS))
            continue;
        *map_slot(&member->names_asked_ns, kind) = (uint64_t)monotonic_ns();
        add_to_batch(
            batch,
            &(struct query){.kind = QUERY_TOTALS, WHOLE_RUN, .op_kind = kind, .is_brief = true}, 0);
    }
}

/* A name that was met on one host has a key of its own on each other, which its totals tell. */
static bool learn_names(struct cluster *cluster, const struct question *questions, size_t count,
                        struct error *err)
{
    struct members *members = &cluster->members;
    struct batch *batches = xcalloc(members->all.count, sizeof *batches);
    for (size_t host = 0; host < members->all.count; host++)
        for (size_t i = 0; i < count; i++)
            ask_for_names(&members->all.at[host], &questions[i].query, &batches[host]);
    bool answered = exchange(cluster, batches, VIEWER_PATIENCE_NS, err);
    for (size_t host = 0; host < members->all.count; host++) {
        for (size_t i = 0; i < batches[host].replies.count; i++) {
            const struct reply *reply = &batches[host].replies.at[i];
            const struct name_total *rows = REPLY_ROWS(reply, struct name_total);
            for (size_t row = 0; row < REPLY_COUNT(reply, struct name_total); row++)
                shared_key(members, &members->all.at[host], rows[row].name_key, reply->catalog,
                           rows[row].op);
        }
    }
    free_batches(batches, members->all.count);
    return answered;
}

static bool status_is_fresh(const struct cluster *cluster, const struct member *member)
{
    return cluster->tolerance == ALLOW_LOSSES && !member->is_missing && member->status.catalog &&
           monotonic_ns() - member->status_ns < STATUS_LIFE_NS;
}

static void keep_status(struct members *members, struct member *member, struct reply *status)
{
    reply_free(&member->status);
    member->status = *status;
    member->status_ns = monotonic_ns();
    *status = (struct reply){0};
    share_structure(members, member, member->status.catalog);
}

static void join(struct members *members, struct batch *batches, struct question *question,
                 size_t index)
{
    static void (*const joiners[])(struct joining *) = {
        [QUERY_STATUS] = join_status,   [QUERY_CELLS] = join_cells,
        [QUERY_DEVICES] = join_devices, [QUERY_TOTALS] = join_names,
        [QUERY_STACKS] = join_stacks,   [QUERY_SITES] = join_stacks,
        [QUERY_EVENTS] = join_events,   [QUERY_PENDING] = join_pending,
        [QUERY_OUTPUT] = join_output,   [QUERY_READINGS] = join_readings,
        [QUERY_VARIANTS] = join_names,  [QUERY_TRENDS] = join_trends,
        [QUERY_FIND] = join_found,      [QUERY_STEP] = join_step,
        [QUERY_ACCOUNT] = join_accounts};
    struct joining joining = {
        .members = members, .query = &question->query, .reply = question->reply};
    uint32_t kind = question->query.kind;
    vector_reserve(&joining.parts, members->all.count);
    for (size_t host = 0; host < members->all.count; host++) {
        struct batch *batch = &batches[host];
        if (batch->joined == batch->questions.count || batch->questions.at[batch->joined] != index)
            continue;
        struct reply *reply = &batch->replies.at[batch->joined++];
        if (reply->catalog && kind == QUERY_STATUS)
            keep_status(members, &members->all.at[host], reply);
        else if (reply->catalog)
            vector_push(&joining.parts,
                        (struct part){&members->all.at[host],
                                      reply,
                                      {.to = question->reply->catalog, .from = reply->catalog}});
    }
    if (kind < COUNT_OF(joiners) && joiners[kind])
        joiners[kind](&joining);
    FOR_EACH_PART (&joining, part)
        map_free(&part->import.done);
    vector_free(&joining.parts);
}

static bool answer_all(struct source *source, struct question *questions, size_t count,
                       struct error *err)
{
    struct cluster *cluster = (struct cluster *)source;
    struct members *members = &cluster->members;
    if (!learn_names(cluster, questions, count, err))
        return false;
    struct batch *batches = xcalloc(members->all.count, sizeof *batches);
    for (size_t host = 0; host < members->all.count; host++) {
        struct member *member = &members->all.at[host];
        struct query own;
        follow_clock(cluster, member);
        for (size_t i = 0; i < count; i++)
            if (own_query(members, member, &questions[i].query, &own) &&
                !(own.kind == QUERY_STATUS && status_is_fresh(cluster, member)))
                add_to_batch(&batches[host], &own, i);
    }
    bool is_paging = count > 0 && questions->query.kind == QUERY_EVENTS;
    bool answered =
        exchange(cluster, batches, is_paging ? PAGE_PATIENCE_NS : VIEWER_PATIENCE_NS, err);
    for (size_t i = 0; answered && i < count; i++) {
        join(members, batches, &questions[i], i);
        if (questions[i].query.kind == QUERY_EVENTS && questions[i].reply->head.next_page_ns)
            cluster->paging_until_ns = monotonic_ns() + PAGING_PAUSE_NS;
    }
    free_batches(batches, members->all.count);
    return answered;
}

static bool answer(struct source *source, const struct query *query, struct reply *reply,
                   struct error *err)
{
    return answer_all(source, &(struct question){*query, reply}, 1, err);
}

static void tell_hosts(struct source *source, enum wish wish)
{
    FOR_EACH_MEMBER (&((struct cluster *)source)->members, member)
        host_wish(member->host, wish);
}

static void free_cluster(struct source *source)
{
    struct members *members = &((struct cluster *)source)->members;
    for (size_t i = 0; i < members->all.count; i++)
        host_stop(members->all.at[i].host);
    for (size_t i = 0; i < members->all.count; i++)
        host_free(members->all.at[i].host);
    members_free(members);
    free(source);
}

/* Two jobs on one host need different names. */
static char *name_of(const struct address *addresses, size_t count, const struct address *own)
{
    const char *user_end = strrchr(own->host, '@'), *host = user_end ? user_end + 1 : own->host;
    for (const struct address *other = addresses; other < addresses + count; other++)
        if (other != own && strcmp(other->host, own->host) == 0)
            return xasprintf("%s:%s", host, own->job);
    return xstrdup(host);
}

static bool start_hosts(struct members *members, const struct address *addresses, size_t count,
                        struct error *err)
{
    for (size_t i = 0; i < count; i++) {
        struct host *host = host_start(&addresses[i], members->epoch_ns, err);
        if (!host)
            return false;
        vector_push(
            &members->all,
            (struct member){.host = host, .name = name_of(addresses, count, &addresses[i])});
    }
    for (size_t i = 0; i < count; i++)
        host_await_start(members->all.at[i].host);
    return true;
}

static bool is_same_job(const struct member *a, const struct member *b)
{
    const struct catalog *x = a->status.catalog, *y = b->status.catalog;
    return x && y && catalog_run(x)->start_ns == catalog_run(y)->start_ns &&
           strcmp(catalog_text(x, catalog_run(x)->job), catalog_text(y, catalog_run(y)->job)) == 0;
}

static bool check_members(const struct members *members, struct error *err)
{
    bool any_is_there = false;
    FOR_EACH_MEMBER (members, member) {
        any_is_there |= !member->is_missing;
        for (const struct member *other = members->all.at; other < member; other++)
            if (is_same_job(member, other))
                return error_set(err, "%s and %s lead to the same job; name it once", other->name,
                                 member->name);
    }
    return any_is_there ||
           error_set(err, "%s: %s", members->all.at[0].name, members->all.at[0].why.text);
}

struct source *cluster_open(const struct address *addresses, size_t count, enum tolerance tolerance,
                            struct error *err)
{
    static const struct source_ops ops = {answer, free_cluster, answer_all, tell_hosts, NULL};
    struct cluster *cluster = xcalloc(1, sizeof *cluster);
    struct reply status = {0};
    source_init(&cluster->source, &ops);
    cluster->tolerance = tolerance;
    cluster->members.names = catalog_new();
    cluster->members.epoch_ns = wall_offset_ns();
    bool is_open = start_hosts(&cluster->members, addresses, count, err) &&
                   source_ask_status(&cluster->source, &status, err) &&
                   check_members(&cluster->members, err);
    reply_free(&status);
    if (is_open)
        return &cluster->source;
    source_free(&cluster->source);
    return NULL;
}
