#include "check.h"
#include "hub/pace.h"
#include "hub/schedule.h"
#include "sample.h"
#include "trace/trace.h"

#define START_NS (100 * SECOND)
#define TICK_NS (50 * MILLISECOND)

static enum tracing_mode mode_at(struct schedule *schedule, int64_t elapsed_ns, bool is_in_range)
{
    schedule_advance(schedule, START_NS + elapsed_ns, is_in_range, 0);
    return schedule_mode(schedule);
}

TEST(the_duration_follows_the_delay)
{
    struct schedule schedule = schedule_new(
        &(struct tracing_plan){.delay_ns = 5 * SECOND, .duration_ns = SECOND}, START_NS);
    assert_int_equal(mode_at(&schedule, 5 * SECOND - 1, false), TRACING_DELAYED);
    assert_int_equal(schedule_order(&schedule), 0);
    assert_int_equal(mode_at(&schedule, 5 * SECOND, false), TRACING_ON);
    assert_int_equal(schedule_order(&schedule), ORDER_TRACE);
    assert_int_equal(mode_at(&schedule, 6 * SECOND, false), TRACING_OVER);
}

TEST(with_a_range_the_duration_begins_when_it_is_entered)
{
    struct schedule schedule =
        schedule_new(&(struct tracing_plan){.capture_range = "a", .duration_ns = SECOND}, START_NS);
    assert_int_equal(mode_at(&schedule, 60 * SECOND, false), TRACING_IN_RANGE);
    assert_int_equal(mode_at(&schedule, 70 * SECOND, true), TRACING_IN_RANGE);
    assert_int_equal(schedule_order(&schedule), ORDER_TRACE | ORDER_IN_RANGE);
    assert_int_equal(mode_at(&schedule, 71 * SECOND, false), TRACING_OVER);
}

TEST(switching_back_returns_to_the_plan)
{
    struct schedule schedule = schedule_new(&(struct tracing_plan){.delay_ns = SECOND}, START_NS);
    unsigned lease = 0;
    schedule_wish(&schedule, WISH_WATCH, &lease);
    assert_int_equal(schedule_mode(&schedule), TRACING_DELAYED);
    schedule_wish(&schedule, WISH_TRACING_ON, &lease);
    assert_int_equal(schedule_mode(&schedule), TRACING_ON);
    schedule_wish(&schedule, WISH_TRACING_OFF, &lease);
    assert_int_equal(schedule_mode(&schedule), TRACING_DELAYED);
    assert_int_equal(mode_at(&schedule, SECOND, false), TRACING_ON);
    schedule_wish(&schedule, WISH_TRACING_OFF, &lease);
    schedule_wish(&schedule, WISH_SNAPSHOT, &lease);
    assert_int_equal(schedule_mode(&schedule), TRACING_ON);
    schedule_release(&schedule, lease);
    assert_int_equal(schedule_mode(&schedule), TRACING_OFF);
}

TEST(a_reader_that_was_overruled_takes_no_other_lease_with_it)
{
    struct schedule schedule =
        schedule_new(&(struct tracing_plan){.starts_dormant = true}, START_NS);
    unsigned first = 0, second = 0;
    schedule_wish(&schedule, WISH_WATCH, &first);
    schedule_wish(&schedule, WISH_TRACING_OFF, &second);
    assert_int_equal(schedule_mode(&schedule), TRACING_DORMANT);
    schedule_wish(&schedule, WISH_TRACING_ON, &second);
    schedule_wish(&schedule, WISH_TRACING_ON, &second);
    schedule_release(&schedule, first);
    assert_int_equal(schedule_mode(&schedule), TRACING_ON);
    schedule_release(&schedule, second);
    assert_int_equal(schedule_mode(&schedule), TRACING_DORMANT);
}

/* Tracing may go on for a tick after a burst is told to end. */
TEST(from_the_second_burst_on_the_average_stays_within_the_budget)
{
    for (int round = 0; round < 50; round++) {
        double share = (double)random_between(1, 50) / 1000, cost_share = 0.1 * (1 + round % 3);
        struct budget budget = budget_new(share, START_NS);
        int64_t spent_ns = 0, elapsed_ns = 0, late_ticks = 0;
        int bursts = 0;
        while (bursts < 30) {
            bool is_traced = !budget.is_resting || late_ticks-- > 0;
            int64_t cost_ns = is_traced ? (int64_t)(cost_share * TICK_NS) : 0;
            spent_ns += cost_ns;
            elapsed_ns += TICK_NS;
            if (budget_advance(&budget, START_NS + elapsed_ns, cost_ns)) {
                bursts++;
                late_ticks = random_between(0, 1);
            }
            assert_true(bursts < 2 || (double)spent_ns <= share * (double)elapsed_ns);
        }
        assert_true((double)spent_ns >= 0.8 * share * (double)elapsed_ns);
    }
}

TEST(what_was_traced_between_gaps_is_known_however_many_there_are)
{
    struct trace *trace = trace_new(MIB);
    catalog_add(trace->catalog, GPUTOP_DEF_PROCESS, &(struct gputop_process){0});
    const int64_t rests = 5000;
    for (int64_t i = 1; i <= 2 * rests; i++)
        trace_add_gap(trace,
                      &(struct gputop_gap){
                          .from_ns = (i + 1) / 2 * SECOND + (i + 1) % 2 * 475 * MILLISECOND,
                          .to_ns = (i + 1) / 2 * SECOND + ((i + 1) % 2 + 1) * 475 * MILLISECOND,
                          .reason = GPUTOP_GAP_NOT_TRACED,
                          .process = 1,
                          .estimated_kernels = 5});
    uint64_t estimate = 0;
    for (uint32_t id = 1; id <= catalog_count(trace->catalog, GPUTOP_DEF_GAP); id++)
        estimate += catalog_gap(trace->catalog, id)->estimated_kernels;
    assert_in_range(catalog_count(trace->catalog, GPUTOP_DEF_GAP), 1000, 2048);
    assert_int_equal(estimate, 10 * rests);
    assert_in_range(untraced_time(trace->catalog, 0, 0, END_OF_TIME),
                    rests * 950 * MILLISECOND - 10, rests * 950 * MILLISECOND + 10);
    assert_int_equal(
        untraced_time(trace->catalog, 0, rests * SECOND - 50 * MILLISECOND, rests * SECOND), 0);
    trace_free(trace);
}

/* Rounds of 50 kernels of 1 us, 10 ms apart. The step is the last round's `step_kernels`. */
static struct pace pace_after(int64_t warm_up_ns, int step_kernels)
{
    struct sample sample = sample_new(1);
    sample_add_span(&sample, STREAM_7, GEMM, 0, MICROSECOND);
    int64_t round_ns = warm_up_ns;
    for (int round = 0; round < 200; round++, round_ns += STEP_NS)
        for (int i = 0; i < 50; i++)
            sample_add_span(&sample, STREAM_7, SOFTMAX, round_ns + i * MICROSECOND, MICROSECOND);
    int64_t from_ns = SAMPLE_START_NS + round_ns - STEP_NS;
    struct step_span step = {.from_ns = from_ns,
                             .to_ns = from_ns +
                                      (step_kernels == 50 ? STEP_NS : step_kernels * MICROSECOND)};
    struct pace pace = pace_measure(sample.trace, 1, SAMPLE_START_NS, &step);
    sample_free(&sample);
    return pace;
}

TEST(the_pace_leaves_out_the_warm_up_and_keeps_the_pauses_between_rounds)
{
    struct pace of_rounds = pace_after(30 * SECOND, 50), of_layers = pace_after(30 * SECOND, 2);
    assert_int_equal(of_rounds.step_launches, 50);
    assert_float_equal(of_rounds.kernels_per_ns * SECOND, 5000, 0.01);
    assert_int_equal(of_layers.step_launches, 2);
    assert_float_equal(of_layers.kernels_per_ns * SECOND, 5000, 100);
    assert_float_equal(of_layers.kernel_share, 0.005, 0.0001);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        CASE(the_duration_follows_the_delay),
        CASE(with_a_range_the_duration_begins_when_it_is_entered),
        CASE(switching_back_returns_to_the_plan),
        CASE(a_reader_that_was_overruled_takes_no_other_lease_with_it),
        CASE(from_the_second_burst_on_the_average_stays_within_the_budget),
        CASE(the_pace_leaves_out_the_warm_up_and_keeps_the_pauses_between_rounds),
        CASE(what_was_traced_between_gaps_is_known_however_many_there_are),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
