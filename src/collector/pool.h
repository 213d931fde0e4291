/* pool.h: a bounded set of equal blocks, taken and returned by any thread without a lock. */
#pragma once

#include <stdatomic.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define POOL_MAX_BLOCKS 4096

struct pool {
    uint8_t *memory;
    size_t block_size;
    size_t block_count; /* a multiple of 64 */
    _Atomic uint64_t taken[POOL_MAX_BLOCKS / 64];
};

/* Address space that costs memory only once touched, and that core dumps leave out.
 * NULL on failure. */
void *reserve_memory(size_t size);

bool pool_init(struct pool *pool, size_t block_size, size_t block_count);
/* The lowest free block, so that the rest stay untouched. NULL when all are taken. */
void *pool_take(struct pool *pool);
void pool_return(struct pool *pool, void *block);
