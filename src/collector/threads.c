#include "collector/threads.h"

#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/clock.h"
#include "collector/dictionary.h"
#include "collector/pool.h"
#include "python/pytorch.h"

#define PAGE_EVENTS 102 /* 4 KiB */
/* In place of an op: `value` bytes of an annotation fill the next places. */
#define ANNOTATION_FOLLOWS UINT32_MAX
#define MAX_OWN_LANES 512

/* A thread's queue is a chain of pages from one shared pool: a burst on one thread can use all of
 * it, and a quiet thread holds a single page. */
struct page {
    struct page *_Atomic next;
    _Atomic uint32_t count;
    struct gputop_event events[PAGE_EVENTS];
};

_Static_assert(sizeof(struct page) == 4 * KIB, "a pool's blocks are a power of two long");

static struct pool pages;
static struct thread *_Atomic all_threads;
static _Atomic uint64_t dropped;
static _Atomic uint32_t lanes_made;
static pthread_key_t exit_key;
static void (*tell_of_exit)(struct thread *thread);
static _Thread_local struct thread *current;

/* The state, with whatever is still queued in it, passes to the next new thread. */
static void on_thread_exit(void *state)
{
    struct thread *thread = state;
    for (size_t i = 0; i < MAX_OPEN_DOMAINS; i++) {
        if (thread->domains[i].queued) {
            struct wire_annotation pop = {.time_ns = monotonic_ns(),
                                          .kind = ANNOTATION_POP,
                                          .thread = thread->lane,
                                          .domain = thread->domains[i].id};
            thread_queue_annotation(thread, &pop, NULL, 0);
        }
        thread->domains[i].queued = 0;
    }
    tell_of_exit(thread);
    current = NULL;
    thread->python_state = 0;
    thread->owned = false;
}

bool threads_init(void (*on_thread_end)(struct thread *thread))
{
    tell_of_exit = on_thread_end;
    return pool_init(&pages, sizeof(struct page), POOL_MAX_BLOCKS) &&
           pthread_key_create(&exit_key, on_thread_exit) == 0;
}

void threads_trim(void)
{
    pool_trim(&pages);
}

void threads_reset_in_child(void)
{
    memset((void *)pages.taken, 0, sizeof pages.taken);
    for (struct thread *thread = all_threads; thread; thread = thread->next) {
        thread->reading = thread->writing = NULL;
        thread->read_count = 0;
        thread->owned = thread->capture.is_open = false;
        memset(thread->domains, 0, sizeof thread->domains);
    }
    pthread_setspecific(exit_key, current = NULL);
    dropped = 0;
    lanes_made = 0;
}

static struct thread *adopt_or_create(void)
{
    for (struct thread *thread = all_threads; thread; thread = thread->next)
        if (!thread->owned && !atomic_exchange(&thread->owned, true))
            return thread;
    struct thread *thread = calloc(1, sizeof *thread);
    if (!thread)
        return NULL;
    thread->owned = true;
    thread->next = all_threads;
    while (!atomic_compare_exchange_weak(&all_threads, &thread->next, thread))
        continue;
    return thread;
}

/* A job that starts a thread for each request would make lanes without end. So in time the threads
 * that follow one another in a state share one. */
static uint32_t define_lane(struct thread *thread, struct wire_thread identity)
{
    static _Atomic uint32_t shared_lanes;
    if (lanes_made < MAX_OWN_LANES || thread->lane == 0) {
        lanes_made++;
        return dictionary_define(MESSAGE_THREAD, &identity, sizeof identity);
    }
    if (thread->shared_number == 0)
        thread->shared_number = GPUTOP_SHARED_THREADS + shared_lanes++;
    identity = (struct wire_thread){.tid = thread->shared_number, .name = "later threads"};
    return dictionary_define(MESSAGE_THREAD, &identity, sizeof identity);
}

struct thread *thread_current(void)
{
    if (current || !(current = adopt_or_create()))
        return current;
    struct wire_thread identity = {.tid = (uint32_t)syscall(SYS_gettid)};
    prctl(PR_GET_NAME, identity.name);
    current->lane = define_lane(current, identity);
    current->is_autograd = is_autograd_thread(identity.name);
    current->tid = identity.tid;
    /* Nothing that an earlier owner left open or cached applies. */
    current->epoch = current->ranges_epoch = current->stacks_taken = 0;
    pthread_setspecific(exit_key, current);
    return current;
}

struct thread *thread_current_if_known(void)
{
    return current;
}

const struct thread *threads_first(void)
{
    return all_threads;
}

void thread_open_call(struct open_call *call, const struct gputop_event *event)
{
    atomic_store_explicit(&call->value, event->value, memory_order_release);
    atomic_store_explicit(&call->op, event->op, memory_order_release);
    atomic_store_explicit(&call->stack, event->stack, memory_order_release);
    atomic_store_explicit(&call->correlation, event->correlation, memory_order_release);
    atomic_store_explicit(&call->start_ns, event->start_ns, memory_order_release);
}

static struct gputop_event read_call(const struct thread *thread, const struct open_call *call)
{
    struct gputop_event event = {.start_ns = call->start_ns};
    event.value = call->value;
    event.lane = thread->lane;
    event.op = call->op;
    event.stack = call->stack;
    event.correlation = call->correlation;
    return event;
}

static struct page *page_with_room(struct thread *thread, size_t places)
{
    struct page *last = thread->writing;
    if (last && atomic_load_explicit(&last->count, memory_order_relaxed) + places <= PAGE_EVENTS)
        return last;
    struct page *page = pool_take(&pages);
    if (!page)
        return NULL;
    page->next = NULL;
    page->count = 0;
    *(last ? &last->next : &thread->reading) = page;
    return thread->writing = page;
}

void thread_close_call(struct thread *thread, struct open_call *call, uint32_t op, int64_t end_ns)
{
    struct page *page = page_with_room(thread, 1);
    if (page) {
        uint32_t count = atomic_load_explicit(&page->count, memory_order_relaxed);
        page->events[count] = read_call(thread, call);
        page->events[count].op = op;
        page->events[count].end_ns = end_ns;
        atomic_store_explicit(&page->count, count + 1, memory_order_release);
    } else {
        threads_count_dropped();
    }
    atomic_store_explicit(&call->start_ns, 0, memory_order_release);
}

static uint32_t places_for_annotation(size_t size)
{
    return (uint32_t)(1 + (size + sizeof(struct gputop_event) - 1) / sizeof(struct gputop_event));
}

bool thread_queue_annotation(struct thread *thread, const struct wire_annotation *annotation,
                             const char *name, size_t length)
{
    size_t size = sizeof *annotation + length;
    struct page *page = page_with_room(thread, places_for_annotation(size));
    if (!page) {
        threads_count_dropped();
        return false;
    }
    uint32_t count = atomic_load_explicit(&page->count, memory_order_relaxed);
    page->events[count] = (struct gputop_event){.op = ANNOTATION_FOLLOWS, .value = size};
    uint8_t *payload = (uint8_t *)&page->events[count + 1];
    memcpy(payload, annotation, sizeof *annotation);
    if (length > 0)
        memcpy(payload + sizeof *annotation, name, length);
    atomic_store_explicit(&page->count, count + places_for_annotation(size), memory_order_release);
    return true;
}

void threads_count_dropped(void)
{
    dropped++;
}

bool threads_any_unwinding(void)
{
    for (const struct thread *thread = all_threads; thread; thread = thread->next)
        if (thread->unwinding && thread != current)
            return true;
    return false;
}

size_t threads_read_open_calls(uint32_t epoch, struct gputop_event *calls, size_t capacity)
{
    size_t count = 0;
    for (const struct thread *thread = all_threads; thread; thread = thread->next) {
        if (epoch == 0 || thread->epoch != epoch)
            continue;
        for (int depth = 0; depth < MAX_CALL_DEPTH && count < capacity; depth++) {
            const struct open_call *call = &thread->calls[depth];
            calls[count] = read_call(thread, call);
            count += calls[count].start_ns != 0 && calls[count].start_ns == call->start_ns;
        }
    }
    return count;
}

bool threads_any_in_call(uint32_t epoch, bool (*counts)(uint32_t callback_id))
{
    for (const struct thread *thread = all_threads; thread; thread = thread->next)
        for (int depth = 0; epoch != 0 && thread->epoch == epoch && depth < MAX_CALL_DEPTH; depth++)
            if (thread->calls[depth].start_ns != 0 && counts(thread->calls[depth].callback_id))
                return true;
    return false;
}

uint64_t threads_drain(void (*take_calls)(const struct gputop_event *events, size_t count),
                       void (*take_annotation)(const void *payload, size_t size))
{
    for (struct thread *thread = all_threads; thread; thread = thread->next) {
        for (struct page *page; (page = thread->reading);) {
            /* In this order: a page that has a successor is complete. */
            struct page *next = page->next;
            uint32_t count = page->count;
            for (const struct gputop_event *at = page->events + thread->read_count;
                 at < page->events + count;) {
                if (at->op == ANNOTATION_FOLLOWS) {
                    take_annotation(at + 1, at->value);
                    at += places_for_annotation(at->value);
                } else {
                    take_calls(at++, 1);
                }
            }
            thread->read_count = next ? 0 : count;
            if (!next)
                break;
            thread->reading = next;
            pool_return(&pages, page);
        }
    }
    return atomic_exchange(&dropped, 0);
}
