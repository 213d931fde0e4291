/* The views that are lists: the kernel table, stacks, trees and the feed. */
#include "browsing.h"

TEST(the_table_sorts_searches_and_filters)
{
    begin(1, 3);
    add(STREAM_13, SOFTMAX, 0, 1);
    press(&browser, "2");
    assert_row_selected("sgemm");
    press(&browser, ">");
    assert_shows("▼calls");
    assert_row_selected("softmax");
    press(&browser, "I");
    assert_row_selected("sgemm");
    click_text(&browser, "GPU%");
    press(&browser, "/SOFT");
    assert_row_selected("softmax");
    press(&browser, "x");
    assert_shows(NO_MATCH);
    press(&browser, ESC "\\gemm 128\r");
    assert_hides("softmax");
    assert_shows("filter gemm 128");
    press(&browser, ESC "t");
    assert_row_selected("3.00 MiB  1.05 GB/s");
    press(&browser, "tt");
    assert_row_selected("cuLaunchKernel");
}

TEST(the_selection_follows_its_kernel_when_the_ranking_changes)
{
    begin(1, 3);
    press(&browser, "2" DOWN DOWN);
    int y = browser_find(&browser, 0, ">■ softmax").y;
    add(STREAM_7, SOFTMAX, SECOND, SECOND);
    assert_int_equal(browser_find(&browser, 0, ">■ softmax").y, y - 1);
}

TEST(a_row_opens_into_its_variants)
{
    begin(1, 3);
    add(STREAM_13, GEMM_WIDE, 0, 3 * MILLISECOND);
    press(&browser, "2" RIGHT DOWN);
    assert_row_selected("<<<64, 128>>> 96r");
    press(&browser, DOWN);
    assert_row_selected("<<<512, 128>>> 96r");
    assert_row_selected("3.00 ms");
    press(&browser, LEFT);
    assert_hides("<<<");
}

TEST(stacks_that_look_the_same_are_one)
{
    begin(1, 2);
    struct catalog *catalog = sample.trace->catalog;
    for (int i = 0; i < 3; i++) {
        struct gputop_frame inner = {.address = (uint64_t)i,
                                     .module = catalog_string(catalog, "/usr/lib/libblas.so")};
        struct gputop_stack stack = {IN_FORWARD, catalog_add(catalog, GPUTOP_DEF_FRAME, &inner)};
        sample_add(&sample,
                   (struct gputop_event){AT(0), AT(3 * MILLISECOND), .lane = STREAM_13, .op = GEMM,
                                         .stack = catalog_add(catalog, GPUTOP_DEF_STACK, &stack)});
    }
    press(&browser, "3");
    assert_shows("Stack 1 of 2: 52.9% of its time, 9.00 ms in 3 launches");
    press(&browser, "a");
    assert_shows("Stack 1 of 4: 47.1%");
}

TEST(a_tree_keeps_its_selection_and_what_was_opened)
{
    begin(1, 5);
    press(&browser, "3gg");
    assert_row_selected("sgemm");
    press(&browser, RIGHT RIGHT); /* opens, then enters */
    assert_row_selected("model::forward");
    press(&browser, UP LEFT DOWN);
    assert_hides("model::forward");
    press(&browser, "/backward\r");
    assert_row_selected("model::backward");
    press(&browser, "mm");
    assert_row_selected("5.00 MiB + Memcpy HtoD");
}

TEST(the_feed_ends_with_the_latest_and_leads_to_the_timeline)
{
    begin(1, 100);
    press(&browser, "4");
    assert_row_selected("0.996000  0:7");
    press(&browser, "\\gemm\r");
    repeat(UP, 40);
    assert_row_selected("0.595000");
    assert_hides("softmax");
    press(&browser, "\r");
    assert_int_equal(browser.state.view, VIEW_TIMELINE);
    assert_int_equal(selection->end_ns, AT(595 * MILLISECOND));
}

TEST(a_filter_by_line_stays_in_the_feed)
{
    begin(1, 100);
    press(&browser, "4/train.py:12\r2");
    assert_string_equal(browser.state.filter, "");
    press(&browser, "4/at::\r2");
    assert_string_equal(browser.state.filter, "at::");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        BROWSING(the_table_sorts_searches_and_filters),
        BROWSING(the_selection_follows_its_kernel_when_the_ranking_changes),
        BROWSING(a_row_opens_into_its_variants),
        BROWSING(stacks_that_look_the_same_are_one),
        BROWSING(a_tree_keeps_its_selection_and_what_was_opened),
        BROWSING(the_feed_ends_with_the_latest_and_leads_to_the_timeline),
        BROWSING(a_filter_by_line_stays_in_the_feed),
    };
    return cmocka_run_group_tests(tests, use_utf8, NULL);
}
