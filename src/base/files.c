#include "base/files.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <unistd.h>

#include "base/numbers.h"

#define MAX_SOURCE_BYTES (16 * MIB)

bool write_all(int fd, const void *data, size_t size)
{
    for (size_t done = 0; done < size;) {
        ssize_t written = write(fd, (const char *)data + done, size - done);
        if (written < 0 && errno != EINTR)
            return false;
        done += (size_t)MAX(written, 0);
    }
    return true;
}

ssize_t read_more(int fd, struct bytes *out, size_t most)
{
    vector_reserve(out, out->count + most);
    ssize_t got;
    while ((got = read(fd, bytes_end(out), most)) < 0 && errno == EINTR)
        continue;
    out->count += (size_t)MAX(got, 0);
    return got;
}

bool read_all_at(int fd, void *data, size_t size, uint64_t offset)
{
    for (size_t done = 0; done < size;) {
        ssize_t got = pread(fd, (char *)data + done, size - done, (off_t)(offset + done));
        if (got == 0)
            errno = ENODATA;
        if (got <= 0 && errno != EINTR)
            return false;
        done += (size_t)MAX(got, 0);
    }
    return true;
}

bool read_file_tail(const char *path, size_t max_size, struct bytes *out)
{
    int fd = open(path, O_RDONLY | O_CLOEXEC);
    if (fd < 0)
        return false;
    struct stat info;
    if (fstat(fd, &info) == 0 && (uint64_t)info.st_size > max_size)
        lseek(fd, info.st_size - (off_t)max_size, SEEK_SET);
    ssize_t got = 0;
    while (max_size > 0 && (got = read_more(fd, out, MIN(16 * KIB, max_size))) > 0)
        max_size -= (size_t)got;
    close(fd);
    return got >= 0;
}

char *read_source_line(const char *path, uint32_t number)
{
    struct stat info;
    struct bytes text = {0};
    /* The path may come from someone else's recording, and name a device or a pipe. */
    if (number == 0 || stat(path, &info) != 0 || !S_ISREG(info.st_mode) || info.st_size == 0 ||
        (uint64_t)info.st_size > MAX_SOURCE_BYTES)
        return NULL;
    read_file_tail(path, MAX_SOURCE_BYTES, &text);
    const char *at = bytes_as_text(&text);
    while (--number > 0 && *(at = strchrnul(at, '\n')))
        at++;
    at += strspn(at, " \t");
    char *line = *at ? xasprintf("%.*s", (int)strcspn(at, "\r\n"), at) : NULL;
    vector_free(&text);
    return line;
}

bool make_directories(const char *path)
{
    char *partial = xasprintf("%s/", path);
    bool made = true;
    for (char *slash = strchr(partial + 1, '/'); slash; slash = strchr(slash + 1, '/')) {
        *slash = 0;
        made = mkdir(partial, 0700) == 0 || errno == EEXIST;
        *slash = '/';
    }
    free(partial);
    return made;
}

void close_other_descriptors(const int *kept, size_t count)
{
    DIR *listing = opendir("/proc/self/fd");
    if (!listing)
        return;
    for (struct dirent *entry; (entry = readdir(listing));) {
        int fd = (int)strtol(entry->d_name, NULL, 10);
        bool keep = fd <= STDERR_FILENO || fd == dirfd(listing);
        for (size_t i = 0; i < count; i++)
            keep |= fd == kept[i];
        if (!keep)
            close(fd);
    }
    closedir(listing);
}

void occupy_standard_streams(void)
{
    int fd;
    do
        fd = open("/dev/null", O_RDWR | O_CLOEXEC);
    while (fd >= 0 && fd <= STDERR_FILENO);
    if (fd >= 0)
        close(fd);
}

void release_standard_streams(void)
{
    int null = open("/dev/null", O_RDWR);
    for (int fd = STDIN_FILENO; null >= 0 && fd <= STDERR_FILENO; fd++)
        dup2(null, fd);
    if (null > STDERR_FILENO)
        close(null);
}

bool disk_has_room(int fd, uint64_t size)
{
    struct statvfs disk;
    if (fstatvfs(fd, &disk) != 0 || disk.f_blocks == 0)
        return true; /* it does not say, so the write will */
    uint64_t reserve = MIN((uint64_t)disk.f_blocks * disk.f_frsize / 20, 4 * GIB);
    return (uint64_t)disk.f_bavail * disk.f_frsize >= reserve + size;
}

void spare_page_cache(int fd, uint64_t written_before, uint64_t written)
{
    const uint64_t step = 16 * MIB, reach = 8 * step, end = written / step * step;
    /* This drops what is on disk, and starts writing the rest, which a later call then drops. */
    if (end > written_before)
        posix_fadvise(fd, (off_t)(end - MIN(end, reach)), (off_t)MIN(end, reach),
                      POSIX_FADV_DONTNEED);
}

char *absolute_path(const char *path)
{
    char directory[PATH_MAX];
    if (path[0] == '/' || !getcwd(directory, sizeof directory))
        return xstrdup(path);
    return xasprintf("%s/%s", strcmp(directory, "/") == 0 ? "" : directory, path);
}

char *installed_path(const char *relative)
{
    char root[PATH_MAX] = {0};
    if (readlink("/proc/self/exe", root, sizeof root - 1) < 0)
        return xstrdup(relative);
    for (int level = 0; level < 2; level++) {
        char *slash = strrchr(root, '/');
        if (slash)
            *slash = 0;
    }
    return xasprintf("%s/%s", root, relative);
}
