#include "formats/json.h"

#include "base/text.h"

void json_put_string(struct bytes *out, const char *text)
{
    vector_push(out, '"');
    while (*text) {
        uint32_t character = utf8_next(&text);
        if (character == '"' || character == '\\')
            vector_push(out, '\\');
        if (is_printable(character))
            utf8_append(out, character);
        else
            bytes_printf(out, "\\u%04x", character);
    }
    vector_push(out, '"');
}

static void put_digits(struct bytes *out, uint64_t value, size_t at_least)
{
    char digits[20];
    size_t count = 0;
    for (; value > 0 || count < at_least; value /= 10)
        digits[sizeof digits - ++count] = (char)('0' + value % 10);
    bytes_append(out, digits + sizeof digits - count, count);
}

void json_put_number(struct bytes *out, uint64_t value)
{
    put_digits(out, value, 1);
}

void json_put_microseconds(struct bytes *out, uint64_t ns)
{
    put_digits(out, ns / 1000, 1);
    vector_push(out, '.');
    put_digits(out, ns % 1000, 3);
}
