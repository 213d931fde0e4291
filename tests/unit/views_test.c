/* What every screen must do, whatever it looks like. */
#include "render.h"
#include "sample.h"
#include "tui/layout.h"
#include "tui/navigation.h"
#include "tui/screen.h"

static const int widths[] = {1, 2, 3, 4, 7, 12, 19, 33, 50, 77, 78, 80, 110, 300};
static const int heights[] = {1, 2, 3, 4, 5, 6, 7, 9, 13, 24, 100};

static struct sample training(uint32_t devices)
{
    struct sample sample = sample_new(devices);
    sample_add_steps(&sample, 5);
    sample_finish(&sample);
    return sample;
}

/* Frees the screen. */
static void assert_fits(char *screen, const struct view_state *state)
{
    assert_int_equal(count_occurrences(screen, "\n"), state->height);
    assert_lacks(screen, "\033");
    char *rest = screen;
    for (const char *line; (line = strsep(&rest, "\n"));)
        assert_in_range(text_columns(line), 0, state->width);
    free(screen);
}

static void assert_layout_is_on_screen(struct source *source, const struct view_state *state)
{
    struct scene scene = {0};
    struct error err;
    assert_true(scene_fetch(&scene, source, state, true, &err));
    struct layout layout = layout_screen(&scene, state);
    const struct rect rows[] = {layout.title, layout.devices, layout.notices, layout.tabs,
                                layout.axis,  layout.cells,   layout.kernels, layout.key_bar};
    int y = 0;
    for (size_t i = 0; i < COUNT_OF(rows); i++) {
        assert_in_range(rows[i].y, y, state->height);
        assert_in_range(rows[i].height, 0, state->height - rows[i].y);
        assert_in_range(rows[i].width, 0, state->width - rows[i].x);
        y = rows[i].y + rows[i].height;
    }
    scene_free(&scene);
}

TEST(costly_figures_are_fetched_less_often)
{
    assert_int_equal(scene_figures_due_ns(SECOND, SECOND + MILLISECOND), 1500 * MILLISECOND);
    assert_int_equal(scene_figures_due_ns(SECOND, 1200 * MILLISECOND), 3 * SECOND);
    assert_int_equal(scene_figures_due_ns(SECOND, 3 * SECOND), 6 * SECOND);
}

TEST(every_view_fits_every_size)
{
    static const uint32_t device_counts[] = {0, 1, 8};
    for (size_t d = 0; d < COUNT_OF(device_counts); d++) {
        struct sample sample = training(device_counts[d]);
        trace_add_notice(sample.trace, "A notice that is long enough to need more than one row.");
        for (size_t size = 0; size < COUNT_OF(widths) * COUNT_OF(heights); size++) {
            struct view_state state = {.width = widths[size % COUNT_OF(widths)],
                                       .height = heights[size / COUNT_OF(widths)]};
            assert_layout_is_on_screen(sample.source, &state);
            for (state.view = 0; state.view < VIEW_COUNT; state.view++)
                assert_fits(render(sample.source, &state), &state);
            state.view = VIEW_STACKS;
            for (state.stacks_page = PAGE_TOP_DOWN; state.stacks_page < STACKS_PAGES;
                 state.stacks_page++)
                assert_fits(render(sample.source, &state), &state);
            state.view = VIEW_TIMELINE;
            state.is_replay = true;
            state.mode = (enum mode)random_between(MODE_HELP, MODE_TYPING);
            assert_fits(render(sample.source, &state), &state);
        }
        sample_free(&sample);
    }
}

/* The viewer draws the scene that it has while the next is being fetched. */
TEST(a_scene_may_be_drawn_after_any_key_or_resize)
{
    struct sample sample = sample_new(3);
    sample_add_disorder(&sample, 500);
    struct view_state state = {.width = 80, .height = 24};
    struct scene scene = {0};
    struct grid grid = {0};
    struct error err;
    for (int round = 0; round < 1500; round++) {
        if (round % 3 == 0) {
            struct scene newer = {0};
            assert_true(scene_fetch(&newer, sample.source, &state, round % 2 == 0, &err));
            assert_true(newer.from_ns < newer.to_ns);
            scene_update(&scene, &newer);
        }
        state.is_replay = round >= 750;
        state.replayed_ns += MICROSECOND;
        navigate(&state, &scene, (enum action)random_between(ACTION_PAUSE, ACTION_ALL_FRAMES));
        state.width = (int)random_between(1, 130);
        state.height = (int)random_between(1, 40);
        assert_true(screen_draw(&grid, &scene, &state, round % 5 ? NULL : "A message.") >= 0);
    }
    grid_free(&grid);
    scene_free(&scene);
    sample_free(&sample);
}

static void assert_shown(struct source *source, enum view view, const char *const *parts)
{
    char *screen = render(source, &(struct view_state){.width = 80, .height = 24, .view = view});
    for (; *parts; parts++)
        assert_contains(screen, *parts);
    free(screen);
}

#define SHOWS(...) ((const char *const[]){__VA_ARGS__, NULL})

TEST(what_matters_is_there_at_80_by_24)
{
    struct sample sample = training(1);
    assert_shown(sample.source, VIEW_TIMELINE,
                 SHOWS("./train.sh", "H100", "300 W", "stream 7", "stream 13", "ampere_sgemm",
                       "softmax", "80.0", "model::forward", "help", "quit"));
    assert_shown(sample.source, VIEW_KERNELS, SHOWS("ampere_sgemm_128x128_tn", "4.00 ms", "20.0"));
    assert_shown(sample.source, VIEW_STACKS, SHOWS("model::forward", "main", "libmodel.so"));
    sample_free(&sample);
}

TEST(eight_gpus_and_none_are_both_explained)
{
    struct sample eight = training(8), none = training(0);
    assert_shown(eight.source, VIEW_KERNELS,
                 SHOWS("GPU0", "GPU1", "GPU2", "GPU3", "GPU4", "GPU5", "GPU6", "GPU7"));
    assert_shown(none.source, VIEW_TIMELINE, SHOWS("No CUDA work"));
    sample_free(&eight);
    sample_free(&none);
}

TEST(hostile_names_stay_in_place_and_ascii_stays_ascii)
{
    struct sample sample = training(1);
    struct catalog *catalog = sample.trace->catalog;
    uint32_t name = catalog_string(catalog, "\033[2J%s%n\n\xff日本語日本語日本語日本語e\u0301");
    struct gputop_op *op = catalog_edit(catalog, GPUTOP_DEF_OP, GEMM);
    struct gputop_frame *frame = catalog_edit(catalog, GPUTOP_DEF_FRAME, IN_FORWARD);
    struct gputop_device *device = catalog_edit(catalog, GPUTOP_DEF_DEVICE, 1);
    op->name = op->short_name = frame->function = device->name = name;
    trace_edit_run(sample.trace)->command = name;
    struct view_state state = {.width = 80, .height = 24};
    for (state.view = 0; state.view < VIEW_COUNT; state.view++) {
        assert_fits(render(sample.source, &state), &state);
        char *screen = render_ascii(sample.source, &state);
        assert_contains(screen, "[2J%s%n");
        for (const char *at = screen; *at; at++)
            assert_true(*at == '\n' || (*at >= ' ' && *at <= '~'));
        free(screen);
    }
    sample_free(&sample);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        CASE(costly_figures_are_fetched_less_often),
        CASE(every_view_fits_every_size),
        CASE(a_scene_may_be_drawn_after_any_key_or_resize),
        CASE(what_matters_is_there_at_80_by_24),
        CASE(eight_gpus_and_none_are_both_explained),
        CASE(hostile_names_stay_in_place_and_ascii_stays_ascii),
    };
    return cmocka_run_group_tests(tests, use_utf8, NULL);
}
