#include "check.h"
#include "trace/coverage.h"

#define LENGTH_NS 200000

TEST(coverage_agrees_with_marking_each_nanosecond)
{
    bool *covered = xcalloc(LENGTH_NS + 64, sizeof *covered);
    struct coverage coverage = {0};
    int64_t total_ns = 0;
    for (int round = 1; round <= 30000; round++) {
        int64_t from_ns = random_between(0, LENGTH_NS);
        int64_t to_ns = from_ns + (int64_t)random_magnitude(5);
        coverage_add(&coverage, from_ns, to_ns);
        for (int64_t ns = from_ns; ns < to_ns; ns++) {
            total_ns += !covered[ns];
            covered[ns] = true;
        }
        if (round < 300 || round % 10000 == 0)
            assert_int_equal(coverage_total(&coverage), total_ns);
    }
    coverage_free(&coverage);
    free(covered);
}

TEST(settling_keeps_the_total_and_what_late_work_may_overlap)
{
    const int64_t count = 400000, open_from_ns = 1000000;
    struct coverage coverage = {0};
    for (int64_t i = 0; i < count; i++)
        coverage_add(&coverage, i * 10, i * 10 + 5);
    coverage_settle(&coverage, open_from_ns);
    assert_int_equal(coverage.merged.count, count - open_from_ns / 10);
    assert_int_equal(coverage_total(&coverage), count * 5);
    coverage_add(&coverage, open_from_ns, open_from_ns + 100);
    coverage_add(&coverage, 0, 5); /* forgotten, and must not count twice */
    assert_int_equal(coverage_total(&coverage), count * 5 + 50);
    coverage_free(&coverage);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        CASE(coverage_agrees_with_marking_each_nanosecond),
        CASE(settling_keeps_the_total_and_what_late_work_may_overlap),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
