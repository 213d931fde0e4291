/* check.h: cmocka, the assertions that it lacks, and random numbers that repeat. */
#pragma once

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

#include <cmocka.h>

#include "base/bytes.h"
#include "base/clock.h"
#include "base/numbers.h"

#define TEST(name) static void name(void **unused __attribute__((unused)))
/* Each test starts from the same seed, so a failure repeats whatever ran before it. */
#define CASE(name) cmocka_unit_test_setup(name, reset_random)

#define assert_contains(text, part) check_contains(text, part, true, __FILE__, __LINE__)
#define assert_lacks(text, part) check_contains(text, part, false, __FILE__, __LINE__)
void check_contains(const char *text, const char *part, bool wanted, const char *file, int line);
/* Frees `actual`. */
#define assert_owned_text(actual, expected) check_owned_text(actual, expected, __FILE__, __LINE__)
void check_owned_text(char *actual, const char *expected, const char *file, int line);

size_t count_occurrences(const char *text, const char *part);

int reset_random(void **unused);
uint64_t random_bits(void);
/* Both ends included. */
int64_t random_between(int64_t low, int64_t high);
/* Below 2^bits, with each number of digits equally likely. */
uint64_t random_magnitude(int bits);
