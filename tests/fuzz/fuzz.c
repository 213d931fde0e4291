#include "fuzz.h"

#include <stdio.h>
#include <sys/mman.h>
#include <unistd.h>

#include "../unit/browser.h"
#include "../unit/json_syntax.h"
#include "../unit/scratch.h"
#include "base/files.h"
#include "base/text.h"
#include "formats/chrome_json.h"
#include "formats/dispatch_csv.h"
#include "formats/flame_svg.h"
#include "formats/folded.h"
#include "formats/pftrace.h"
#include "formats/pprof.h"
#include "formats/recording_export.h"
#include "formats/report.h"

int LLVMFuzzerInitialize(const int *argc, char ***argv);
int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

/* With GPUTOP_SEEDS naming a folder, it writes its seeds there. */
int LLVMFuzzerInitialize(const int *argc, char ***argv)
{
    (void)argc, (void)argv;
    assert_int_equal(use_utf8(NULL), 0);
    reset_random(NULL);
    if (getenv("GPUTOP_SEEDS"))
        fuzz_write_seeds();
    return 0;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    fuzz_one((struct cursor){.at = data, .left = size});
    return 0;
}

void add_seed(struct bytes *seed)
{
    static int count;
    char *path = xasprintf("%s/seed-%d", getenv("GPUTOP_SEEDS"), ++count);
    save_file(path, seed->at, seed->count);
    free(path);
    vector_free(seed);
}

const char *as_file(struct cursor contents)
{
    static int fd = -1;
    static char path[32];
    if (fd >= 0)
        close(fd);
    fd = memfd_create("input", MFD_CLOEXEC);
    assert_true(fd >= 0 && write_all(fd, contents.at, contents.left));
    snprintf(path, sizeof path, "/proc/self/fd/%d", fd);
    return path;
}

char *take_text(struct cursor *input)
{
    struct cursor text = cursor_blob(input);
    return xasprintf("%.*s", (int)text.left, text.left ? (const char *)text.at : "");
}

void assert_printable(const char *text)
{
    while (*text) {
        uint32_t character = utf8_next(&text);
        assert_true(character == '\n' || is_printable(character));
    }
}

void browse_everything(struct source *source)
{
    struct browser browser = browse(source, 100, 30);
    press(&browser, "e.o+xL<L2" RIGHT "tgg3gg45\r5" DOWN "\rm5");
    assert_printable(browser_screen(&browser));
    browser_free(&browser);
}

static void assert_json(const struct bytes *written)
{
    assert_printable((char *)written->at);
    assert_true(is_json((char *)written->at));
}

static void assert_lines(const struct bytes *written)
{
    assert_printable((char *)written->at);
}

/* Every row has the header's fields, and none begins as a formula does. */
static void assert_csv(const struct bytes *written)
{
    bool is_quoted = false, at_start = true;
    size_t commas = 0, header_commas = 0;
    for (const char *text = (char *)written->at; *text;) {
        uint32_t character = utf8_next(&text);
        assert_true(is_printable(character) || character == '\t' || character == '\r' ||
                    character == '\n');
        assert_false(at_start && character < 0x80 && strchr("=+-@\t", (int)character));
        is_quoted ^= character == '"';
        commas += !is_quoted && character == ',';
        if (!is_quoted && character == '\n') {
            header_commas = header_commas ? header_commas : commas;
            assert_true(commas >= 15 && commas == header_commas);
            commas = 0;
        }
        at_start = character == '"' ? at_start && is_quoted
                                    : !is_quoted && (character == ',' || character == '\n');
    }
    assert_false(is_quoted);
}

static void assert_packets(const struct bytes *written)
{
    for (struct cursor in = cursor_over(written); in.left > 0;) {
        assert_int_equal(cursor_varint(&in), 1 << 3 | 2);
        cursor_blob(&in);
        assert_false(in.failed);
    }
}

static void export_everything(struct source *source)
{
    static const struct {
        bool (*write)(struct extract *, int, const char *, struct error *);
        void (*check)(const struct bytes *written); /* optional; a NUL follows the bytes */
    } writers[] = {{chrome_json_write, assert_json}, {folded_write, assert_lines},
                   {flame_svg_write, assert_lines},  {recording_export, NULL},
                   {pftrace_write, assert_packets},  {pprof_write, NULL},
                   {dispatch_csv_write, assert_csv}};
    for (size_t i = 0; i < COUNT_OF(writers); i++) {
        struct error err;
        struct extract extract = {.source = source, WHOLE_RUN, .anonymous = i % 2};
        struct bytes written = {0};
        int fd = memfd_create("output", MFD_CLOEXEC);
        assert_true(writers[i].write(&extract, fd, "output", &err));
        vector_reach(&written, (size_t)lseek(fd, 0, SEEK_END));
        assert_true(read_all_at(fd, written.at, --written.count, 0));
        if (writers[i].check)
            writers[i].check(&written);
        vector_free(&written);
        close(fd);
    }
}

void read_everything(struct source *source)
{
    for (enum report_style style = REPORT_TEXT; style <= REPORT_JSON; style++) {
        struct error err;
        struct bytes text = {0};
        assert_true(report_write(source, style, &(struct frame_rules){0}, &text, &err));
        assert_printable(bytes_as_text(&text));
        assert_true(style != REPORT_JSON || is_json_with_exponents(bytes_as_text(&text)));
        vector_free(&text);
    }
    export_everything(source);
    browse_everything(source);
}
