#include "base/text.h"
#include "check.h"

#define BAD "\xef\xbf\xbd"

static char *printable(const char *text, size_t max_characters)
{
    struct bytes out = {0};
    text_append_printable(&out, text, max_characters);
    bytes_as_text(&out);
    return (char *)out.at;
}

static char *displayed(const char *output)
{
    struct bytes raw = {0}, out = {0};
    bytes_append_text(&raw, output);
    text_append_as_displayed(&out, &raw);
    vector_free(&raw);
    bytes_as_text(&out);
    return (char *)out.at;
}

TEST(every_character_survives_utf8)
{
    struct bytes out = {0};
    for (uint32_t character = 1; character <= 0x10ffff; character++) {
        if (character >= 0xd800 && character < 0xe000)
            continue;
        out.count = 0;
        utf8_append(&out, character);
        const char *at = bytes_as_text(&out);
        assert_int_equal(utf8_next(&at), character);
        assert_int_equal(*at, 0);
    }
    vector_free(&out);
}

TEST(each_bad_byte_is_replaced)
{
    assert_owned_text(printable("a\x80z", 99), "a" BAD "z");
    assert_owned_text(printable("\xc0\xaf", 99), BAD BAD);                 /* overlong */
    assert_owned_text(printable("\xed\xa0\x80", 99), BAD BAD BAD);         /* a surrogate */
    assert_owned_text(printable("\xf4\x90\x80\x80", 99), BAD BAD BAD BAD); /* past U+10FFFF */
    assert_owned_text(printable("\xe6\x97", 99), BAD BAD);                 /* cut short */
}

TEST(what_a_terminal_would_act_on_is_replaced)
{
    assert_owned_text(printable("\033[2J\n\x7f\xc2\x9b", 99), BAD "[2J" BAD BAD BAD);
    assert_false(is_printable(0x202e));
    assert_false(is_printable(0x2066));
}

TEST(long_text_is_cut_by_characters)
{
    assert_owned_text(printable("日本語日本語", 6), "日本語日本語");
    assert_owned_text(printable("日本語日本語x", 6), "日本語...");
}

TEST(output_loses_its_escape_sequences)
{
    assert_owned_text(displayed("\033[1;31mred\033[0m \033[?25lx\033(By"), "red xy");
    assert_owned_text(displayed("\033]0;title\aa\033]8;;link\033\\b"), "ab");
    assert_owned_text(displayed("\033]never ends\nnext"), "\nnext");
    assert_owned_text(displayed("cut\033["), "cut");
    assert_owned_text(displayed("cut\033"), "cut");
}

TEST(progress_bars_keep_their_last_state)
{
    assert_owned_text(displayed("one\r\n10%\r20%\r\n30%\r"), "one\n20%\n30%");
    assert_owned_text(displayed("a\n\bbé\bc"), "a\nbc");
}

TEST(random_output_becomes_printable_lines)
{
    static const char alphabet[] = "\033\033[]P;?0m\a\b\r\n\t\\a\x80\xc2\x9b\xe6\x97\xa5\xf0";
    for (int round = 0; round < 5000; round++) {
        struct bytes raw = {0}, out = {0};
        for (int64_t left = random_between(0, 30); left > 0; left--)
            vector_push(&raw, (uint8_t)alphabet[random_between(0, sizeof alphabet - 1)]);
        text_append_as_displayed(&out, &raw);
        assert_int_equal(strlen(bytes_as_text(&out)), out.count);
        for (const char *at = bytes_as_text(&out); *at;) {
            const char *start = at;
            uint32_t character = utf8_next(&at);
            assert_true(character == '\n' || is_printable(character));
            assert_true(character < 0x80 || at > start + 1);
        }
        vector_free(&raw);
        vector_free(&out);
    }
}

TEST(commands_are_quoted_for_a_shell)
{
    char *words[] = {"./run.sh", "--lr=1e-3", "a b", "", "it's", "$HOME", NULL};
    assert_owned_text(text_quote_command(words), "./run.sh --lr=1e-3 'a b' '' 'it'\\''s' '$HOME'");
}

TEST(tabs_stop_by_characters_and_not_by_bytes)
{
    assert_owned_text(displayed("a\tb\n█é\tb"), "a       b\n█é      b");
    assert_owned_text(displayed("abc\ré\tb\néé\b\tb"), "é       b\né       b");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        CASE(every_character_survives_utf8),
        CASE(each_bad_byte_is_replaced),
        CASE(what_a_terminal_would_act_on_is_replaced),
        CASE(long_text_is_cut_by_characters),
        CASE(output_loses_its_escape_sequences),
        CASE(progress_bars_keep_their_last_state),
        CASE(random_output_becomes_printable_lines),
        CASE(commands_are_quoted_for_a_shell),
        CASE(tabs_stop_by_characters_and_not_by_bytes),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
