#include "base/memory.h"

#include <stdarg.h>
#include <stdint.h>
#include <stdio.h>
#include <string.h>

void *xcheck(void *memory)
{
    if (!memory) {
        fputs("gputop: out of memory\n", stderr);
        abort();
    }
    return memory;
}

void *xcalloc(size_t count, size_t size)
{
    return xcheck(calloc(count ? count : 1, size ? size : 1));
}

void *xrealloc(void *memory, size_t size)
{
    return xcheck(realloc(memory, size ? size : 1));
}

char *xstrdup(const char *text)
{
    return xcheck(strdup(text));
}

char *xasprintf(const char *format, ...)
{
    char *text = NULL;
    va_list args;
    va_start(args, format);
    int length = vasprintf(&text, format, args);
    va_end(args);
    return xcheck(length < 0 ? NULL : text);
}

void *vector_grow(void *items, size_t *capacity, size_t wanted, size_t item_size)
{
    size_t grown = *capacity + *capacity / 2 + 8;
    *capacity = grown > wanted ? grown : wanted;
    return xcheck(reallocarray(items, *capacity, item_size));
}

void vector_extend(void *items, size_t *count, size_t wanted, size_t item_size)
{
    memset((uint8_t *)items + *count * item_size, 0, (wanted - *count) * item_size);
    *count = wanted;
}
