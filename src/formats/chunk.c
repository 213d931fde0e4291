#include "formats/chunk.h"

#include <string.h>
#include <zlib.h>
#include <zstd.h>

#include "base/clock.h"
#include "base/files.h"
#include "base/numbers.h"

#define COMPRESSION_LEVEL 1
#define MAX_SECTION_BYTES GIB

_Static_assert(sizeof(struct chunk_header) == 88, "the header's layout is part of the format");

static uint32_t checksum(const void *data, size_t size)
{
    return (uint32_t)crc32_z(0, data, size);
}

void chunk_encode(struct chunk_header *header, const struct bytes sections[SECTION_COUNT],
                  struct bytes *out)
{
    size_t start = out->count;
    bytes_append(out, header, sizeof *header);
    for (int i = 0; i < SECTION_COUNT; i++) {
        if (sections[i].count == 0)
            continue;
        size_t room = ZSTD_compressBound(sections[i].count);
        vector_reserve(out, out->count + room);
        uint8_t *stored = out->at + out->count;
        size_t size =
            ZSTD_compress(stored, room, sections[i].at, sections[i].count, COMPRESSION_LEVEL);
        if (ZSTD_isError(size))
            abort(); /* with this much room, only for lack of memory */
        header->sections[i].stored_size = (uint32_t)size;
        header->sections[i].size = (uint32_t)sections[i].count;
        header->sections[i].checksum = checksum(stored, size);
        out->count += size;
    }
    memcpy(header->sync, SYNC_MARKER, sizeof header->sync);
    header->version = RECORDING_VERSION;
    header->checksum = checksum(header, offsetof(struct chunk_header, checksum));
    memcpy(out->at + start, header, sizeof *header);
}

bool chunk_header_is_valid(const struct chunk_header *header)
{
    return memcmp(header->sync, SYNC_MARKER, sizeof header->sync) == 0 &&
           header->checksum == checksum(header, offsetof(struct chunk_header, checksum)) &&
           header->from_ns >= 0 && header->from_ns <= header->to_ns && header->to_ns < END_OF_TIME;
}

static uint64_t section_offset(const struct chunk_header *header, int section)
{
    uint64_t offset = sizeof *header;
    for (int i = 0; i < section; i++)
        offset += header->sections[i].stored_size;
    return offset;
}

uint64_t chunk_size(const struct chunk_header *header)
{
    return section_offset(header, SECTION_COUNT);
}

bool chunk_read_section(int fd, const struct chunk_place *place, enum section section,
                        struct bytes *out)
{
    size_t stored_size = place->header.sections[section].stored_size;
    size_t size = place->header.sections[section].size;
    out->count = 0;
    if (stored_size == 0 || MAX(stored_size, size) > MAX_SECTION_BYTES)
        return stored_size == 0;
    void *stored = xrealloc(NULL, stored_size);
    if (read_all_at(fd, stored, stored_size,
                    place->offset + section_offset(&place->header, (int)section)) &&
        checksum(stored, stored_size) == place->header.sections[section].checksum &&
        ZSTD_getFrameContentSize(stored, stored_size) == size) {
        vector_reserve(out, size);
        if (ZSTD_decompress(out->at, size, stored, stored_size) == size)
            out->count = size;
    }
    free(stored);
    return out->count > 0;
}
