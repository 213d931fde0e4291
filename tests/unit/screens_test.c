/* Whole screens of a real recording as text, and the manual's keys. UPDATE_SCREENS=1 rewrites the
 * expected files. */
#include <stdio.h>

#include "base/files.h"
#include "browser.h"
#include "formats/recording_reader.h"
#include "sample.h"

static void assert_file_holds(const char *path, const char *text)
{
    FILE *update = getenv("UPDATE_SCREENS") ? fopen(path, "w") : NULL;
    if (update) {
        fputs(text, update);
        fclose(update);
    }
    struct bytes expected = {0};
    assert_true(read_file_tail(path, MIB, &expected));
    assert_string_equal(text, bytes_as_text(&expected));
    vector_free(&expected);
}

/* Frees the browser. */
static void assert_browsed(const char *name, struct browser browser, const char *keys)
{
    char *path = xasprintf("tests/data/screens/%s.txt", name);
    browser.grid.ascii = strstr(name, "ascii") != NULL;
    press(&browser, keys);
    assert_file_holds(path, browser_screen(&browser));
    free(path);
    browser_free(&browser);
}

static void assert_screen(const char *name, const char *keys)
{
    struct error err;
    struct source *source = recording_open("tests/data/format-1.gputop", &err);
    assert_non_null(source);
    assert_browsed(name, browse(source, 80, 24), keys);
    source_free(source);
}

TEST(timeline)
{
    assert_screen("timeline", "");
    assert_screen("timeline-zoomed", "+++++++");
    assert_screen("timeline-ascii", "+++++++");
    assert_screen("timeline-selected", "xm");
    assert_screen("timeline-locked", "L");
}

TEST(eight_gpus)
{
    struct sample sample = sample_new(8);
    sample_add_steps(&sample, 5);
    sample_finish(&sample);
    assert_browsed("eight-gpus", browse(sample.source, 100, 30), DOWN DOWN DOWN "\r");
    sample_free(&sample);
}

TEST(a_busy_share_of_the_whole_run_says_so)
{
    struct sample sample = sample_new(1);
    sample_add_steps(&sample, 5);
    sample_finish(&sample);
    struct browser browser = browse(sample.source, 120, 30);
    assert_non_null(strstr(browser_screen(&browser), "% overall"));
    press(&browser, "L");
    assert_null(strstr(browser_screen(&browser), "overall"));
    browser_free(&browser);
    sample_free(&sample);
}

TEST(other_views)
{
    static const char *const screens[][2] = {{"kernels", "2" DOWN RIGHT},
                                             {"copies", "2t"},
                                             {"host-calls", "2ttt>"},
                                             {"by-line", "2g"},
                                             {"stacks", "3"},
                                             {"top-down", "3g"},
                                             {"bottom-up", "3gg"},
                                             {"flame", "3ggg"},
                                             {"feed", "4"},
                                             {"why-idle", "5"},
                                             {"output", "6"},
                                             {"snapshot-menu", "S"},
                                             {"help", "?"}};
    for (size_t i = 0; i < COUNT_OF(screens); i++)
        assert_screen(screens[i][0], screens[i][1]);
}

TEST(the_manual_has_the_table_of_keys)
{
    static const char path[] = "docs/viewer.md", heading[] = "\n## Keys\n";
    struct bytes manual = {0};
    assert_true(read_file_tail(path, MIB, &manual));
    assert_contains(bytes_as_text(&manual), heading);
    manual.count =
        (size_t)(strstr((char *)manual.at, heading) - (char *)manual.at) + strlen(heading);
    for (const struct binding *row = bindings; row < bindings + binding_count;
         row = binding_group_end(row)) {
        bytes_printf(&manual, row->action ? "| " : "\n| %s | |\n|---|---|\n", row->help);
        if (row->action) {
            binding_list_keys(row, false, "`", &manual);
            bytes_printf(&manual, " | %s |\n", row->help);
        }
    }
    assert_file_holds(path, bytes_as_text(&manual));
    vector_free(&manual);
}

int main(void)
{
    const struct CMUnitTest tests[] = {CASE(timeline), CASE(eight_gpus),
                                       CASE(a_busy_share_of_the_whole_run_says_so),
                                       CASE(other_views), CASE(the_manual_has_the_table_of_keys)};
    return cmocka_run_group_tests(tests, use_utf8, NULL);
}
