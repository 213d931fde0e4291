/* bytes.h: writing to a growing buffer, and reading from one that cannot be trusted. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "base/memory.h"

/* A vector: zeroed is empty, and vector_free releases it. */
struct bytes {
    uint8_t *at;
    size_t count, capacity;
};

void bytes_append(struct bytes *out, const void *data, size_t size);
void bytes_append_text(struct bytes *out, const char *text);
void bytes_printf(struct bytes *out, const char *format, ...) __attribute__((format(printf, 2, 3)));
/* The contents followed by a NUL, valid until the next change. */
const char *bytes_as_text(struct bytes *bytes);
void bytes_drop_front(struct bytes *bytes, size_t size);

static inline void bytes_put_varint(struct bytes *out, uint64_t value)
{
    vector_reserve(out, out->count + 10);
    for (; value >= 0x80; value >>= 7)
        out->at[out->count++] = (uint8_t)(value | 0x80);
    out->at[out->count++] = (uint8_t)value;
}

static inline void bytes_put_signed(struct bytes *out, int64_t value)
{
    bytes_put_varint(out, value < 0 ? ~((uint64_t)value << 1) : (uint64_t)value << 1);
}

/* A varint length, then the data. */
void bytes_put_blob(struct bytes *out, const void *data, size_t size);

/* Reading past the end sets `failed` and gives zeros, so one check after many reads is enough. */
struct cursor {
    const uint8_t *at;
    size_t left;
    bool failed;
};

static inline struct cursor cursor_over(const struct bytes *bytes)
{
    return (struct cursor){.at = bytes->at, .left = bytes->count};
}

static inline uint64_t cursor_varint(struct cursor *in)
{
    uint64_t value = 0;
    for (unsigned shift = 0; in->left > 0 && shift < 64; shift += 7) {
        uint8_t byte = *in->at++;
        in->left--;
        value |= (uint64_t)(byte & 0x7f) << shift;
        if (byte < 0x80)
            return value;
    }
    in->failed = true;
    in->left = 0;
    return 0;
}

static inline int64_t cursor_signed(struct cursor *in)
{
    uint64_t value = cursor_varint(in);
    return (int64_t)(value & 1 ? ~(value >> 1) : value >> 1);
}

/* The next `size` bytes. */
struct cursor cursor_take(struct cursor *in, uint64_t size);
struct cursor cursor_blob(struct cursor *in);
bool cursor_read(struct cursor *in, void *out, size_t size);
