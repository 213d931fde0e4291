#include "base/table.h"

void table_put(struct bytes *out, size_t rows, struct bytes *columns, size_t column_count)
{
    bytes_put_varint(out, rows);
    bytes_put_varint(out, column_count);
    for (size_t i = 0; i < column_count; i++) {
        bytes_put_blob(out, columns[i].at, columns[i].count);
        vector_free(&columns[i]);
    }
}

uint64_t table_open(struct cursor *in, struct cursor *columns, size_t column_count)
{
    uint64_t rows = cursor_varint(in), stored = cursor_varint(in);
    for (size_t i = 0; i < column_count; i++)
        columns[i] = i < stored ? cursor_blob(in) : (struct cursor){0};
    for (uint64_t i = column_count; i < stored && !in->failed; i++)
        cursor_blob(in);
    return in->failed ? 0 : rows;
}

bool table_failed(const struct cursor *columns, size_t column_count)
{
    bool failed = false;
    for (size_t i = 0; i < column_count; i++)
        failed |= columns[i].failed;
    return failed;
}
