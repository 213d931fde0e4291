#include "python/frames.h"

#include <string.h>

#include "base/hash.h"
#include "base/numbers.h"
#include "base/text.h"

/* The same in every version. */
#define TEXT_STATE 32
#define OWNED_BY_GENERATOR 1
#define FIRST_OWNER_IN_C 3
#define REFERENCE_TAGS 3

#define PIECE_BYTES 256
/* So that the walk of the calling thread, which every launch makes, is plain loads. */
#define INLINE static inline __attribute__((always_inline))

/* What cannot be read is zeros, which ends any walk. */
INLINE void fetch(const struct python *python, uintptr_t address, void *out, size_t size)
{
    if (!python->read)
        memcpy(out, (const void *)address, size);
    else if (!python->read(address, out, size))
        memset(out, 0, size);
}

INLINE uint64_t field(const struct python *python, uintptr_t object, unsigned offset, size_t size)
{
    uint64_t value = 0;
    if (object)
        fetch(python, object + offset, &value, size);
    return value;
}

INLINE uintptr_t pointer(const struct python *python, uintptr_t object, unsigned offset)
{
    return field(python, object, offset, sizeof(uintptr_t));
}

INLINE uintptr_t top_frame_slot(const struct python *python, uintptr_t thread_state)
{
    const struct python_layout *layout = python->layout;
    if (layout->thread.frame)
        return thread_state + layout->thread.frame;
    uintptr_t cframe = pointer(python, thread_state, layout->thread.cframe);
    return cframe ? cframe + layout->cframe.frame : 0;
}

uintptr_t python_top_frame_slot(const struct python *python, uintptr_t thread_state)
{
    return top_frame_slot(python, thread_state);
}

/* False for a frame that Python's own traceback leaves out, which only its code can tell. */
INLINE bool read_frame(const struct python *python, uintptr_t address, unsigned owner,
                       bool look_at_code, struct python_frame *frame)
{
    const struct python_layout *layout = python->layout;
    uintptr_t code = pointer(python, address, layout->frame.code) & ~(uintptr_t)REFERENCE_TAGS;
    if (look_at_code && pointer(python, code, OBJECT_TYPE) != python->code_type)
        return false;
    int64_t offset;
    if (layout->code.bytecode) {
        offset = (int64_t)(pointer(python, address, layout->frame.position) - code -
                           layout->code.bytecode);
        if (look_at_code && owner != OWNED_BY_GENERATOR &&
            offset < 2 * (int64_t)field(python, code, layout->code.first_traceable, 4))
            return false;
    } else {
        offset = (int32_t)field(python, address, layout->frame.position, 4);
        offset *= layout->minor == 9 ? 1 : 2;
    }
    /* A frame starts just before its bytecode. */
    if (!look_at_code && (offset < -2 || offset > INT32_MAX))
        offset = INT32_MAX;
    *frame =
        (struct python_frame){.address = address, .code = code, .offset = (uint32_t)MAX(offset, 0)};
    return true;
}

INLINE size_t walk(const struct python *python, uintptr_t thread_state, bool look_at_code,
                   struct python_frame *frames, size_t capacity)
{
    const struct python_layout *layout = python->layout;
    uintptr_t address = pointer(python, top_frame_slot(python, thread_state), 0);
    uintptr_t cframe =
        layout->thread.cframe ? pointer(python, thread_state, layout->thread.cframe) : 0;
    size_t count = 0;
    /* Bounded, since another thread's frames may change into a cycle as we read. */
    for (size_t steps = 0; address && count < capacity && steps < 4 * capacity; steps++) {
        unsigned owner = layout->frame.owner ? field(python, address, layout->frame.owner, 1) : 0;
        uintptr_t loop = 0;
        if (layout->minor >= 12 && owner >= FIRST_OWNER_IN_C)
            loop = address;
        else
            count += read_frame(python, address, owner, look_at_code, &frames[count]);
        if (layout->minor <= 10 ||
            (layout->frame.is_entry && field(python, address, layout->frame.is_entry, 1))) {
            loop = MAX(cframe, 1);
            cframe = pointer(python, cframe, layout->cframe.previous);
        }
        if (count > 0 && frames[count - 1].loop == 0)
            frames[count - 1].loop = loop;
        address = pointer(python, address, layout->frame.previous);
    }
    return count;
}

size_t python_walk(const struct python *python, uintptr_t thread_state, struct python_frame *frames,
                   size_t capacity)
{
    if (python->read)
        return walk(python, thread_state, true, frames, capacity);
    /* Copies, which writing a frame cannot change, so they are not read again for each. */
    const struct python_layout layout = *python->layout;
    const struct python direct = {.layout = &layout, .code_type = python->code_type};
    return walk(&direct, thread_state, true, frames, capacity);
}

size_t python_walk_unchecked(const struct python *python, uintptr_t thread_state,
                             struct python_frame *frames, size_t capacity)
{
    return walk(python, thread_state, false, frames, capacity);
}

struct contents {
    uintptr_t address;
    size_t size;
    size_t width; /* of a character */
};

static struct contents text_contents(const struct python *python, uintptr_t code, unsigned offset)
{
    uintptr_t text = pointer(python, code, offset);
    unsigned state = field(python, text, TEXT_STATE, 1), width = state >> 2 & 7;
    bool is_compact = state >> 5 & 1, is_ascii = state >> 6 & 1;
    if (!is_compact || (width != 1 && width != 2 && width != 4))
        return (struct contents){.width = 1};
    return (struct contents){
        text + (is_ascii ? python->layout->text.ascii : python->layout->text.wider),
        pointer(python, text, OBJECT_LENGTH) * width, width};
}

static struct contents line_table(const struct python *python, uintptr_t code)
{
    uintptr_t table = pointer(python, code, python->layout->code.lines);
    return (struct contents){table + BYTES_DATA, pointer(python, table, OBJECT_LENGTH), 1};
}

static uint64_t hash_contents(const struct python *python, struct contents contents, uint64_t hash)
{
    uint8_t copy[PIECE_BYTES];
    for (size_t done = 0; done < MIN(contents.size, MIB); done += sizeof copy) {
        size_t size = MIN(contents.size - done, sizeof copy);
        const void *piece = (const void *)(contents.address + done);
        if (python->read)
            fetch(python, (uintptr_t)piece, copy, size);
        hash = hash_number(hash) + hash_bytes(python->read ? copy : piece, size);
    }
    return hash;
}

uint32_t python_code_first_line(const struct python *python, uintptr_t code)
{
    return (uint32_t)field(python, code, python->layout->code.first_line, 4);
}

uint64_t python_code_identity(const struct python *python, uintptr_t code)
{
    const struct python_layout *layout = python->layout;
    uint64_t version = layout->code.version ? field(python, code, layout->code.version, 4) : 0;
    if (version != 0)
        return hash_number(code) + version;
    uint64_t hash = python_code_first_line(python, code);
    hash = hash_contents(python, text_contents(python, code, layout->code.name), hash);
    hash = hash_contents(python, text_contents(python, code, layout->code.file), hash);
    return hash_contents(python, line_table(python, code), hash);
}

static size_t copy_text(const struct python *python, struct contents text, char *out,
                        size_t capacity)
{
    uint8_t piece[PIECE_BYTES];
    size_t used = 0;
    for (size_t done = 0; done < text.size && used + UTF8_MAX_BYTES <= capacity;
         done += text.width) {
        if (done % sizeof piece == 0)
            fetch(python, text.address + done, piece, MIN(text.size - done, sizeof piece));
        uint32_t character = 0;
        memcpy(&character, piece + done % sizeof piece, text.width);
        /* Python keeps a file name's undecodable bytes as these surrogates. */
        if (character >= 0xdc80 && character <= 0xdcff)
            out[used++] = (char)(character & 0xff);
        else
            used += utf8_encode(character ? character : REPLACEMENT_CHARACTER, out + used);
    }
    return used;
}

size_t python_code_name(const struct python *python, uintptr_t code, char *out, size_t capacity)
{
    return copy_text(python, text_contents(python, code, python->layout->code.name), out, capacity);
}

size_t python_code_file(const struct python *python, uintptr_t code, char *out, size_t capacity)
{
    return copy_text(python, text_contents(python, code, python->layout->code.file), out, capacity);
}

size_t python_code_lines_size(const struct python *python, uintptr_t code)
{
    return line_table(python, code).size;
}

size_t python_code_lines(const struct python *python, uintptr_t code, void *out, size_t capacity)
{
    struct contents table = line_table(python, code);
    size_t size = MIN(table.size, capacity);
    if (size > 0)
        fetch(python, table.address, out, size);
    return size;
}
