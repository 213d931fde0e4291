#include "check.h"

/* The keeper is a program of its own, so no library holds this. */
#include "keeper/witness.c" // NOLINT(bugprone-suspicious-include)

TEST(a_signal_to_gputop_alone_is_passed_on_once)
{
    struct witness witness = {0};
    witness_heard_of(&witness, SIGTERM, SECOND);
    int64_t due_ns = witness_next_due(&witness);
    assert_in_range(due_ns, SECOND + 1, 2 * SECOND);
    assert_int_equal(witness_take_due(&witness, due_ns - 1), 0);
    assert_int_equal(witness_take_due(&witness, due_ns), SIGTERM);
    assert_int_equal(witness_take_due(&witness, due_ns), 0);
    assert_int_equal(witness_next_due(&witness), END_OF_TIME);
}

TEST(a_signal_to_the_group_is_not_passed_on_in_either_order)
{
    struct witness witness = {0};
    witness_saw(&witness, SIGINT);
    witness_caught_up(&witness, SIGINT, SECOND);
    witness_heard_of(&witness, SIGINT, SECOND + MILLISECOND);
    witness_heard_of(&witness, SIGTERM, SECOND);
    witness_saw(&witness, SIGTERM);
    assert_int_equal(witness_next_due(&witness), END_OF_TIME);
}

TEST(a_sighting_stays_fresh_until_gputop_catches_up)
{
    struct witness witness = {0};
    assert_true(witness_saw(&witness, SIGTERM));
    assert_false(witness_saw(&witness, SIGTERM));
    witness_heard_of(&witness, SIGTERM, 60 * SECOND);
    assert_int_equal(witness_next_due(&witness), END_OF_TIME);
}

TEST(an_old_sighting_hides_nothing_and_order_is_kept)
{
    struct witness witness = {0};
    witness_saw(&witness, SIGTERM);
    witness_caught_up(&witness, SIGTERM, SECOND);
    witness_heard_of(&witness, SIGTERM, 5 * SECOND);
    witness_heard_of(&witness, SIGHUP, 5 * SECOND + 1);
    assert_int_equal(witness_take_due(&witness, 9 * SECOND), SIGTERM);
    assert_int_equal(witness_take_due(&witness, 9 * SECOND), SIGHUP);
}

TEST(numbers_that_are_no_signal_are_ignored)
{
    struct witness witness = {0};
    witness_heard_of(&witness, -1, SECOND);
    witness_heard_of(&witness, 0, SECOND);
    witness_heard_of(&witness, NSIG, SECOND);
    assert_memory_equal(&witness, &(struct witness){0}, sizeof witness);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        CASE(a_signal_to_gputop_alone_is_passed_on_once),
        CASE(a_signal_to_the_group_is_not_passed_on_in_either_order),
        CASE(a_sighting_stays_fresh_until_gputop_catches_up),
        CASE(an_old_sighting_hides_nothing_and_order_is_kept),
        CASE(numbers_that_are_no_signal_are_ignored),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
