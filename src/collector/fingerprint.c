#include "collector/fingerprint.h"

#include <dlfcn.h>
#include <string.h>

#include "base/hash.h"
#include "base/numbers.h"

#define OBJECT_TYPE 8
#define CACHED_HASH 24 /* in a string and in bytes alike */
#define FIRST_OWNER_IN_C 3
#define REFERENCE_TAGS 3

static struct python python;
static uintptr_t text_type, bytes_type;
static intptr_t (*hash_object)(uintptr_t object);

void fingerprint_init(const struct python *found)
{
    python = *found;
    text_type = (uintptr_t)dlsym(RTLD_DEFAULT, "PyUnicode_Type");
    bytes_type = (uintptr_t)dlsym(RTLD_DEFAULT, "PyBytes_Type");
    hash_object = dlsym(RTLD_DEFAULT, "PyObject_Hash");
}

static inline uint64_t load(uintptr_t object, unsigned offset, size_t size)
{
    uint64_t value = 0;
    memcpy(&value, (const void *)(object + offset), size);
    return value;
}

/* Hashing a plain string or bytes allocates nothing and counts no reference. It only stores a
 * value that any thread would store alike, and that a new object at this address will lack. */
static inline bool get_hash(uintptr_t code, unsigned offset, uintptr_t type, uint64_t *word)
{
    uintptr_t object = load(code, offset, 8);
    if (load(object, OBJECT_TYPE, 8) != type || !hash_object)
        return false;
    if ((*word = load(object, CACHED_HASH, 8)) == UINT64_MAX)
        *word = (uint64_t)hash_object(object);
    return true;
}

/* A code object may be made where another was freed, so its address is not enough. From 3.12 it
 * has a version of its own. */
static inline bool identify(const struct python_layout *layout, uintptr_t code, uint64_t *identity)
{
    if (layout->code.version && (*identity = load(code, layout->code.version, 4)) != 0)
        return true;
    uint64_t name, file, lines;
    if (load(code, OBJECT_TYPE, 8) != python.code_type ||
        !get_hash(code, layout->code.name, text_type, &name) ||
        !get_hash(code, layout->code.file, text_type, &file) ||
        !get_hash(code, layout->code.lines, bytes_type, &lines))
        return false;
    *identity = hash_two_more(lines, name + load(code, layout->code.first_line, 4), file);
    return true;
}

/* A walk learns where each frame is from the one before, and so waits for one cache miss after
 * another. Most are where they were at the last launch, and those can all be fetched at once. */
static void prefetch_trail(const struct frame_trail *trail)
{
    const struct python_layout layout = *python.layout;
    unsigned in_code = layout.code.version ? layout.code.version : layout.code.name;
    unsigned after_position = layout.frame.position + sizeof(uintptr_t); /* where its owner is */
    for (size_t i = 0; i < MIN(trail->count, TRAIL_FRAMES); i++) {
        __builtin_prefetch((const void *)(trail->at[i].frame + layout.frame.code));
        __builtin_prefetch((const void *)(trail->at[i].frame + after_position));
        __builtin_prefetch((const void *)(trail->at[i].code + in_code));
    }
}

static inline void leave_mark(struct frame_trail *trail, size_t depth, uintptr_t frame,
                              uintptr_t code)
{
    trail->at[depth % TRAIL_FRAMES].frame = frame;
    trail->at[depth % TRAIL_FRAMES].code = code;
}

static bool take_by_identity(uintptr_t frame, struct frame_trail *trail, uint64_t *fingerprint)
{
    const struct python_layout layout = *python.layout;
    uint64_t hash = 0;
    size_t depth = 0;
    for (; frame; frame = load(frame, layout.frame.previous, 8)) {
        uint64_t owner = layout.frame.owner ? load(frame, layout.frame.owner, 1) : 0;
        uint64_t is_entry = layout.frame.is_entry ? load(frame, layout.frame.is_entry, 1) : 0;
        uint64_t position = 0, identity = 0;
        uintptr_t code = frame;
        if (owner < FIRST_OWNER_IN_C) {
            position = layout.code.bytecode ? load(frame, layout.frame.position, 8)
                                            : load(frame, layout.frame.position, 4);
            code = load(frame, layout.frame.code, 8) & ~(uintptr_t)REFERENCE_TAGS;
            if (!identify(&layout, code, &identity))
                return false;
        }
        leave_mark(trail, depth++, frame, code);
        hash = hash_two_more(hash, position ^ owner << 56 ^ is_entry << 55, identity);
    }
    trail->count = depth;
    *fingerprint = hash;
    return true;
}

/* The usual case from 3.12, with no branch that depends on a frame: the job has run since the last
 * launch, so those are mispredicted. An entry from C has no code, and counts its callee again. */
static bool take_by_version(uintptr_t frame, struct frame_trail *trail, uint64_t *fingerprint)
{
    const struct python_layout layout = *python.layout;
    if (!layout.code.version || !frame || load(frame, layout.frame.owner, 1) >= FIRST_OWNER_IN_C)
        return false;
    uint64_t hash = 0, lacks_version = 0;
    size_t depth = 0;
    for (uintptr_t running = frame; frame; frame = load(frame, layout.frame.previous, 8)) {
        uint64_t owner = load(frame, layout.frame.owner, 1);
        running ^= (running ^ frame) & -(uintptr_t)(owner < FIRST_OWNER_IN_C);
        uintptr_t code = load(running, layout.frame.code, 8) & ~(uintptr_t)REFERENCE_TAGS;
        uint64_t version = load(code, layout.code.version, 4);
        lacks_version |= version - 1;
        leave_mark(trail, depth++, frame, code);
        hash = hash_two_more(hash, load(running, layout.frame.position, 8) ^ owner << 56, version);
    }
    trail->count = depth;
    *fingerprint = hash;
    return lacks_version <= UINT32_MAX;
}

bool fingerprint_take(uintptr_t thread_state, struct frame_trail *trail, uint64_t *fingerprint)
{
    prefetch_trail(trail);
    uintptr_t slot = python_top_frame_slot(&python, thread_state);
    uintptr_t top = slot ? load(slot, 0, 8) : 0;
    return take_by_version(top, trail, fingerprint) || take_by_identity(top, trail, fingerprint);
}
