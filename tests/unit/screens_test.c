/* Whole screens of a real recording, as text. UPDATE_SCREENS=1 rewrites the expected files. */
#include <stdio.h>

#include "base/files.h"
#include "check.h"
#include "formats/recording_reader.h"
#include "render.h"

static void assert_screen(const char *name, struct view_state state, bool ascii)
{
    struct error err;
    struct reply status = {0};
    struct source *source = recording_open("tests/data/format-1.gputop", &err);
    assert_non_null(source);
    assert_true(source_ask(source, &(struct query){.kind = QUERY_STATUS}, &status, &err));
    state.width = 80;
    state.height = 24;
    state.window_end_ns = catalog_run(status.catalog)->start_ns + 600 * MILLISECOND;
    char *screen = (ascii ? render_ascii : render)(source, &state);
    char *path = xasprintf("tests/data/screens/%s.txt", name);

    FILE *update = getenv("UPDATE_SCREENS") ? fopen(path, "w") : NULL;
    if (update) {
        fputs(screen, update);
        fclose(update);
    }
    struct bytes expected = {0};
    assert_true(read_file_tail(path, MIB, &expected));
    assert_owned_text(screen, bytes_as_text(&expected));
    vector_free(&expected);
    free(path);
    reply_free(&status);
    source_free(source);
}

TEST(timeline)
{
    struct view_state zoomed = {.paused = true, .span_ns = 5 * MILLISECOND};
    assert_screen("timeline", (struct view_state){0}, false);
    assert_screen("timeline-zoomed", zoomed, false);
    assert_screen("timeline-ascii", zoomed, true);
}

TEST(other_views)
{
    assert_screen("kernels", (struct view_state){.view = VIEW_KERNELS}, false);
    assert_screen("stacks", (struct view_state){.view = VIEW_STACKS}, false);
    for (int page = PAGE_TOP_DOWN; page < STACKS_PAGES; page++)
        assert_screen((const char *[]){"", "top-down", "bottom-up", "flame"}[page],
                      (struct view_state){.view = VIEW_STACKS, .stacks_page = page}, false);
    assert_screen("by-line", (struct view_state){.view = VIEW_KERNELS, .grouping = GROUP_BY_LINE},
                  false);
    assert_screen("output", (struct view_state){.view = VIEW_OUTPUT}, false);
    assert_screen("help", (struct view_state){.mode = MODE_HELP}, false);
}

int main(void)
{
    const struct CMUnitTest tests[] = {CASE(timeline), CASE(other_views)};
    return cmocka_run_group_tests(tests, use_utf8, NULL);
}
