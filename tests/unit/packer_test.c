#include "check.h"
#include "ipc/packer.h"

static void unpack_all(struct packer *packer, struct bytes *packed, struct bytes *plain)
{
    for (size_t had = SIZE_MAX; had != plain->count;) {
        had = plain->count;
        assert_true(packer_unpack(packer, packed, plain));
        assert_in_range(plain->count - had, 0, 256 * KIB);
    }
}

TEST(all_that_was_packed_can_be_read_however_it_is_cut)
{
    struct packer *near = packer_new(), *far = packer_new();
    struct bytes sent = {0}, plain = {0}, packed = {0}, arrived = {0}, received = {0};
    for (int round = 0; round < 60; round++) {
        uint64_t mask = round % 2 ? UINT8_MAX : 0;
        for (uint64_t left = round == 0 ? MIB : random_magnitude(20); left > 0; left--)
            vector_push(&plain, (uint8_t)(random_bits() & mask));
        sent.count = received.count = packed.count = 0;
        bytes_append(&sent, plain.at, plain.count);
        packer_pack(near, &plain, &packed);
        assert_int_equal(plain.count, 0);
        for (size_t at = 0, size; at < packed.count; at += size) {
            size = 1 + random_magnitude(16) % (packed.count - at);
            bytes_append(&arrived, packed.at + at, size);
            unpack_all(far, &arrived, &received);
        }
        for (int in_vain = 0; in_vain < 40; in_vain++)
            unpack_all(far, &arrived, &received);
        assert_int_equal(received.count, sent.count);
        assert_memory_equal(received.at, sent.at, sent.count);
    }
    struct bytes *all[] = {&sent, &plain, &packed, &arrived, &received};
    for (size_t i = 0; i < COUNT_OF(all); i++)
        vector_free(all[i]);
    packer_free(near);
    packer_free(far);
}

TEST(a_repeated_frame_costs_next_to_nothing)
{
    struct packer *packer = packer_new();
    struct bytes plain = {0}, packed = {0};
    for (int frame = 0; frame < 2; frame++) {
        reset_random(NULL);
        while (plain.count < 60 * KIB)
            vector_push(&plain, (uint8_t)(random_bits() % 64));
        packed.count = 0;
        packer_pack(packer, &plain, &packed);
        assert_in_range(packed.count, frame ? 1 : 40 * KIB, frame ? KIB : 60 * KIB);
    }
    vector_free(&plain);
    vector_free(&packed);
    packer_free(packer);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        CASE(all_that_was_packed_can_be_read_however_it_is_cut),
        CASE(a_repeated_frame_costs_next_to_nothing),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
