#include "check.h"

#include <stdio.h>

static uint64_t random_state;

void check_contains(const char *text, const char *part, bool wanted, const char *file, int line)
{
    if ((strstr(text, part) != NULL) == wanted)
        return;
    fprintf(stderr, "\"%s\" is %s:\n%s\n", part, wanted ? "missing from" : "in", text);
    _fail(file, line);
}

void check_owned_text(char *actual, const char *expected, const char *file, int line)
{
    _assert_string_equal(actual, expected, file, line);
    free(actual);
}

size_t count_occurrences(const char *text, const char *part)
{
    size_t count = 0;
    for (; (text = strstr(text, part)); text++)
        count++;
    return count;
}

int reset_random(void **unused)
{
    (void)unused;
    random_state = 1;
    return 0;
}

/* SplitMix64. */
uint64_t random_bits(void)
{
    uint64_t bits = random_state += 0x9e3779b97f4a7c15;
    bits = (bits ^ bits >> 30) * 0xbf58476d1ce4e5b9;
    bits = (bits ^ bits >> 27) * 0x94d049bb133111eb;
    return bits ^ bits >> 31;
}

int64_t random_between(int64_t low, int64_t high)
{
    return low + (int64_t)(random_bits() % (uint64_t)(high - low + 1));
}

uint64_t random_magnitude(int bits)
{
    int64_t kept = random_between(1, bits);
    return random_bits() >> (64 - kept);
}
