/* What a trace says about its run: gaps, notices and facts. */
#include "check.h"
#include "trace/trace.h"

static void drop(struct trace *trace, uint32_t process, int64_t at_ns)
{
    trace_add_gap(trace, &(struct gputop_gap){.from_ns = at_ns,
                                              .to_ns = at_ns + MILLISECOND,
                                              .events = 1,
                                              .reason = GPUTOP_GAP_DROPPED,
                                              .process = process});
}

TEST(gaps_of_one_process_join_when_they_nearly_touch)
{
    struct trace *trace = trace_new(SIZE_MAX);
    drop(trace, 1, SECOND);
    drop(trace, 2, SECOND);
    drop(trace, 1, SECOND + 50 * MILLISECOND);
    drop(trace, 1, 2 * SECOND);
    assert_int_equal(catalog_count(trace->catalog, GPUTOP_DEF_GAP), 3);
    assert_int_equal(catalog_gap(trace->catalog, 1)->to_ns, SECOND + 51 * MILLISECOND);
    assert_int_equal(catalog_gap(trace->catalog, 1)->events, 2);
    trace_free(trace);
}

TEST(gaps_are_bounded_but_their_count_is_exact)
{
    struct trace *trace = trace_new(SIZE_MAX);
    for (int i = 1; i <= 5000; i++)
        drop(trace, 1, i * SECOND);
    assert_in_range(catalog_count(trace->catalog, GPUTOP_DEF_GAP), 1000, 3000);
    assert_int_equal(count_gap_events(trace->catalog, GPUTOP_GAP_DROPPED), 5000);
    trace_free(trace);
}

TEST(notices_and_facts_are_kept_once)
{
    struct trace *trace = trace_new(SIZE_MAX);
    const struct catalog *catalog = trace->catalog;
    trace_add_notice(trace, "No CUPTI.");
    trace_add_notice(trace, "No CUPTI.");
    trace_set_fact(trace, "driver", "570");
    trace_set_fact(trace, "driver", "580");
    assert_int_equal(catalog_count(catalog, GPUTOP_DEF_NOTICE), 1);
    assert_int_equal(catalog_count(catalog, GPUTOP_DEF_FACT), 1);
    assert_string_equal(catalog_text(catalog, catalog_fact(catalog, 1)->value), "580");
    trace_free(trace);
}

TEST(a_gap_that_is_met_late_claims_only_its_own_time)
{
    struct trace *trace = trace_new(SIZE_MAX);
    drop(trace, 1, 9 * SECOND);
    drop(trace, 1, 2 * SECOND);
    drop(trace, 1, 9 * SECOND - MILLISECOND);
    assert_int_equal(catalog_count(trace->catalog, GPUTOP_DEF_GAP), 2);
    assert_int_equal(catalog_gap(trace->catalog, 1)->from_ns, 9 * SECOND - MILLISECOND);
    assert_int_equal(catalog_gap(trace->catalog, 2)->to_ns, 2 * SECOND + MILLISECOND);
    trace_free(trace);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        CASE(gaps_of_one_process_join_when_they_nearly_touch),
        CASE(gaps_are_bounded_but_their_count_is_exact),
        CASE(notices_and_facts_are_kept_once),
        CASE(a_gap_that_is_met_late_claims_only_its_own_time),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
