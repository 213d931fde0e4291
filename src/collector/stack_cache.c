#include "collector/stack_cache.h"

#include <pthread.h>
#include <string.h>
#include <sys/mman.h>

#include "base/clock.h"
#include "base/hash.h"
#include "collector/pool.h"
#include "collector/unwinder.h"
#include "ipc/protocol.h"

#define MAX_PLACES (2 * MAX_STACK_DEPTH)
#define AT_ONCE 8 /* a shape's places are padded to a multiple of this */
#define CHAINS 1024
#define MOST_SHAPES_TRIED 16
#define SHAPE_BYTES (512 * KIB)
/* A main stack without a limit is said to reach the next mapping, though the heap and new mappings
 * grow into that space. The kernel keeps them further than this from its top. */
#define TRUSTED_STACK_BYTES (64 * MIB)
/* The table grows as it fills, since every page of it that is touched can cost a miss. */
#define FEWEST_BUCKETS 64
#define MOST_BUCKETS 8192
#define WAYS 4
/* In place of an id: these values are those of a true stack of this shape. */
#define SHAPE_FITS UINT32_MAX
/* Learning may take one part in so many of the thread's time, and save up to a burst. */
#define LEARNING_SHARE 50
#define LEARNING_BURST_NS (100 * MILLISECOND)

struct shape {
    const uintptr_t *base;
    uint32_t next; /* in its chain: 1 + an offset among the shapes, or 0 */
    uint32_t count;
    uint16_t places[]; /* in words from the base */
};

struct stack_cache {
    uintptr_t stack_start, stack_end;
    int64_t learning_paid_ns; /* when the time spent on learning will have been earned */
    uint32_t generation, shapes_size, bucket_count, entry_count;
    uint32_t chains[CHAINS];

    _Alignas(64) struct entry {
        uint64_t key;
        uint32_t id;
    } buckets[MOST_BUCKETS][WAYS];
    uint8_t shapes[SHAPE_BYTES];
    struct unwound_frame frames[MAX_STACK_DEPTH];
};

struct stack_cache *stack_cache_open(struct stack_cache *old)
{
    if (old)
        madvise(old, sizeof *old, MADV_DONTNEED);
    struct stack_cache *cache = old ? old : reserve_memory(sizeof *cache);
    pthread_attr_t attributes;
    void *start;
    size_t size;
    if (!cache)
        return NULL;
    cache->bucket_count = FEWEST_BUCKETS;
    if (pthread_getattr_np(pthread_self(), &attributes) != 0)
        return cache;
    if (pthread_attr_getstack(&attributes, &start, &size) == 0) {
        cache->stack_end = (uintptr_t)start + size;
        cache->stack_start = cache->stack_end - MIN(size, TRUSTED_STACK_BYTES);
    }
    pthread_attr_destroy(&attributes);
    return cache;
}

static struct entry *bucket(struct stack_cache *cache, uint64_t key)
{
    return cache->buckets[key >> 32 & (cache->bucket_count - 1)];
}

static uint32_t look_up(struct stack_cache *cache, uint64_t key)
{
    const struct entry *entries = bucket(cache, key);
    for (int way = 0; way < WAYS; way++)
        if (entries[way].key == key)
            return entries[way].id;
    return 0;
}

static void put_first(struct stack_cache *cache, struct entry entry)
{
    struct entry *entries = bucket(cache, entry.key);
    memmove(entries + 1, entries, (WAYS - 1) * sizeof *entries);
    entries[0] = entry;
}

/* Each bucket's entries stay in it or go to its twin in the new half. */
static void grow(struct stack_cache *cache)
{
    uint32_t old_count = cache->bucket_count;
    cache->bucket_count *= 2;
    for (uint32_t i = 0; i < old_count; i++) {
        struct entry old[WAYS];
        memcpy(old, cache->buckets[i], sizeof old);
        memset(cache->buckets[i], 0, sizeof old);
        for (int way = WAYS; way-- > 0;)
            if (old[way].id != 0)
                put_first(cache, old[way]);
    }
}

static void remember(struct stack_cache *cache, uint64_t key, uint32_t id)
{
    if (++cache->entry_count > cache->bucket_count && cache->bucket_count < MOST_BUCKETS)
        grow(cache);
    put_first(cache, (struct entry){key, id});
}

static uint32_t *chain(struct stack_cache *cache, const uintptr_t *base)
{
    return &cache->chains[(hash_number((uintptr_t)base) >> 32) % CHAINS];
}

static struct shape *shape_at(struct stack_cache *cache, uint32_t link)
{
    return (struct shape *)(void *)(cache->shapes + link - 1);
}

/* Under another stack's shape it reads whatever lies there. Each step of a hash waits for the one
 * before, so several run side by side. */
__attribute__((no_sanitize("address"))) static uint64_t hash_words(struct stack_cache *cache,
                                                                   const struct shape *shape)
{
    const uintptr_t *base = shape->base;
    uint64_t first = 0, second = 0, third = 0, fourth = 0;
    for (const uint16_t *at = shape->places; at < shape->places + shape->count; at += AT_ONCE) {
        first = hash_two_more(first, base[at[0]], base[at[1]]);
        second = hash_two_more(second, base[at[2]], base[at[3]]);
        third = hash_two_more(third, base[at[4]], base[at[5]]);
        fourth = hash_two_more(fourth, base[at[6]], base[at[7]]);
    }
    uint64_t hash = hash_two_more(0, cache->generation, (uintptr_t)shape);
    return hash_two_more(hash_two_more(hash, first, second), third, fourth);
}

/* Tries each shape with this base, and brings the one that has an entry to the front. */
static uint32_t search(struct stack_cache *cache, const uintptr_t *base, uint64_t rest,
                       uint64_t *words_hash)
{
    uint32_t *first = chain(cache, base), *link = first;
    for (int tried = 0; *link && tried < MOST_SHAPES_TRIED; tried++) {
        struct shape *shape = shape_at(cache, *link);
        uint32_t id = shape->base == base
                          ? look_up(cache, (*words_hash = hash_words(cache, shape)) ^ rest)
                          : 0;
        if (id != 0 && link != first) {
            uint32_t found = *link;
            *link = shape->next;
            shape->next = *first;
            *first = found;
        }
        if (id != 0)
            return id;
        link = &shape->next;
    }
    return 0;
}

uint32_t stack_cache_find(struct stack_cache *cache, const uintptr_t *base, uint32_t generation,
                          uint64_t rest)
{
    uint64_t words_hash;
    cache->generation = generation;
    return search(cache, base, rest | 1, &words_hash);
}

__attribute__((no_sanitize("address"))) static bool add_place(const struct stack_cache *cache,
                                                              struct shape *shape,
                                                              uintptr_t address, uintptr_t expected)
{
    uintptr_t base = (uintptr_t)shape->base, place = (address - base) / sizeof address;
    if (address < base || address % sizeof address != 0 || address >= cache->stack_end ||
        place > UINT16_MAX || shape->count == MAX_PLACES)
        return false;
    shape->places[shape->count++] = (uint16_t)place;
    return shape->base[place] == expected;
}

/* A frame whose size varies finds its caller through its frame pointer, and one that aligns the
 * stack, through a word saved just below that. */
__attribute__((no_sanitize("address"))) static bool
add_frame_pointer(const struct stack_cache *cache, struct shape *shape,
                  const struct unwound_frame *frame, uintptr_t frame_end)
{
    enum {
        SAVED_REGISTERS = 8
    };
    if (frame->frame_pointer < frame->stack_pointer || frame->frame_pointer >= frame_end)
        return true;
    bool added = add_place(cache, shape, frame->frame_pointer_place, frame->frame_pointer);
    if (frame->frame_pointer + 2 * sizeof frame_end == frame_end ||
        frame->frame_pointer % sizeof frame_end != 0)
        return added;
    const uintptr_t *word = (const uintptr_t *)frame->frame_pointer;
    for (int i = 0; added && i < SAVED_REGISTERS && (uintptr_t)--word >= frame->stack_pointer; i++)
        if (*word == frame_end)
            added = add_place(cache, shape, (uintptr_t)word, frame_end);
    return added;
}

/* False if the stack is not one that its words alone decide: a signal handler's, or one that the
 * two ways of unwinding disagree on. */
static bool trace_shape(struct stack_cache *cache, struct shape *shape, const uint64_t *addresses,
                        size_t count)
{
    size_t stepped = unwinder_step(cache->frames, MAX_STACK_DEPTH, cache->generation), first = 0;
    while (first < stepped && cache->frames[first].stack_pointer <= (uintptr_t)shape->base)
        first++;
    if (first == stepped || stepped == MAX_STACK_DEPTH || stepped - first >= count ||
        cache->frames[stepped - 1].address != addresses[count - 1])
        return false;
    for (size_t i = first; i < stepped; i++) {
        const struct unwound_frame *frame = &cache->frames[i];
        if (frame->address != addresses[count - stepped + i] ||
            !add_place(cache, shape, frame->stack_pointer - sizeof(uintptr_t), frame->address) ||
            (i + 1 < stepped && !add_frame_pointer(cache, shape, frame, frame[1].stack_pointer)))
            return false;
    }
    for (; shape->count % AT_ONCE != 0; shape->count++)
        shape->places[shape->count] = shape->places[0];
    return true;
}

static size_t shape_size(size_t count)
{
    return sizeof(struct shape) + count * sizeof(uint16_t);
}

/* NULL if the stack has none that can be kept. */
static const struct shape *learn_shape(struct stack_cache *cache, const uintptr_t *base,
                                       const uint64_t *addresses, size_t count)
{
    if (cache->shapes_size + shape_size(MAX_PLACES) > SHAPE_BYTES) {
        memset(cache->chains, 0, sizeof cache->chains);
        memset(cache->buckets, 0, sizeof cache->buckets);
        cache->shapes_size = 0;
    }
    uint32_t *first = chain(cache, base), link = *first;
    struct shape *shape = shape_at(cache, cache->shapes_size + 1);
    *shape = (struct shape){.base = base, .next = *first};
    if (!trace_shape(cache, shape, addresses, count))
        return NULL;
    for (int tried = 0; link && tried < MOST_SHAPES_TRIED; tried++) {
        const struct shape *known = shape_at(cache, link);
        if (known->base == base && known->count == shape->count &&
            memcmp(known->places, shape->places, shape->count * sizeof *shape->places) == 0)
            return known;
        link = known->next;
    }
    *first = cache->shapes_size + 1;
    cache->shapes_size += shape_size(shape->count);
    return shape;
}

void stack_cache_add(struct stack_cache *cache, const uintptr_t *base, uint32_t generation,
                     uint64_t rest, uint32_t id, const uint64_t *addresses, size_t count)
{
    /* A coroutine's stack may be unmapped, or another's, the next time. */
    if ((uintptr_t)base < cache->stack_start || (uintptr_t)base >= cache->stack_end)
        return;
    uint64_t words_hash;
    cache->generation = generation;
    if (search(cache, base, 0, &words_hash) != SHAPE_FITS) {
        int64_t began_ns = monotonic_ns();
        if (began_ns < cache->learning_paid_ns)
            return;
        const struct shape *shape = learn_shape(cache, base, addresses, count);
        cache->learning_paid_ns =
            MAX(cache->learning_paid_ns, began_ns - LEARNING_SHARE * LEARNING_BURST_NS) +
            LEARNING_SHARE * (monotonic_ns() - began_ns);
        if (!shape)
            return;
        remember(cache, words_hash = hash_words(cache, shape), SHAPE_FITS);
    }
    remember(cache, words_hash ^ (rest | 1), id);
}
