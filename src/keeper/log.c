#include "keeper/log.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <unistd.h>

#include "base/files.h"
#include "base/numbers.h"
#include "ipc/keeper.h"

#define MAX_FILE_BYTES (128 * MIB)

bool log_write(struct log *log, const void *text, size_t size)
{
    if (log->size + size > MAX_FILE_BYTES) {
        renameat(log->folder, LOG_NAME, log->folder, OLDER_LOG_NAME);
        close(log->fd);
        *log = (struct log){.folder = log->folder, .fd = -1};
    }
    if (log->fd < 0)
        log->fd = openat(log->folder, LOG_NAME, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0600);
    if (log->fd < 0)
        return false;
    /* The first megabyte may say why the job failed, and takes nothing that it would miss. */
    if (log->size / MIB != (log->size + size) / MIB && !disk_has_room(log->fd, MIB)) {
        errno = ENOSPC;
        return false;
    }
    log->size += size;
    return write_all(log->fd, text, size);
}
