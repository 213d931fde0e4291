#include "scratch.h"

#include <dirent.h>
#include <fcntl.h>
#include <ftw.h>
#include <stdio.h>
#include <unistd.h>

#include "base/files.h"

int enter_scratch(void **folder)
{
    const char *parent = getenv("TMPDIR");
    char *path = xasprintf("%s/gputop-unit-XXXXXX", parent && *parent == '/' ? parent : "/tmp");
    *folder = path;
    return mkdtemp(path) && chdir(path) == 0 ? reset_random(NULL) : -1;
}

static int remove_entry(const char *path, const struct stat *info, int type, struct FTW *walk)
{
    (void)info, (void)type, (void)walk;
    return remove(path);
}

int leave_scratch(void **folder)
{
    int result = chdir("/") == 0 ? nftw(*folder, remove_entry, 8, FTW_DEPTH | FTW_PHYS) : -1;
    free(*folder);
    return result;
}

struct bytes load_file(const char *path)
{
    struct bytes contents = {0};
    assert_true(read_file_tail(path, GIB, &contents));
    bytes_as_text(&contents);
    return contents;
}

void save_file(const char *path, const void *data, size_t size)
{
    /* Some file systems flush a file that was truncated and rewritten, which is slow. */
    unlink(path);
    int fd = open(path, O_WRONLY | O_CREAT | O_EXCL, 0600);
    assert_true(fd >= 0 && write_all(fd, data, size));
    close(fd);
}

size_t count_files(const char *folder)
{
    struct dirent **entries;
    int count = scandir(folder, &entries, NULL, NULL);
    assert_true(count >= 2);
    for (int i = 0; i < count; i++)
        free(entries[i]);
    free((void *)entries);
    return (size_t)count - 2;
}
