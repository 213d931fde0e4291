#include "collector/pool.h"

#include <sys/mman.h>

void *reserve_memory(size_t size)
{
    void *memory = mmap(NULL, size, PROT_READ | PROT_WRITE,
                        MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    if (memory == MAP_FAILED)
        return NULL;
    madvise(memory, size, MADV_NOHUGEPAGE);
    madvise(memory, size, MADV_DONTDUMP);
    return memory;
}

bool pool_init(struct pool *pool, size_t block_size, size_t block_count)
{
    pool->memory = reserve_memory(block_size * block_count);
    pool->block_size = block_size;
    pool->block_count = pool->memory ? block_count : 0;
    return pool->memory != NULL;
}

void *pool_take(struct pool *pool)
{
    for (size_t word = 0; word < pool->block_count / 64; word++) {
        uint64_t taken = atomic_load_explicit(&pool->taken[word], memory_order_relaxed);
        while (taken != UINT64_MAX) {
            unsigned bit = (unsigned)__builtin_ctzll(~taken);
            if (atomic_compare_exchange_weak(&pool->taken[word], &taken, taken | 1ULL << bit))
                return pool->memory + (word * 64 + bit) * pool->block_size;
        }
    }
    return NULL;
}

void pool_return(struct pool *pool, void *block)
{
    size_t index = (size_t)((uint8_t *)block - pool->memory) / pool->block_size;
    atomic_fetch_and(&pool->taken[index / 64], ~(1ULL << index % 64));
}
