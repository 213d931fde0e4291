#include "python/lines.h"

/* Pairs of steps: the address's, then the line's. */
static uint32_t line_in_3_9(struct cursor table, uint32_t line, uint32_t offset)
{
    for (size_t i = 0, address = 0; i + 1 < table.left && (address += table.at[i]) <= offset;
         i += 2)
        line += (uint32_t)(int8_t)table.at[i + 1];
    return line;
}

/* Pairs of a range's length and its line's step. */
static uint32_t line_in_3_10(struct cursor table, uint32_t line, uint32_t offset)
{
    for (size_t i = 0, end = 0; i + 1 < table.left; i += 2) {
        bool has_line = table.at[i + 1] != 0x80;
        line += has_line ? (uint32_t)(int8_t)table.at[i + 1] : 0;
        if ((end += table.at[i]) > offset)
            return has_line ? line : 0;
    }
    return 0;
}

/* Six bits a byte, lowest first, with the sign in the lowest of all. */
static uint32_t signed_step(const uint8_t *at, const uint8_t *end)
{
    uint32_t value = 0;
    for (unsigned shift = 0; at < end && shift < 32; shift += 6) {
        value |= (uint32_t)(*at & 0x3f) << shift;
        if (!(*at++ & 0x40))
            break;
    }
    return value & 1 ? -(value >> 1) : value >> 1;
}

/* Only an entry's first byte has its top bit set. It holds a kind and a number of instructions. */
static uint32_t line_since_3_11(struct cursor table, uint32_t line, uint32_t offset)
{
    enum {
        STEP_OF_0 = 10,
        STEP_FOLLOWS = 13,
        NO_LINE = 15
    };
    for (size_t i = 0, end = 0; i < table.left; i++) {
        unsigned first = table.at[i], kind = first >> 3 & 15;
        if (!(first & 0x80))
            continue;
        if (kind >= STEP_OF_0 && kind < STEP_FOLLOWS)
            line += kind - STEP_OF_0;
        else if (kind >= STEP_FOLLOWS && kind < NO_LINE)
            line += signed_step(table.at + i + 1, table.at + table.left);
        if ((end += 2 * ((first & 7) + 1)) > offset)
            return kind == NO_LINE ? 0 : line;
    }
    return 0;
}

uint32_t python_line(unsigned minor, struct cursor table, uint32_t first_line, uint32_t offset)
{
    return (minor <= 9    ? line_in_3_9
            : minor == 10 ? line_in_3_10
                          : line_since_3_11)(table, first_line, offset);
}
