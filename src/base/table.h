/* table.h: rows of varints stored column by column, since like values compress better together.
 * A reader skips the columns that it does not know, so columns can be added. */
#pragma once

#include "base/bytes.h"

/* Frees the columns. */
void table_put(struct bytes *out, size_t rows, struct bytes *columns, size_t column_count);
/* Points `columns` at the first column_count of them, and returns the number of rows. */
uint64_t table_open(struct cursor *in, struct cursor *columns, size_t column_count);
bool table_failed(const struct cursor *columns, size_t column_count);
