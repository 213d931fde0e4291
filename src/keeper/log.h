/* log.h: what the job writes to its terminal, kept in two files of bounded size. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct log {
    int folder;
    int fd; /* -1 at first */
    uint64_t size;
};

/* False with errno set if the text was not kept. A later call tries again. */
bool log_write(struct log *log, const void *text, size_t size);
