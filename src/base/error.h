/* error.h: a failure, in words fit for the user. */
#pragma once

#include <stdbool.h>

struct error {
    char text[768];
};

/* Returns false, so that a failing function can end with `return error_set(...)`. */
bool error_set(struct error *err, const char *format, ...) __attribute__((format(printf, 2, 3)));
/* The same, followed by ": " and errno's description. */
bool error_set_errno(struct error *err, const char *format, ...)
    __attribute__((format(printf, 2, 3)));
