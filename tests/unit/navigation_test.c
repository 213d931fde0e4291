#include "answers.h"
#include "sample.h"
#include "tui/navigation.h"
#include "tui/tree_cursor.h"

struct browser {
    struct sample sample;
    struct view_state state;
    struct scene scene;
};

static void refresh(struct browser *browser)
{
    struct error err;
    scene_free(&browser->scene);
    assert_true(scene_fetch(&browser->scene, browser->sample.source, &browser->state, true, &err));
}

static struct browser browse(uint32_t devices, int steps)
{
    struct browser browser = {.sample = sample_new(devices), .state = {.width = 80, .height = 24}};
    sample_add_steps(&browser.sample, steps);
    sample_finish(&browser.sample);
    refresh(&browser);
    return browser;
}

static void press(struct browser *browser, enum action action, int times)
{
    for (; times > 0; times--) {
        navigate(&browser->state, &browser->scene, action);
        refresh(browser);
    }
}

static void leave(struct browser *browser)
{
    scene_free(&browser->scene);
    sample_free(&browser->sample);
}

static void assert_shows_everything(const struct browser *browser)
{
    struct status status = ask_status(browser->sample.source);
    assert_int_equal(browser->scene.to_ns, status.events_to_ns);
    assert_in_range(browser->scene.from_ns, status.events_from_ns - 80, status.events_from_ns);
}

static void assert_selected(const struct browser *browser, const char *label)
{
    const struct call_tree *tree = &browser->scene.figures.tree;
    assert_contains(call_node_label(tree, tree_selected_node(tree, &browser->state)), label);
}

TEST(a_tree_keeps_its_selection_and_what_was_opened)
{
    struct browser browser = browse(1, 5);
    press(&browser, ACTION_STACKS, 1);
    press(&browser, ACTION_NEXT_FORM, 2);
    assert_selected(&browser, "ampere_sgemm");
    press(&browser, ACTION_RIGHT, 2); /* opens, then enters */
    assert_selected(&browser, "model::forward");
    press(&browser, ACTION_UP, 1);
    press(&browser, ACTION_LEFT, 1);
    press(&browser, ACTION_DOWN, 1);
    assert_int_equal(browser.scene.figures.tree.nodes
                         .at[tree_selected_node(&browser.scene.figures.tree, &browser.state)]
                         .kind,
                     NODE_GPU_WORK);
    press(&browser, ACTION_NEXT_WEIGHT, 2);
    assert_selected(&browser, "Memcpy HtoD");
    assert_int_equal(browser.scene.figures.tree.nodes.at[0].weights[WEIGHT_BYTES], 5 * MIB);
    leave(&browser);
}

TEST(zoom_halves_around_the_middle_and_stops_at_both_ends)
{
    struct browser browser = browse(1, 100);
    const struct scene *scene = &browser.scene;
    assert_shows_everything(&browser);
    int64_t span_ns = scene->to_ns - scene->from_ns, middle_ns = scene->from_ns + span_ns / 2;
    press(&browser, ACTION_ZOOM_IN, 1);
    assert_in_range(scene->to_ns - scene->from_ns, span_ns / 2, span_ns / 2 + 80);
    press(&browser, ACTION_ZOOM_IN, 60);
    assert_in_range(scene->to_ns - scene->from_ns, MICROSECOND, 2 * MICROSECOND);
    assert_in_range(middle_ns, scene->from_ns, scene->to_ns);
    press(&browser, ACTION_ZOOM_OUT, 80);
    assert_shows_everything(&browser);
    leave(&browser);
}

TEST(panning_stops_at_the_first_and_last_event)
{
    struct browser browser = browse(1, 100);
    struct status status = ask_status(browser.sample.source);
    press(&browser, ACTION_ZOOM_IN, 2);
    press(&browser, ACTION_LEFT, 30);
    assert_in_range(browser.scene.from_ns, status.events_from_ns - 80, status.events_from_ns);
    press(&browser, ACTION_RIGHT, 30);
    assert_int_equal(browser.scene.to_ns, status.events_to_ns);
    press(&browser, ACTION_FIT, 1);
    assert_shows_everything(&browser);
    leave(&browser);
}

TEST(a_pause_holds_the_window_while_time_goes_on)
{
    struct browser browser = browse(1, 500);
    browser.state.is_replay = true;
    browser.state.replayed_ns = 3 * SECOND;
    refresh(&browser);
    int64_t paused_at_ns = browser.scene.to_ns;
    browser.state.replayed_ns += SECOND;
    press(&browser, ACTION_PAUSE, 1);
    assert_int_equal(browser.scene.to_ns, paused_at_ns);
    press(&browser, ACTION_PAUSE, 1);
    assert_true(browser.scene.to_ns > paused_at_ns + SECOND / 2);
    leave(&browser);
}

TEST(the_selection_follows_its_kernel_when_the_ranking_changes)
{
    struct browser browser = browse(1, 3);
    press(&browser, ACTION_DOWN, 5);
    assert_int_equal(scene_selected_index(&browser.scene, &browser.state), 1);
    sample_add_span(&browser.sample, STREAM_7, SOFTMAX, SECOND, SECOND);
    refresh(&browser);
    assert_int_equal(scene_selected_index(&browser.scene, &browser.state), 0);
    assert_int_equal(browser.state.selected_key,
                     catalog_op(browser.sample.trace->catalog, SOFTMAX)->name);
    leave(&browser);
}

TEST(paging_reaches_the_last_lane_and_comes_back)
{
    struct browser browser = browse(8, 1);
    press(&browser, ACTION_PAGE_DOWN, 20);
    assert_in_range(browser.scene.first_row, 17 - 12, 17 - 1);
    assert_int_equal(browser.state.first_lane, browser.scene.first_row);
    press(&browser, ACTION_PAGE_UP, 20);
    assert_int_equal(browser.scene.first_row, 0);
    leave(&browser);
}

TEST(views_go_round_in_both_directions)
{
    struct browser browser = browse(0, 0);
    press(&browser, ACTION_PREVIOUS_VIEW, 1);
    assert_int_equal(browser.state.view, VIEW_COUNT - 1);
    press(&browser, ACTION_NEXT_VIEW, 1);
    assert_int_equal(browser.state.view, VIEW_TIMELINE);
    press(&browser, ACTION_STACKS, 1);
    assert_int_equal(browser.state.view, VIEW_STACKS);
    leave(&browser);
}

TEST(fitting_before_any_work_spans_the_run_and_not_the_epoch)
{
    struct browser browser = browse(1, 0);
    trace_edit_run(browser.sample.trace)->end_ns += 5 * SECOND;
    refresh(&browser);
    press(&browser, ACTION_FIT, 1);
    assert_int_equal(browser.state.span_ns, 5 * SECOND);
    press(&browser, ACTION_LEFT, 9);
    assert_int_equal(browser.scene.to_ns, SAMPLE_START_NS + 5 * SECOND);
    leave(&browser);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        CASE(a_tree_keeps_its_selection_and_what_was_opened),
        CASE(zoom_halves_around_the_middle_and_stops_at_both_ends),
        CASE(panning_stops_at_the_first_and_last_event),
        CASE(a_pause_holds_the_window_while_time_goes_on),
        CASE(the_selection_follows_its_kernel_when_the_ranking_changes),
        CASE(paging_reaches_the_last_lane_and_comes_back),
        CASE(views_go_round_in_both_directions),
        CASE(fitting_before_any_work_spans_the_run_and_not_the_epoch),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
