#include "base/clock.h"
#include "check.h"
#include "collector/buffer_size.h"

#define TICK_NS (20 * MILLISECOND)

struct job {
    struct buffer_size size;
    int64_t now_ns, tick_ns;
    size_t records; /* as last chosen */
};

/* So many pieces of work, one in each period. Returns the size of buffer that they leave. */
static size_t run(struct job *job, int count, int64_t duration_ns, int64_t period_ns)
{
    for (int i = 0; i < count; i++) {
        buffer_size_observe(&job->size, duration_ns);
        if ((job->now_ns += period_ns) >= job->tick_ns) {
            job->records = buffer_size_choose(&job->size, job->now_ns);
            job->tick_ns = job->now_ns + TICK_NS;
        }
    }
    return job->records;
}

/* GPT-2 on an H100: 40,000 launches a second, of kernels that leave it mostly idle. */
static size_t decode(struct job *job, int tokens)
{
    return run(job, 250 * tokens, 3 * MICROSECOND, 25 * MICROSECOND);
}

TEST(a_busy_gpu_gets_buffers_of_25_ms)
{
    assert_int_equal(run(&(struct job){0}, 20000, 50 * MICROSECOND, 50 * MICROSECOND), 500);
    assert_int_equal(run(&(struct job){0}, 1000, MILLISECOND, MILLISECOND), 25);
    assert_int_equal(run(&(struct job){0}, 100, 10 * MILLISECOND, 10 * MILLISECOND), 2);
    assert_int_equal(run(&(struct job){0}, 3, 2 * SECOND, 2 * SECOND), 2);
}

TEST(the_first_few_kernels_already_count)
{
    assert_int_equal(run(&(struct job){0}, 1, MILLISECOND, SECOND), 25);
    assert_int_equal(run(&(struct job){0}, 1, 0, SECOND), 124);
    assert_int_equal(buffer_size_choose(&(struct buffer_size){0}, SECOND), 0);
}

TEST(decoding_soon_stops_paying_for_the_loading_of_its_model)
{
    struct job job = {0};
    run(&job, 1, 15 * MILLISECOND, 15 * MILLISECOND);
    assert_in_range(run(&job, 147, 400 * MICROSECOND, MILLISECOND), 2, 63);
    assert_in_range(decode(&job, 28), 130, 160); /* never over 250 buffers a second */
    assert_in_range(decode(&job, 80), 1500, 1600);
}

TEST(a_long_prompt_is_remembered_through_its_answer_but_not_for_ever)
{
    struct job job = {0};
    for (int request = 0; request < 20; request++) {
        run(&job, 400, 1500 * MICROSECOND, 1500 * MICROSECOND);
        assert_in_range(decode(&job, 500), 150, 160);
    }
    assert_in_range(decode(&job, 1200), 1500, 1600);
}

TEST(a_long_kernel_now_and_then_does_not_shrink_the_buffers)
{
    struct job job = {0};
    decode(&job, 100);
    for (int request = 0; request < 20; request++) {
        run(&job, 1, 5 * MILLISECOND, 5 * MILLISECOND);
        assert_in_range(decode(&job, 30), 1400, 1600);
    }
}

TEST(one_very_long_kernel_counts_as_a_run)
{
    struct job job = {0};
    decode(&job, 100);
    run(&job, 1, 300 * MILLISECOND, 300 * MILLISECOND);
    assert_in_range(decode(&job, 400), 150, 160);
}

TEST(a_run_of_long_kernels_is_remembered_through_a_quiet_time)
{
    struct job job = {0};
    run(&job, 100, 10 * MILLISECOND, 10 * MILLISECOND);
    assert_int_equal(run(&job, 600, 3 * MICROSECOND, 100 * MILLISECOND), 2);
}

TEST(a_step_is_sized_by_its_longest_part)
{
    struct job job = {0};
    for (int step = 0; step < 10; step++) {
        run(&job, 100, 500 * MICROSECOND, 500 * MICROSECOND);
        run(&job, 300, 200 * MICROSECOND, 200 * MICROSECOND);
    }
    assert_int_equal(job.records, 50);
}

TEST(a_storm_gets_the_largest)
{
    assert_int_equal(run(&(struct job){0}, 100000, MICROSECOND, 3 * MICROSECOND),
                     MOST_RECORDS_IN_BUFFER);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        CASE(a_busy_gpu_gets_buffers_of_25_ms),
        CASE(the_first_few_kernels_already_count),
        CASE(decoding_soon_stops_paying_for_the_loading_of_its_model),
        CASE(a_long_prompt_is_remembered_through_its_answer_but_not_for_ever),
        CASE(a_long_kernel_now_and_then_does_not_shrink_the_buffers),
        CASE(one_very_long_kernel_counts_as_a_run),
        CASE(a_run_of_long_kernels_is_remembered_through_a_quiet_time),
        CASE(a_step_is_sized_by_its_longest_part),
        CASE(a_storm_gets_the_largest)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
