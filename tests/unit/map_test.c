#include "base/map.h"
#include "check.h"

#define KEYS 5000

TEST(a_map_agrees_with_an_array)
{
    /* Keys that differ in only their low, middle or high bits. Key 0 is among them. */
    for (int shift = 0; shift <= 50; shift += 25) {
        struct map map = {0};
        uint64_t model[KEYS] = {0};
        size_t distinct = 0;
        for (int round = 0; round < 2 * KEYS; round++) {
            uint64_t key = round ? (uint64_t)random_between(0, KEYS - 1) : 0;
            distinct += model[key]++ == 0;
            ++*map_slot(&map, key << shift);
        }
        assert_int_equal(map.count, distinct);
        for (uint64_t key = 0; key < KEYS; key++)
            assert_int_equal(map_get(&map, key << shift), model[key]);
        map_free(&map);
        assert_int_equal(map_get(&map, 0), 0);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        CASE(a_map_agrees_with_an_array),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
