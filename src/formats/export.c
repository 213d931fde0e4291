#include "formats/export.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <unistd.h>

#include "base/text.h"
#include "formats/chrome_json.h"
#include "formats/chunk.h"
#include "formats/dispatch_csv.h"
#include "formats/flame_svg.h"
#include "formats/folded.h"
#include "formats/pftrace.h"
#include "formats/pprof.h"
#include "formats/recording_export.h"
#include "formats/recording_lock.h"

static const struct format {
    const char *extension;
    bool (*write)(struct extract *extract, int fd, const char *name, struct error *err);
    bool needs_events;
} formats[] = {
    {RECORDING_EXTENSION, recording_export, true},
    {".json", chrome_json_write, true},
    {".json.gz", chrome_json_write_gzip, true},
    {".pftrace", pftrace_write, true},
    {".csv", dispatch_csv_write, true},
    {".pb.gz", pprof_write, false},
    {".folded", folded_write, false},
    {".svg", flame_svg_write, false},
};

static const struct format *find_format(const char *path, struct error *err)
{
    struct bytes known = {0};
    const struct format *found = NULL;
    for (size_t i = 0; i < COUNT_OF(formats); i++) {
        found = ends_with(path, formats[i].extension) ? &formats[i] : found;
        bytes_printf(&known, "%s%s", i ? ", " : "", formats[i].extension);
    }
    if (!found)
        error_set(err, "cannot tell which format to write from the name %s; end it with one of %s",
                  path, bytes_as_text(&known));
    vector_free(&known);
    return found;
}

bool export_check_path(const char *path, struct error *err)
{
    return find_format(path, err) != NULL;
}

bool export_needs_events(const char *path)
{
    struct error ignored;
    const struct format *format = find_format(path, &ignored);
    return format && format->needs_events;
}

static bool move_into_place(const char *partial, const char *path, enum existing_file existing)
{
    if (existing == REPLACE_EXISTING)
        return rename(partial, path) == 0;
    /* Some file systems lack the one, and some the other. */
    return renameat2(AT_FDCWD, partial, AT_FDCWD, path, RENAME_NOREPLACE) == 0 ||
           (errno != EEXIST && link(partial, path) == 0);
}

bool export_to(const char *path, enum existing_file existing, struct extract *extract,
               struct error *err)
{
    const struct format *format = find_format(path, err);
    if (!format)
        return false;
    char *partial = xasprintf("%.*s.gputop-%d-%llx.part", (int)(path_name(path) - path), path,
                              getpid(), (unsigned long long)monotonic_ns());
    int fd = open(partial, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666);
    bool written = fd >= 0 ? format->write(extract, fd, path, err)
                           : error_set_errno(err, "cannot write %s", path);
    /* Totals come in one answer, so their writers have no page at which to notice. */
    if (written && extract->cancel && *extract->cancel)
        written = error_set(err, "interrupted; nothing was written");
    written = written && (existing == KEEP_EXISTING || recording_lock_check(path, err));
    bool closed = fd >= 0 && close(fd) == 0;
    int cause = 0;
    if (written && !(closed && move_into_place(partial, path, existing))) {
        cause = errno;
        written = error_set_errno(err, "cannot write %s", path);
    }
    unlink(partial);
    free(partial);
    errno = cause;
    return written;
}
