/* files.h: whole reads and writes, and the room left on a disk. Failures leave errno set. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

#include "base/bytes.h"

bool write_all(int fd, const void *data, size_t size);
/* Appends what one read gives, and returns its result. A signal does not end it. */
ssize_t read_more(int fd, struct bytes *out, size_t most);
/* False unless all `size` bytes were there. */
bool read_all_at(int fd, void *data, size_t size, uint64_t offset);
/* Appends the last max_size bytes of a file, which may be in /proc. */
bool read_file_tail(const char *path, size_t max_size, struct bytes *out);
/* A line of a text file, counted from 1, without its indent; or NULL. The caller frees it. */
char *read_source_line(const char *path, uint32_t number);
/* Like mkdir -p, with mode 0700. */
bool make_directories(const char *path);
/* Closes every descriptor above stderr that is not listed. */
void close_other_descriptors(const int *kept, size_t count);
/* Fills any of the three that is closed until the next exec, so that nothing of ours lands there.
 */
void occupy_standard_streams(void);
/* Points stdin, stdout and stderr at /dev/null, so that nobody waits for us to close a pipe. */
void release_standard_streams(void);
/* False when writing `size` more bytes would eat into the space that the job may need. */
bool disk_has_room(int fd, uint64_t size);
/* Call as a file grows, so that it does not push the job's data out of the system's cache. */
void spare_page_cache(int fd, uint64_t written_before, uint64_t written);
/* The caller frees these. */
char *absolute_path(const char *path);
/* A path relative to the folder that holds bin/gputop. */
char *installed_path(const char *relative);
