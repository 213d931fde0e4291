#include "ipc/packer.h"

#include <zstd.h>

#include "base/memory.h"
#include "base/numbers.h"

#define LEVEL 1
/* 256 KiB holds several frames, and a viewer keeps it twice for every host. */
#define WINDOW_BITS 18
#define PIECE_BYTES (256 * KIB)

struct packer {
    ZSTD_CCtx *packing;
    ZSTD_DCtx *unpacking;
    bool may_hold_more;
};

struct packer *packer_new(void)
{
    struct packer *packer = xcalloc(1, sizeof *packer);
    packer->packing = xcheck(ZSTD_createCCtx());
    packer->unpacking = xcheck(ZSTD_createDCtx());
    ZSTD_CCtx_setParameter(packer->packing, ZSTD_c_compressionLevel, LEVEL);
    ZSTD_CCtx_setParameter(packer->packing, ZSTD_c_windowLog, WINDOW_BITS);
    ZSTD_DCtx_setParameter(packer->unpacking, ZSTD_d_windowLogMax, WINDOW_BITS);
    return packer;
}

void packer_free(struct packer *packer)
{
    if (packer) {
        ZSTD_freeCCtx(packer->packing);
        ZSTD_freeDCtx(packer->unpacking);
    }
    free(packer);
}

void packer_pack(struct packer *packer, struct bytes *plain, struct bytes *packed)
{
    ZSTD_inBuffer in = {plain->at, plain->count, 0};
    for (size_t left = plain->count; left > 0;) {
        vector_reserve(packed, packed->count + ZSTD_compressBound(left));
        ZSTD_outBuffer out = {packed->at, packed->capacity, packed->count};
        left = ZSTD_compressStream2(packer->packing, &out, &in, ZSTD_e_flush);
        xcheck(ZSTD_isError(left) ? NULL : packer); /* it fails only for want of memory */
        packed->count = out.pos;
    }
    plain->count = 0;
}

bool packer_unpack(struct packer *packer, struct bytes *packed, struct bytes *plain)
{
    /* zstd takes it for an error to be called again and again in vain. */
    if (packed->count == 0 && !packer->may_hold_more)
        return true;
    vector_reserve(plain, plain->count + PIECE_BYTES);
    ZSTD_inBuffer in = {packed->at, packed->count, 0};
    ZSTD_outBuffer out = {bytes_end(plain), PIECE_BYTES, 0};
    size_t result = ZSTD_decompressStream(packer->unpacking, &out, &in);
    plain->count += out.pos;
    packer->may_hold_more = out.pos == out.size;
    bytes_drop_front(packed, in.pos);
    return !ZSTD_isError(result);
}
