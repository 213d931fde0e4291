#include "collector/cubins.h"

#include <cupti_pcsampling.h>
#include <pthread.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/uio.h>
#include <unistd.h>

#include "base/arrays.h"
#include "base/clock.h"
#include "collector/answers.h"
#include "collector/pool.h"

#define MAX_MODULES 8192
#define PIECE_BYTES (2 * MIB)
#define PIECE_PATIENCE_NS (200 * MILLISECOND)

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct module {
    const void *image;
    size_t size;
    uint64_t id; /* CUPTI's checksum, or 0 until it is needed */
    uint32_t number;
} modules[MAX_MODULES];
static size_t module_count;

static struct module *find(uint32_t number)
{
    for (size_t i = module_count; i-- > 0;)
        if (modules[i].number == number)
            return &modules[i];
    return NULL;
}

void cubins_note(const CUpti_ModuleResourceData *module)
{
    if (!module || !module->pCubin || module->cubinSize == 0 || module->cubinSize > MAX_CUBIN_BYTES)
        return;
    pthread_mutex_lock(&lock);
    struct module *known = find(module->moduleId);
    if (!known && module_count < MAX_MODULES)
        *(known = &modules[module_count++]) = (struct module){0};
    if (known && known->image != module->pCubin)
        *known = (struct module){module->pCubin, module->cubinSize, 0, module->moduleId};
    pthread_mutex_unlock(&lock);
}

void cubins_forget(const CUpti_ModuleResourceData *module)
{
    pthread_mutex_lock(&lock);
    struct module *known = module ? find(module->moduleId) : NULL;
    if (known)
        *known = modules[--module_count];
    pthread_mutex_unlock(&lock);
}

void cubins_forget_all(void)
{
    pthread_mutex_lock(&lock);
    module_count = 0;
    pthread_mutex_unlock(&lock);
}

/* Each piece's header takes the place of the end of the piece before. */
static bool send_pieces(uint8_t *room, const struct module *module, bool is_sampling)
{
    for (size_t offset = 0; offset < module->size; offset += PIECE_BYTES) {
        struct wire_cubin piece = {module->id, (uint32_t)module->size, (uint32_t)offset};
        memcpy(room + offset, &piece, sizeof piece);
        if ((is_sampling && holding_is_cancelled()) ||
            !answer_offer(MESSAGE_CUBIN, room + offset,
                          sizeof piece + MIN(module->size - offset, PIECE_BYTES),
                          is_sampling ? monotonic_ns() + PIECE_PATIENCE_NS : INT64_MAX))
            return false;
    }
    return true;
}

static void identify(struct module *module, const void *copy)
{
    __typeof__(cuptiGetCubinCrc) *get_checksum = cupti_find("cuptiGetCubinCrc");
    CUpti_GetCubinCrcParams query = {CUpti_GetCubinCrcParamsSize, module->size, copy, 0};
    if (!get_checksum || get_checksum(&query) != CUPTI_SUCCESS)
        return;
    module->id = query.cubinCrc;
    pthread_mutex_lock(&lock);
    struct module *known = find(module->number);
    if (known && known->image == module->image)
        known->id = module->id;
    pthread_mutex_unlock(&lock);
}

/* CUPTI vouches for an image only during its callback. So the kernel does the reading, and the
 * checksum rejects what has changed since. */
static bool copy_image(void *to, const struct module *module)
{
    struct iovec here = {to, module->size}, there = {(void *)module->image, module->size};
    return process_vm_readv(getpid(), &here, 1, &there, 1, 0) == (ssize_t)module->size;
}

/* NULL unless it is sampled and unsent. */
static bool *owed(struct sampled_cubins *cubins, uint64_t id)
{
    size_t place = index_of(cubins->ids, cubins->count, id);
    return id && place < cubins->count && !cubins->is_sent[place] ? &cubins->is_sent[place] : NULL;
}

/* False if the sending was cut short. */
static bool send_if_owed(struct sampled_cubins *cubins, struct module module, bool is_sampling)
{
    size_t size = sizeof(struct wire_cubin) + module.size;
    uint8_t *room = !module.id || owed(cubins, module.id) ? reserve_memory(size) : NULL;
    if (!room)
        return true;
    module.id = 0;
    if (copy_image(room + sizeof(struct wire_cubin), &module))
        identify(&module, room + sizeof(struct wire_cubin));
    bool *is_sent = owed(cubins, module.id);
    if (is_sent)
        *is_sent = send_pieces(room, &module, is_sampling);
    munmap(room, size);
    return !is_sent || *is_sent;
}

bool cubins_send(struct sampled_cubins *cubins, bool is_sampling)
{
    for (size_t index = 0; memchr(cubins->is_sent, false, cubins->count) &&
                           !(is_sampling ? holding_is_cancelled() : holding_is_abandoned());
         index++) {
        pthread_mutex_lock(&lock);
        struct module module = index < module_count ? modules[index] : (struct module){0};
        pthread_mutex_unlock(&lock);
        if (!module.image)
            break;
        if (!send_if_owed(cubins, module, is_sampling))
            return false;
    }
    return true;
}
