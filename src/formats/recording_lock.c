#include "formats/recording_lock.h"

#include <fcntl.h>
#include <stdint.h>
#include <sys/stat.h>
#include <unistd.h>

/* On a byte past any real end, since locks on SMB keep readers out. Returns the resulting type. */
static short apply(int fd, int command, short type)
{
    struct flock lock = {
        .l_type = type, .l_whence = SEEK_SET, .l_start = INT64_MAX / 2, .l_len = 1};
    return fcntl(fd, command, &lock) == 0 ? lock.l_type : F_UNLCK;
}

void recording_lock(int fd)
{
    apply(fd, F_OFD_SETLK, F_WRLCK);
}

void recording_unlock(int fd)
{
    apply(fd, F_OFD_SETLK, F_UNLCK);
}

bool recording_lock_check(const char *path, struct error *err)
{
    struct stat info;
    int fd = lstat(path, &info) == 0 && S_ISREG(info.st_mode)
                 ? open(path, O_RDONLY | O_NONBLOCK | O_CLOEXEC)
                 : -1;
    if (fd < 0)
        return true;
    bool is_free = apply(fd, F_OFD_GETLK, F_RDLCK) == F_UNLCK;
    close(fd);
    return is_free ||
           error_set(err, "a running job is still recording into %s; write to another file", path);
}
