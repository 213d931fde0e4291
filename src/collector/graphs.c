#include "collector/graphs.h"

#include "base/hash.h"
#include "collector/pool.h"
#include "ipc/protocol.h"

#define SLOTS (1U << 20)
/* A graph's nodes are numbered in a row. Keeping them together touches few pages. */
#define NEIGHBOURS 64
#define PLACES 4
#define STACK_BITS 20
#define STACK_MASK ((1ULL << STACK_BITS) - 1)
_Static_assert(MAX_COLLECTOR_DEFINITIONS <= STACK_MASK, "a stack's id must fit beside the tag");

/* Each holds most of a node's hash, then its stack. */
static _Atomic uint64_t *slots;

bool graphs_init(void)
{
    slots = reserve_memory(SLOTS * sizeof *slots);
    return slots != NULL;
}

static uint64_t tag(uint64_t node)
{
    return hash_number(node) & ~STACK_MASK;
}

static _Atomic uint64_t *slot(uint64_t node, unsigned place)
{
    uint64_t run = hash_number(hash_number(node / NEIGHBOURS) + place) >> 32;
    return &slots[(run * NEIGHBOURS + node % NEIGHBOURS) % SLOTS];
}

void graphs_remember(uint64_t node, uint32_t stack)
{
    for (unsigned place = 0; place < PLACES; place++) {
        uint64_t held = 0;
        if (atomic_compare_exchange_strong(slot(node, place), &held, tag(node) | stack))
            return;
        if ((held & ~STACK_MASK) == tag(node) || place + 1 == PLACES) {
            *slot(node, place) = tag(node) | stack;
            return;
        }
    }
}

uint32_t graphs_stack(uint64_t node)
{
    for (unsigned place = 0; node != 0 && place < PLACES; place++) {
        uint64_t held = *slot(node, place);
        if (held == 0 || (held & ~STACK_MASK) == tag(node))
            return (uint32_t)(held & STACK_MASK);
    }
    return 0;
}
