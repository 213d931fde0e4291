#include "collector/buffers.h"

#include <errno.h>
#include <sys/mman.h>

#include "base/numbers.h"
#include "collector/buffer_size.h"
#include "collector/dictionary.h"
#include "collector/pool.h"

#define RECORD_BYTES 256 /* room for the largest record that we ask for */
#define POOLS 4
#define ERAS 16
/* Every buffer begins at a multiple of this. */
#define ALIGNMENT (2 * KIB)
#define LARGEST_BLOCK MIB
#define SEAL 0x9e3779b97f4a7c15U

_Static_assert(sizeof(struct activity_buffer) + (size_t)MOST_RECORDS_IN_BUFFER * RECORD_BYTES <=
                   LARGEST_BLOCK,
               "the largest buffer comes from a pool");

static struct pool pools[POOLS];
static _Alignas(64) uint8_t scratch[16 * KIB];
static struct activity_buffer *_Atomic completed;
static _Atomic size_t records_per_buffer = 4; /* until something is known of the job */
static _Atomic uint64_t lost;
static _Atomic unsigned era;      /* counts marks */
static _Atomic size_t lent[ERAS]; /* by era */

static struct buffer_size sizing;

bool buffers_init(void)
{
    return pool_init(&pools[0], ALIGNMENT, 2048) && pool_init(&pools[1], 32 * KIB, 256) &&
           pool_init(&pools[2], 128 * KIB, 64) && pool_init(&pools[3], LARGEST_BLOCK, 64);
}

static struct activity_buffer *allocate(size_t size)
{
    struct activity_buffer *buffer;
    for (struct pool *pool = pools; pool < pools + POOLS; pool++) {
        if (size <= pool->block_size && (buffer = pool_take(pool))) {
            *buffer = (struct activity_buffer){.pool = pool, .size = size};
            return buffer;
        }
    }
    /* Queued graph launches can hold any number of records, all of which come back. */
    int saved_errno = errno;
    if ((buffer = reserve_memory(size)))
        buffer->size = size;
    errno = saved_errno;
    return buffer;
}

static void CUPTIAPI on_request(uint8_t **records, size_t *size, size_t *max_records)
{
    *max_records = atomic_load_explicit(&records_per_buffer, memory_order_relaxed);
    *size = MAX(*max_records, 4) * RECORD_BYTES;
    struct activity_buffer *buffer = allocate(sizeof *buffer + *size);
    /* Older CUPTIs crash when given no buffer. */
    *records = buffer ? buffer->records : scratch;
    if (buffer) {
        buffer->seal = (uintptr_t)buffer ^ SEAL;
        lent[buffer->era = era % ERAS]++;
    } else {
        *size = MIN(*size, sizeof scratch);
    }
}

/* If it is aligned like ours, what lies before it is on the same page, and can be read. */
__attribute__((no_sanitize("address", "thread"))) static struct activity_buffer *
find_own(const uint8_t *records)
{
    uintptr_t start = (uintptr_t)records - offsetof(struct activity_buffer, records);
    struct activity_buffer *buffer = (struct activity_buffer *)start;
    return start % ALIGNMENT == 0 && buffer->seal == (start ^ SEAL) ? buffer : NULL;
}

bool buffers_accept(const uint8_t *records, size_t valid_size)
{
    struct activity_buffer *buffer = records == scratch ? NULL : find_own(records);
    if (records == scratch)
        lost += (valid_size + RECORD_BYTES - 1) / RECORD_BYTES;
    if (!buffer)
        return records == scratch;
    buffer->valid_size = valid_size;
    buffer->next = completed;
    while (!atomic_compare_exchange_weak(&completed, &buffer->next, buffer))
        continue;
    return true;
}

static void CUPTIAPI on_complete(CUcontext context, uint32_t stream, uint8_t *records, size_t size,
                                 size_t valid_size)
{
    (void)context, (void)stream, (void)size;
    if (!buffers_accept(records, valid_size))
        dictionary_printf(MESSAGE_NOTICE,
                          "A profiler in the job was started before CUDA, where gputop could not "
                          "see it, and has lost its GPU events. Use --cpu-only for such a run.");
}

CUptiResult buffers_register(void)
{
    /* With a buffer for each thread, a thread's last records wait for its next launches to finish:
     * in training, for a whole backward pass. Older CUPTIs refuse this, and need not be told. */
    uint8_t per_thread = 0;
    size_t size = sizeof per_thread;
    cupti.ActivitySetAttribute(CUPTI_ACTIVITY_ATTR_PER_THREAD_ACTIVITY_BUFFER, &size, &per_thread);
    return cupti.ActivityRegisterCallbacks(on_request, on_complete);
}

struct activity_buffer *buffers_take_completed(void)
{
    struct activity_buffer *oldest_first = NULL;
    for (struct activity_buffer *buffer = atomic_exchange(&completed, NULL), *next; buffer;
         buffer = next) {
        next = buffer->next;
        buffer->next = oldest_first;
        oldest_first = buffer;
    }
    return oldest_first;
}

void buffer_release(struct activity_buffer *buffer)
{
    lent[buffer->era]--;
    buffer->seal = 0;
    if (buffer->pool)
        pool_return(buffer->pool, buffer);
    else
        munmap(buffer, buffer->size);
}

void buffers_trim(void)
{
    for (struct pool *pool = pools; pool < pools + POOLS; pool++)
        pool_trim(pool);
}

void buffers_mark(void)
{
    era++;
}

bool buffers_marked_are_back(void)
{
    for (unsigned earlier = 1; earlier < ERAS; earlier++)
        if (lent[(era - earlier) % ERAS] > 0)
            return false;
    return true;
}

uint64_t buffers_take_lost(void)
{
    return atomic_exchange(&lost, 0);
}

void buffers_observe_work(int64_t duration_ns)
{
    buffer_size_observe(&sizing, duration_ns);
}

void buffers_adapt(int64_t now_ns)
{
    size_t records = buffer_size_choose(&sizing, now_ns);
    if (records > 0)
        records_per_buffer = records;
}
