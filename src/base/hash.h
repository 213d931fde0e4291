/* hash.h: hashes for tables in memory. They are never stored, so they may change. */
#pragma once

#include <stddef.h>
#include <stdint.h>

uint64_t hash_bytes(const void *data, size_t size);

/* The upper bits are the well-mixed ones. */
static inline uint64_t hash_number(uint64_t value)
{
    return (value ^ (value >> 29)) * 0x9e3779b97f4a7c15ULL;
}
