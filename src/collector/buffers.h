/* buffers.h: the buffers that CUPTI fills with activity records. */
#pragma once

#include <stdint.h>

#include "collector/libraries.h"

struct activity_buffer {
    uintptr_t seal; /* tells it from another profiler's */
    struct activity_buffer *next;
    struct pool *pool; /* NULL if it was mapped on its own */
    size_t size, valid_size;
    unsigned era;
    _Alignas(64) uint8_t records[];
};

bool buffers_init(void);
CUptiResult buffers_register(void);
/* Takes a buffer that CUPTI has handed back, unless it is not ours. For any thread. */
bool buffers_accept(const uint8_t *records, size_t valid_size);

/* For the sender alone. */
/* What CUPTI has handed back since the last call, oldest first. */
struct activity_buffer *buffers_take_completed(void);
void buffer_release(struct activity_buffer *buffer);
void buffers_trim(void);
/* The second says whether all that CUPTI held at the first has been taken back. */
void buffers_mark(void);
bool buffers_marked_are_back(void);
/* Records written while there was no memory to keep them, since the last call. */
uint64_t buffers_take_lost(void);
void buffers_observe_work(int64_t duration_ns);
/* Sizes the coming buffers by what has been observed. */
void buffers_adapt(int64_t now_ns);
