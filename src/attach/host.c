#include "attach/host.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/socket.h>

#include "base/thread.h"
#include "trace/remote.h"

#define FIRST_CLOCK_TRIPS 16
#define CLOCK_TRIPS 4
#define CLOCK_PERIOD_NS (10 * SECOND)
#define FIRST_RETRY_NS (500 * MILLISECOND)
#define LONGEST_RETRY_NS (15 * SECOND)

struct host {
    struct address address;
    int64_t epoch_ns;
    pthread_t thread;
    pthread_mutex_t lock; /* over all below, but for a batch that is being asked */
    pthread_cond_t changed;
    int socket; /* -1 between links */
    bool has_tried, is_connected, is_stopping;
    struct error why; /* it is not connected */
    struct clock_offset clock;
    VECTOR(enum wish) wishes;
    unsigned lasting_wishes; /* a bit for each */

    bool has_batch; /* that is yet to be answered */
    VECTOR(struct question) questions;
    VECTOR(struct reply) replies;
};

/* False once the deadline has passed. */
static bool await_change(struct host *host, int64_t deadline_ns)
{
    struct timespec deadline = timespec_from_ns(deadline_ns);
    return pthread_cond_timedwait(&host->changed, &host->lock, &deadline) != ETIMEDOUT;
}

/* The hub read its clock at some moment of a round trip, so the shortest tells it best. */
static bool measure_clock(struct host *host, struct source *hub, int trips, struct error *err)
{
    struct clock_offset best = {0};
    struct reply reply = {0};
    for (int trip = 0; trip < trips; trip++) {
        int64_t sent_ns = monotonic_ns();
        if (!source_ask_brief_status(hub, &reply, err))
            return false;
        int64_t half_ns = (monotonic_ns() - sent_ns + 1) / 2;
        const struct status *status = reply_status(&reply);
        if (job_goes_on(status) && (!best.is_known || half_ns < best.uncertainty_ns))
            best = (struct clock_offset){status->now_ns - (host->epoch_ns + sent_ns + half_ns),
                                         half_ns, true};
    }
    reply_free(&reply);
    pthread_mutex_lock(&host->lock);
    host->clock = best.is_known ? best : host->clock;
    pthread_mutex_unlock(&host->lock);
    return true;
}

/* Called with the lock, which it lets go while it waits for the hub. Returns when that fails. */
static void serve(struct host *host, struct source *hub, struct error *err)
{
    int64_t clock_due_ns = monotonic_ns() + CLOCK_PERIOD_NS;
    for (enum wish wish = WISH_WATCH; wish <= WISH_SNAPSHOT; wish++)
        if (host->lasting_wishes & 1U << wish)
            source_wish(hub, wish);
    for (bool works = true; works && !host->is_stopping;) {
        for (size_t i = 0; i < host->wishes.count; i++)
            source_wish(hub, host->wishes.at[i]);
        host->wishes.count = 0;
        if (monotonic_ns() >= clock_due_ns) {
            pthread_mutex_unlock(&host->lock);
            works = measure_clock(host, hub, CLOCK_TRIPS, err);
            clock_due_ns = monotonic_ns() + CLOCK_PERIOD_NS;
            pthread_mutex_lock(&host->lock);
        } else if (host->has_batch) {
            pthread_mutex_unlock(&host->lock);
            works = source_ask_all(hub, host->questions.at, host->questions.count, err);
            pthread_mutex_lock(&host->lock);
            host->has_batch = !works;
            pthread_cond_broadcast(&host->changed);
        } else {
            await_change(host, clock_due_ns);
        }
    }
}

static struct source *reach_hub(struct host *host, struct link *link, struct error *err)
{
    if (!link_await(link, &host->address, err))
        return NULL;
    int socket = fcntl(link->socket, F_DUPFD_CLOEXEC, 0);
    if (socket < 0) {
        error_set_errno(err, "cannot keep the connection");
        return NULL;
    }
    struct source *hub = source_over_relay(socket);
    if (measure_clock(host, hub, FIRST_CLOCK_TRIPS, err))
        return hub;
    source_free(hub);
    return NULL;
}

/* One link, from its start to its end. Called with the lock. Returns whether it reached the hub. */
static bool visit(struct host *host)
{
    struct link link;
    struct error err = {"the viewer has left"};
    struct source *hub = NULL;
    bool has_link = link_start(&link, &host->address, &err);
    if (has_link) {
        host->socket = link.socket;
        pthread_mutex_unlock(&host->lock);
        hub = reach_hub(host, &link, &err);
        pthread_mutex_lock(&host->lock);
    }
    host->has_tried = true;
    host->is_connected = hub != NULL;
    pthread_cond_broadcast(&host->changed);
    if (hub)
        serve(host, hub, &err);
    host->is_connected = host->has_batch = false;
    host->socket = -1;
    host->why = err;
    pthread_cond_broadcast(&host->changed);
    bool was_reached = hub != NULL;
    pthread_mutex_unlock(&host->lock);
    source_free(hub);
    if (has_link)
        link_close(&link);
    pthread_mutex_lock(&host->lock);
    return was_reached;
}

static void *run(void *argument)
{
    struct host *host = argument;
    pthread_mutex_lock(&host->lock);
    for (int64_t retry_ns = FIRST_RETRY_NS; !host->is_stopping;) {
        retry_ns = visit(host) ? FIRST_RETRY_NS : MIN(2 * retry_ns, LONGEST_RETRY_NS);
        int64_t deadline_ns = monotonic_ns() + retry_ns;
        while (!host->is_stopping && await_change(host, deadline_ns))
            continue;
    }
    pthread_mutex_unlock(&host->lock);
    return NULL;
}

struct host *host_start(const struct address *address, int64_t epoch_ns, struct error *err)
{
    struct host *host = xcalloc(1, sizeof *host);
    pthread_condattr_t attributes;
    host->address = *address;
    host->epoch_ns = epoch_ns;
    host->socket = -1;
    pthread_mutex_init(&host->lock, NULL);
    pthread_condattr_init(&attributes);
    pthread_condattr_setclock(&attributes, CLOCK_MONOTONIC);
    pthread_cond_init(&host->changed, &attributes);
    pthread_condattr_destroy(&attributes);
    if (thread_start(&host->thread, "host", run, host))
        return host;
    error_set_errno(err, "cannot start a thread for %s", address->host);
    free(host);
    return NULL;
}

void host_stop(struct host *host)
{
    pthread_mutex_lock(&host->lock);
    host->is_stopping = true;
    if (host->socket >= 0)
        shutdown(host->socket, SHUT_RDWR);
    pthread_cond_broadcast(&host->changed);
    pthread_mutex_unlock(&host->lock);
}

static void drop_replies(struct host *host)
{
    for (size_t i = 0; i < host->replies.count; i++)
        reply_free(&host->replies.at[i]);
    host->replies.count = host->questions.count = 0;
}

void host_free(struct host *host)
{
    host_stop(host);
    pthread_join(host->thread, NULL);
    drop_replies(host);
    vector_free(&host->replies);
    vector_free(&host->questions);
    vector_free(&host->wishes);
    pthread_cond_destroy(&host->changed);
    pthread_mutex_destroy(&host->lock);
    free(host);
}

void host_await_start(struct host *host)
{
    pthread_mutex_lock(&host->lock);
    while (!host->has_tried)
        pthread_cond_wait(&host->changed, &host->lock);
    pthread_mutex_unlock(&host->lock);
}

struct clock_offset host_clock(struct host *host)
{
    pthread_mutex_lock(&host->lock);
    struct clock_offset clock = host->clock;
    pthread_mutex_unlock(&host->lock);
    return clock;
}

static bool is_ready(const struct host *host, struct error *why)
{
    if (!host->is_connected)
        return error_set(why, "%s", host->why.text);
    return !host->has_batch || error_set(why, "it is slow to answer");
}

bool host_post(struct host *host, const struct query *queries, size_t count, struct error *why)
{
    pthread_mutex_lock(&host->lock);
    bool is_posted = is_ready(host, why);
    if (is_posted) {
        drop_replies(host);
        vector_reach(&host->replies, count);
        for (size_t i = 0; i < count; i++)
            vector_push(&host->questions, (struct question){queries[i], &host->replies.at[i]});
        host->has_batch = count > 0;
        pthread_cond_broadcast(&host->changed);
    }
    pthread_mutex_unlock(&host->lock);
    return is_posted;
}

bool host_collect(struct host *host, struct reply *replies, int64_t deadline_ns, struct error *why)
{
    pthread_mutex_lock(&host->lock);
    while (host->has_batch && await_change(host, deadline_ns))
        continue;
    /* It may have been lost and have come back meanwhile. */
    bool is_answered =
        is_ready(host, why) && (host->questions.count == 0 || host->replies.at[0].catalog ||
                                error_set(why, "%s", host->why.text));
    for (size_t i = 0; is_answered && i < host->questions.count; i++) {
        replies[i] = host->replies.at[i];
        host->replies.at[i] = (struct reply){0};
    }
    pthread_mutex_unlock(&host->lock);
    return is_answered;
}

void host_wish(struct host *host, enum wish wish)
{
    pthread_mutex_lock(&host->lock);
    if (wish >= WISH_WATCH)
        host->lasting_wishes = wish == WISH_LET_GO ? 0 : host->lasting_wishes | 1U << wish;
    if (host->is_connected || wish < WISH_WATCH)
        vector_push(&host->wishes, wish);
    pthread_cond_broadcast(&host->changed);
    pthread_mutex_unlock(&host->lock);
}
