#include "base/units.h"
#include "check.h"

TEST(counts_are_grouped)
{
    assert_string_equal(format_count(0).text, "0");
    assert_string_equal(format_count(999).text, "999");
    assert_string_equal(format_count(1000).text, "1,000");
    assert_string_equal(format_count(UINT64_MAX).text, "18,446,744,073,709,551,615");
    assert_string_equal(format_rounded(1234567).text, "1.23 M");
}

TEST(rounding_up_moves_to_the_next_unit)
{
    static const struct {
        int64_t ns;
        const char *text;
    } cases[] = {{0, "0 ns"},
                 {999, "999 ns"},
                 {1000, "1.00 us"},
                 {9996, "10.0 us"},
                 {99960, "100 us"},
                 {999499, "999 us"},
                 {999500, "1.00 ms"},
                 {99 * SECOND, "99.0 s"},
                 {185 * SECOND, "3m05s"},
                 {3600 * SECOND, "1h00m"}};
    for (size_t i = 0; i < COUNT_OF(cases); i++)
        assert_string_equal(format_duration(cases[i].ns).text, cases[i].text);
    assert_string_equal(format_bytes(999).text, "999 B");
    assert_string_equal(format_bytes(3 * GIB / 2).text, "1.50 GiB");
}

TEST(odd_figures_still_read_well)
{
    assert_string_equal(format_elapsed(-SECOND).text, "00:00:00");
    assert_string_equal(format_elapsed((168 * 3600 + 67) * SECOND).text, "168:01:07");
    assert_string_equal(format_percent(1, 0).text, "0.0");
    assert_string_equal(format_percent(1, 3).text, "33.3");
}

TEST(what_is_shown_can_be_typed_back)
{
    for (int round = 0; round < 10000; round++) {
        int64_t ns = (int64_t)random_magnitude(36), parsed_ns = -1;
        assert_true(parse_duration(format_duration(ns).text, &parsed_ns));
        assert_in_range(parsed_ns, ns - ns / 150, ns + ns / 150);
        uint64_t size = random_magnitude(48), parsed = UINT64_MAX;
        assert_true(parse_size(format_bytes(size).text, &parsed));
        assert_in_range(parsed, size - size / 150, size + size / 150);
    }
}

TEST(typed_quantities_are_exact)
{
    int64_t ns = 0;
    uint64_t size = 0;
    double share = 0;
    assert_true(parse_duration("0.3", &ns) && ns == 300 * MILLISECOND);
    assert_true(parse_duration("2m", &ns) && ns == 120 * SECOND);
    assert_true(parse_duration("1.5µs", &ns) && ns == 1500);
    assert_true(parse_size("1.5g", &size) && size == 3 * GIB / 2);
    assert_true(parse_percent("25%", &share) && share == 0.25);
}

TEST(nonsense_is_refused)
{
    static const char *const texts[] = {"",      ".",   "s",    "-1",
                                        "1.2.3", "1e3", "nan",  " 1",
                                        "1 s ",  "1,5", "101%", "99999999999999999999"};
    for (size_t i = 0; i < COUNT_OF(texts); i++) {
        assert_false(parse_duration(texts[i], &(int64_t){0}));
        assert_false(parse_size(texts[i], &(uint64_t){0}));
        assert_false(parse_percent(texts[i], &(double){0}));
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        CASE(counts_are_grouped),          CASE(rounding_up_moves_to_the_next_unit),
        CASE(odd_figures_still_read_well), CASE(what_is_shown_can_be_typed_back),
        CASE(typed_quantities_are_exact),  CASE(nonsense_is_refused),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
