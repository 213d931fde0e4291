/* cupti_buffers.c: activity buffers, with the real library's awkward habits.
 *
 * A record goes into its thread's buffer at launch. A buffer is withheld while any of its records
 * is unfinished, unless the flush is forced. Full buffers come back on a thread of our own. The
 * client's buffer callbacks run under our lock.
 */
#include "cupti_double.h"
#include "knobs.h"

#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>

enum {
    DELIVERY_PERIOD_NS = 5000000,
    RECORD_ALIGNMENT = 8
};

struct buffer {
    struct buffer *next;
    pthread_t thread;
    uint8_t *data;
    size_t size, used;
    size_t max_records, records; /* A maximum of 0 means as many as fit. */
    uint64_t finished_at_ns;
};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static CUpti_BuffersCallbackRequestFunc request_buffer;
static CUpti_BuffersCallbackCompleteFunc complete_buffer;
/* Both lists have the newest first, so buffers come back out of order. */
static struct buffer *filling, *full;
static atomic_bool enabled[FAKE_KIND_HOST_LAUNCH + 1];
static atomic_bool is_shut_down;
static atomic_size_t dropped;

static void deliver(struct buffer **list, bool forced)
{
    uint64_t now_ns = fake_now_ns();
    while (*list && !is_shut_down) {
        struct buffer *buffer = *list;
        if (!forced && buffer->finished_at_ns > now_ns) {
            list = &buffer->next;
            continue;
        }
        *list = buffer->next;
        fake_records_finish(buffer->data, buffer->used, now_ns);
        complete_buffer(NULL, 0, buffer->data, buffer->size, buffer->used);
        free(buffer);
    }
}

static void flush(bool forced)
{
    pthread_mutex_lock(&lock);
    deliver(&full, forced);
    deliver(&filling, forced);
    pthread_mutex_unlock(&lock);
}

static void *deliver_full_buffers(void *unused)
{
    while (!is_shut_down) {
        fake_sleep_until(fake_now_ns() + DELIVERY_PERIOD_NS);
        pthread_mutex_lock(&lock);
        deliver(&full, false);
        pthread_mutex_unlock(&lock);
    }
    return NULL;
}

static void start_delivery_thread(void)
{
    sigset_t all, previous;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &previous);
    pthread_t thread;
    if (pthread_create(&thread, NULL, deliver_full_buffers, NULL) != 0)
        abort();
    pthread_detach(thread);
    pthread_sigmask(SIG_SETMASK, &previous, NULL);
}

static bool has_room(const struct buffer *buffer, size_t record_size)
{
    return buffer->size - buffer->used >= record_size &&
           (buffer->max_records == 0 || buffer->records < buffer->max_records);
}

/* The calling thread's buffer. One without room is first swapped for a new one. */
static struct buffer *buffer_for(size_t record_size)
{
    for (struct buffer **link = &filling; *link; link = &(*link)->next) {
        struct buffer *buffer = *link;
        if (!pthread_equal(buffer->thread, pthread_self()))
            continue;
        if (has_room(buffer, record_size))
            return buffer;
        *link = buffer->next;
        buffer->next = full;
        full = buffer;
        break;
    }
    struct buffer *buffer = calloc(1, sizeof *buffer);
    if (!buffer)
        abort();
    request_buffer(&buffer->data, &buffer->size, &buffer->max_records);
    /* The header allows NULL, but the real library can crash on it. */
    if (!buffer->data || (uintptr_t)buffer->data % RECORD_ALIGNMENT != 0)
        abort();
    buffer->thread = pthread_self();
    buffer->next = filling;
    filling = buffer;
    return buffer;
}

void fake_buffers_add(const struct fake_work *work)
{
    if (!enabled[work->kind] || is_shut_down)
        return;
    size_t size = fake_record_size(work->kind);
    pthread_mutex_lock(&lock);
    struct buffer *buffer = request_buffer ? buffer_for(size) : NULL;
    if (buffer && has_room(buffer, size)) {
        fake_record_write(buffer->data + buffer->used, work);
        buffer->used += size;
        buffer->records++;
        if (work->end_ns > buffer->finished_at_ns)
            buffer->finished_at_ns = work->end_ns;
    } else {
        dropped++;
    }
    pthread_mutex_unlock(&lock);
}

void fake_buffers_flush_finished(void)
{
    flush(false);
}

void fake_buffers_reset(void)
{
    pthread_mutex_lock(&lock);
    for (size_t kind = 0; kind < sizeof enabled / sizeof *enabled; kind++)
        enabled[kind] = false;
    for (struct buffer *buffer; (buffer = filling ? filling : full); free(buffer))
        *(filling ? &filling : &full) = buffer->next;
    request_buffer = NULL;
    pthread_mutex_unlock(&lock);
}

void fake_buffers_shut_down(void)
{
    is_shut_down = true;
}

CUptiResult cuptiActivityRegisterCallbacks(CUpti_BuffersCallbackRequestFunc funcBufferRequested,
                                           CUpti_BuffersCallbackCompleteFunc funcBufferCompleted)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    RETURN_IF_TOLD_TO_FAIL();
    if (!funcBufferRequested || !funcBufferCompleted)
        return CUPTI_ERROR_INVALID_PARAMETER;
    pthread_mutex_lock(&lock);
    request_buffer = funcBufferRequested;
    complete_buffer = funcBufferCompleted;
    pthread_mutex_unlock(&lock);
    pthread_once(&once, start_delivery_thread);
    return CUPTI_SUCCESS;
}

bool fake_buffers_take(CUpti_ActivityKind kind)
{
    return enabled[kind];
}

bool fake_buffers_take_any(void)
{
    for (size_t kind = 0; kind < sizeof enabled / sizeof *enabled; kind++)
        if (enabled[kind])
            return true;
    return false;
}

static CUptiResult set_enabled(CUpti_ActivityKind kind, bool value)
{
    if (is_shut_down)
        return CUPTI_ERROR_NOT_INITIALIZED;
    if (fake_record_size(kind) == 0)
        return CUPTI_ERROR_INVALID_KIND;
    enabled[kind] = value;
    return CUPTI_SUCCESS;
}

CUptiResult cuptiActivityEnable(CUpti_ActivityKind kind)
{
    RETURN_IF_TOLD_TO_FAIL();
    return set_enabled(kind, true);
}

CUptiResult cuptiActivityDisable(CUpti_ActivityKind kind)
{
    RETURN_IF_TOLD_TO_FAIL();
    return set_enabled(kind, false);
}

/* Attributes are accepted and change nothing. */
CUptiResult cuptiActivitySetAttribute(CUpti_ActivityAttribute attr, size_t *valueSize, void *value)
{
    RETURN_IF_TOLD_TO_FAIL();
    return valueSize && value ? CUPTI_SUCCESS : CUPTI_ERROR_INVALID_PARAMETER;
}

CUptiResult cuptiActivityFlushAll(uint32_t flag)
{
    RETURN_IF_TOLD_TO_FAIL();
    if (is_shut_down)
        return CUPTI_ERROR_NOT_INITIALIZED;
    flush((flag & CUPTI_ACTIVITY_FLAG_FLUSH_FORCED) != 0);
    return CUPTI_SUCCESS;
}

CUptiResult cuptiActivityGetNumDroppedRecords(CUcontext context, uint32_t streamId, size_t *count)
{
    RETURN_IF_TOLD_TO_FAIL();
    *count = atomic_exchange(&dropped, 0);
    return CUPTI_SUCCESS;
}
