#include "base/map.h"
#include "check.h"
#include "trace/calls.h"

TEST(the_newest_call_with_an_id_is_found_until_it_ages_out)
{
    struct calls calls = {0};
    struct map model = {0}; /* by id: 1 + the number of its newest call */
    VECTOR(uint32_t) ids = {0};
    assert_null(calls_find(&calls, 0));
    uint32_t next = UINT32_MAX - MAX_CALLS; /* so that ids wrap */
    for (int64_t number = 0; number < 3 * (int64_t)MAX_CALLS; number++) {
        next += (uint32_t)random_between(1, 5);
        uint32_t id = number % 50 == 49 ? ids.at[random_between(0, number - 1)] : next;
        vector_push(&ids, id);
        calls_add(&calls, &(struct call){.start_ns = number, .correlation = id});
        *map_slot(&model, id) = (uint64_t)number + 1;

        int64_t age = number % 2 ? MAX_CALLS - random_between(0, 1) : random_between(0, number);
        uint32_t wanted = ids.at[MAX(number - age, 0)];
        int64_t newest = (int64_t)map_get(&model, wanted) - 1;
        const struct call *found = calls_find(&calls, wanted);
        assert_int_equal(found ? found->start_ns : -1, number - newest < MAX_CALLS ? newest : -1);
    }
    calls_free(&calls);
    map_free(&model);
    vector_free(&ids);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        CASE(the_newest_call_with_an_id_is_found_until_it_ages_out),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
