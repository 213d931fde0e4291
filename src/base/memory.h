/* memory.h: allocation that ends the process when it fails, and growable arrays.
 * Never for use inside the job, which must outlive any failure of ours. */
#pragma once

#include <stddef.h>
#include <stdlib.h>

#include "base/numbers.h"

/* For what a library has allocated. */
void *xcheck(void *memory) __attribute__((returns_nonnull));
void *xcalloc(size_t count, size_t size) __attribute__((returns_nonnull));
void *xrealloc(void *memory, size_t size) __attribute__((returns_nonnull));
char *xstrdup(const char *text) __attribute__((returns_nonnull));
char *xasprintf(const char *format, ...) __attribute__((format(printf, 1, 2), returns_nonnull));

/* A zeroed vector is empty. Growing one invalidates pointers into it. */
#define VECTOR(type)                                                                               \
    struct {                                                                                       \
        type *at;                                                                                  \
        size_t count, capacity;                                                                    \
    }

#define vector_reserve(v, wanted)                                                                  \
    ((wanted) > (v)->capacity || !(v)->at                                                          \
         ? (void)((v)->at = vector_grow((v)->at, &(v)->capacity, (wanted),                         \
                                        sizeof(__typeof__(*(v)->at))))                             \
         : (void)0)
#define vector_push(v, ...)                                                                        \
    (vector_reserve(v, (v)->count + 1), (v)->at[(v)->count] = (__VA_ARGS__), (void)(v)->count++)
/* Makes `index` valid, filling any new places with zeros. */
#define vector_reach(v, index)                                                                     \
    ((index) >= (v)->count ? (vector_reserve(v, (size_t)(index) + 1),                              \
                              vector_extend((v)->at, &(v)->count, (size_t)(index) + 1,             \
                                            sizeof(__typeof__(*(v)->at))))                         \
                           : (void)0)
#define vector_sort(v, compare)                                                                    \
    ((v)->count > 1 ? qsort((v)->at, (v)->count, sizeof(__typeof__(*(v)->at)), compare) : (void)0)
#define vector_free(v) (free((v)->at), (v)->at = NULL, (void)((v)->count = (v)->capacity = 0))

void *vector_grow(void *items, size_t *capacity, size_t wanted, size_t item_size)
    __attribute__((returns_nonnull));
void vector_extend(void *items, size_t *count, size_t wanted, size_t item_size);
