#include "import/stream.h"

#include <errno.h>
#include <fcntl.h>
#include <iconv.h>
#include <sys/stat.h>
#include <unistd.h>
#include <zlib.h>
#include <zstd.h>

#include "base/files.h"
#include "base/progress.h"

#define BLOCK_BYTES (256 * KIB)
#define PEEK_BYTES MIB
#define GZIP_ONLY (16 + MAX_WBITS)

struct stream {
    const char *path;
    struct error *err;
    int fd;
    uint64_t size, offset; /* the size is 0 for a pipe */
    struct bytes packed, wide, ready;
    size_t packed_used, ready_used;
    z_stream *gzip;
    ZSTD_DCtx *zstd;
    iconv_t utf16;
    uint64_t lines;
    bool is_in_frame, has_ended, has_failed, is_cut;
};

static bool read_block(struct stream *stream, struct bytes *out)
{
    ssize_t got = read_more(stream->fd, out, BLOCK_BYTES);
    if (got < 0)
        stream->has_failed = !error_set_errno(stream->err, "cannot read %s", stream->path);
    stream->offset += (uint64_t)MAX(got, 0);
    progress_show("Reading", stream->size ? (double)stream->offset / (double)stream->size : -1);
    return got > 0;
}

/* These two return whether the bytes make sense. A file may hold several frames. */
static bool inflate_some(struct stream *stream, ZSTD_inBuffer *in, ZSTD_outBuffer *out)
{
    z_stream *gzip = stream->gzip;
    gzip->next_in = (uint8_t *)in->src + in->pos;
    gzip->avail_in = (unsigned)(in->size - in->pos);
    gzip->next_out = out->dst;
    gzip->avail_out = (unsigned)out->size;
    int result = inflate(gzip, Z_NO_FLUSH);
    in->pos = in->size - gzip->avail_in;
    out->pos = out->size - gzip->avail_out;
    if (result != Z_BUF_ERROR)
        stream->is_in_frame = result != Z_STREAM_END;
    return result == Z_STREAM_END ? inflateReset(gzip) == Z_OK
                                  : result == Z_OK || result == Z_BUF_ERROR;
}

static bool decompress_some(struct stream *stream, ZSTD_inBuffer *in, ZSTD_outBuffer *out)
{
    size_t before = in->pos, result = ZSTD_decompressStream(stream->zstd, out, in);
    if (in->pos > before || out->pos > 0)
        stream->is_in_frame = result != 0;
    return !ZSTD_isError(result);
}

static bool unpack_block(struct stream *stream, struct bytes *unpacked)
{
    vector_reserve(unpacked, unpacked->count + BLOCK_BYTES);
    for (;;) {
        ZSTD_inBuffer in = {stream->packed.at, stream->packed.count, stream->packed_used};
        ZSTD_outBuffer out = {bytes_end(unpacked), BLOCK_BYTES, 0};
        if (!(stream->gzip ? inflate_some : decompress_some)(stream, &in, &out)) {
            stream->has_failed = true;
            return error_set(stream->err, "%s is damaged: it cannot be unpacked", stream->path);
        }
        stream->packed_used = in.pos;
        unpacked->count += out.pos;
        if (out.pos > 0)
            return true;
        if (in.pos < in.size)
            continue;
        stream->packed.count = stream->packed_used = 0;
        if (!read_block(stream, &stream->packed)) {
            stream->is_cut = stream->is_in_frame;
            return false;
        }
    }
}

static void narrow(struct stream *stream)
{
    struct bytes *wide = &stream->wide, *ready = &stream->ready;
    vector_reserve(ready, ready->count + 2 * wide->count + 1);
    char *from = (char *)wide->at, *to = (char *)bytes_end(ready);
    size_t left = wide->count, room = 2 * wide->count;
    if (iconv(stream->utf16, &from, &left, &to, &room) == (size_t)-1 && errno == EILSEQ)
        stream->has_failed = !error_set(stream->err, "%s is not valid UTF-16", stream->path);
    bytes_end_at(ready, (uint8_t *)to);
    bytes_drop_front(wide, wide->count - left);
}

/* Adds to what is ready. */
static bool fill(struct stream *stream)
{
    if (stream->has_ended || stream->has_failed)
        return false;
    bytes_drop_front(&stream->ready, stream->ready_used);
    stream->ready_used = 0;
    struct bytes *out = stream->utf16 ? &stream->wide : &stream->ready;
    stream->has_ended = !(stream->gzip || stream->zstd ? unpack_block : read_block)(stream, out);
    if (stream->utf16)
        narrow(stream);
    return !stream->has_ended;
}

static bool begins_with(struct stream *stream, const char *magic)
{
    while (stream->ready.count < strlen(magic) && fill(stream))
        continue;
    return stream->ready.count >= strlen(magic) &&
           memcmp(stream->ready.at, magic, strlen(magic)) == 0;
}

/* What was read so far goes through the new stage. */
static void start_again(struct stream *stream, struct bytes *stage)
{
    *stage = stream->ready;
    stream->ready = (struct bytes){0};
    stream->has_ended = false;
}

static void recognise_wrapping(struct stream *stream)
{
    if (begins_with(stream, "\x1f\x8b"))
        inflateInit2(stream->gzip = xcalloc(1, sizeof *stream->gzip), GZIP_ONLY);
    else if (begins_with(stream, "\x28\xb5\x2f\xfd"))
        stream->zstd = ZSTD_createDCtx();
    if (stream->gzip || stream->zstd)
        start_again(stream, &stream->packed);
    if (begins_with(stream, "\xef\xbb\xbf")) {
        bytes_drop_front(&stream->ready, 3);
    } else if (begins_with(stream, "\xff\xfe") || begins_with(stream, "\xfe\xff")) {
        iconv_t converter = iconv_open("UTF-8", "UTF-16");
        if (converter == (iconv_t)-1)
            return;
        stream->utf16 = converter;
        start_again(stream, &stream->wide);
    }
}

struct stream *stream_open(const char *path, struct error *err)
{
    struct stat info;
    int fd = strcmp(path, "-") == 0 ? fcntl(STDIN_FILENO, F_DUPFD_CLOEXEC, 0)
                                    : open(path, O_RDONLY | O_CLOEXEC);
    if (fd < 0) {
        error_set_errno(err, "cannot read %s", path);
        return NULL;
    }
    struct stream *stream = xcalloc(1, sizeof *stream);
    *stream = (struct stream){.path = path, .err = err, .fd = fd};
    if (fstat(fd, &info) == 0 && S_ISREG(info.st_mode))
        stream->size = (uint64_t)info.st_size;
    recognise_wrapping(stream);
    return stream;
}

void stream_close(struct stream *stream)
{
    if (stream->gzip)
        inflateEnd(stream->gzip);
    if (stream->utf16)
        iconv_close(stream->utf16);
    ZSTD_freeDCtx(stream->zstd);
    close(stream->fd);
    vector_free(&stream->packed);
    vector_free(&stream->wide);
    vector_free(&stream->ready);
    free(stream->gzip);
    free(stream);
}

struct cursor stream_peek(struct stream *stream)
{
    while (stream->ready.count < PEEK_BYTES && fill(stream))
        continue;
    bytes_as_text(&stream->ready);
    return cursor_over(&stream->ready);
}

static struct cursor take(struct stream *stream, size_t size)
{
    if (size == 0)
        return (struct cursor){0};
    stream->ready_used += size;
    return (struct cursor){.at = stream->ready.at + stream->ready_used - size, .left = size};
}

struct cursor stream_read(struct stream *stream)
{
    while (stream->ready_used == stream->ready.count && fill(stream))
        continue;
    return take(stream, stream->ready.count - stream->ready_used);
}

struct cursor stream_read_line(struct stream *stream)
{
    size_t length = 0;
    stream->lines++;
    do {
        const uint8_t *start = stream->ready.at + stream->ready_used;
        /* The byte after a CR has to be known. */
        for (; length + 1 < stream->ready.count - stream->ready_used; length++)
            if (start[length] == '\n' || (start[length] == '\r' && start[length + 1] != '\n'))
                return take(stream, length + 1);
        if (length > MAX_TOKEN_BYTES)
            stream->has_failed = !error_set(stream->err, "%s, line %llu, is longer than 16 MiB",
                                            stream->path, (unsigned long long)stream->lines);
    } while (fill(stream));
    return take(stream, stream->has_failed ? 0 : stream->ready.count - stream->ready_used);
}

uint64_t stream_line_number(const struct stream *stream)
{
    return stream->lines;
}

bool stream_is_plain_file(const struct stream *stream)
{
    return stream->size > 0 && !stream->gzip && !stream->zstd && strcmp(stream->path, "-") != 0;
}

bool stream_has_failed(const struct stream *stream)
{
    return stream->has_failed;
}

bool stream_is_cut(const struct stream *stream)
{
    return stream->is_cut;
}

int stream_spool(struct stream *stream)
{
    const char *folder = getenv("TMPDIR");
    char *path = xasprintf("%s/gputop-input-XXXXXX", folder && *folder ? folder : "/tmp");
    int fd = mkostemp(path, O_CLOEXEC);
    bool written = fd >= 0 && unlink(path) == 0;
    for (struct cursor block; written && (block = stream_read(stream)).left > 0;) {
        errno = ENOSPC;
        written = disk_has_room(fd, block.left) && write_all(fd, block.at, block.left);
    }
    if (!written)
        error_set_errno(stream->err, "cannot unpack %s into %s", stream->path, path);
    free(path);
    if (written && !stream->has_failed)
        return fd;
    if (fd >= 0)
        close(fd);
    return -1;
}
