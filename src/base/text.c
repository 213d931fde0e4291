#include "base/text.h"

#include <string.h>

uint32_t utf8_next(const char **text)
{
    static const uint32_t smallest[] = {0, 0x80, 0x800, 0x10000};
    const uint8_t *at = (const uint8_t *)(*text)++;
    if (at[0] < 0x80)
        return at[0];
    if (at[0] < 0xc0 || at[0] >= 0xf8)
        return REPLACEMENT_CHARACTER;
    int following = at[0] >= 0xf0 ? 3 : at[0] >= 0xe0 ? 2 : 1;
    uint32_t character = at[0] & (0x3fU >> following);
    for (int i = 1; i <= following; i++) {
        if ((at[i] & 0xc0) != 0x80)
            return REPLACEMENT_CHARACTER;
        character = character << 6 | (at[i] & 0x3f);
    }
    bool surrogate = character >= 0xd800 && character < 0xe000;
    if (character < smallest[following] || character > 0x10ffff || surrogate)
        return REPLACEMENT_CHARACTER;
    *text += following;
    return character;
}

size_t utf8_encode(uint32_t character, char out[UTF8_MAX_BYTES])
{
    static const uint8_t lead[] = {0, 0xc0, 0xe0, 0xf0};
    size_t following = (character >= 0x80) + (character >= 0x800) + (character >= 0x10000);
    out[0] = (char)(lead[following] | character >> (6 * following));
    for (size_t i = 1; i <= following; i++)
        out[i] = (char)(0x80 | ((character >> (6 * (following - i))) & 0x3f));
    return following + 1;
}

void utf8_append(struct bytes *out, uint32_t character)
{
    vector_reserve(out, out->count + UTF8_MAX_BYTES);
    out->count += utf8_encode(character, (char *)out->at + out->count);
}

bool is_printable(uint32_t character)
{
    bool control = character < 0x20 || (character >= 0x7f && character < 0xa0);
    bool reorders = (character >= 0x2028 && character <= 0x202e) ||
                    (character >= 0x2066 && character <= 0x2069);
    return !control && !reorders;
}

void text_append_printable(struct bytes *out, const char *text, size_t max_characters)
{
    size_t cut = out->count;
    for (size_t count = 0; *text; count++) {
        if (count + 3 == max_characters)
            cut = out->count;
        if (count == max_characters) {
            out->count = cut;
            bytes_append_text(out, "...");
            return;
        }
        uint32_t character = utf8_next(&text);
        utf8_append(out, is_printable(character) ? character : REPLACEMENT_CHARACTER);
    }
}

/* `at` follows an ESC. No sequence runs past its line, so a broken one hides little. */
static const char *skip_escape(const char *at)
{
    if (*at && strchr("]PX^_", *at)) {
        at += strcspn(at, "\a\033\n");
        return at + (*at == '\a');
    }
    char last_parameter = *at == '[' ? '?' : '/';
    at += *at == '[';
    while (*at >= ' ' && *at <= last_parameter)
        at++;
    return at + (*at > ' ' && *at <= '~');
}

void text_append_as_displayed(struct bytes *out, struct bytes *raw)
{
    const char *output = bytes_as_text(raw), *end = output + raw->count;
    size_t line_start = out->count, column = 0;
    bool returned = false;
    while (output < end) {
        uint32_t character = utf8_next(&output);
        if (character == '\033') {
            output = skip_escape(output);
        } else if (character == '\r') {
            returned = true;
        } else if (character == '\n') {
            vector_push(out, '\n');
            line_start = out->count;
            column = 0;
        } else if (character == '\b') {
            while (out->count > line_start && (out->at[--out->count] & 0xc0) == 0x80)
                continue;
            column -= column > 0;
        } else if (character == '\t' || is_printable(character)) {
            if (returned) {
                out->count = line_start;
                column = 0;
            }
            returned = false;
            do
                utf8_append(out, character == '\t' ? ' ' : character);
            while (++column % 8 != 0 && character == '\t');
        }
    }
}

char *text_quote_command(char *const *words)
{
    static const char plain[] = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ"
                                "0123456789_-+=./,:@%";
    struct bytes out = {0};
    for (; *words; words++) {
        bool quoted = !**words || (*words)[strspn(*words, plain)] != 0;
        bytes_append_text(&out, out.count ? " " : "");
        bytes_append_text(&out, quoted ? "'" : "");
        for (const char *at = *words; *at; at++) {
            if (*at == '\'')
                bytes_append_text(&out, "'\\''");
            else
                vector_push(&out, *at == '\n' ? ' ' : (uint8_t)*at);
        }
        bytes_append_text(&out, quoted ? "'" : "");
    }
    bytes_as_text(&out);
    return (char *)out.at;
}

bool starts_with(const char *text, const char *prefix)
{
    return strncmp(text, prefix, strlen(prefix)) == 0;
}

bool ends_with(const char *text, const char *suffix)
{
    size_t length = strlen(text), suffix_length = strlen(suffix);
    return length >= suffix_length && strcmp(text + length - suffix_length, suffix) == 0;
}

const char *path_name(const char *path)
{
    const char *slash = strrchr(path, '/');
    return slash ? slash + 1 : path;
}
