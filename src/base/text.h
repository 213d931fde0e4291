/* text.h: text that came from outside, which may be anything. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "base/bytes.h"

#define REPLACEMENT_CHARACTER 0xfffd
#define UTF8_MAX_BYTES 4

/* Steps past one character of a NUL-terminated string. A bad byte gives U+FFFD. */
uint32_t utf8_next(const char **text);
/* Returns the number of bytes. */
size_t utf8_encode(uint32_t character, char out[UTF8_MAX_BYTES]);
void utf8_append(struct bytes *out, uint32_t character);
/* False for what could move a terminal's cursor or reorder its text. */
bool is_printable(uint32_t character);
/* Appends text as valid UTF-8 with the unprintable replaced, cut with "..." past max_characters. */
void text_append_printable(struct bytes *out, const char *text, size_t max_characters);
/* Appends what a terminal would show for a program's output, as printable lines: escape sequences
 * go, and a carriage return starts its line again. */
void text_append_as_displayed(struct bytes *out, struct bytes *raw);
/* The words as one could type them to a shell. The caller frees the result. */
char *text_quote_command(char *const *words);

bool starts_with(const char *text, const char *prefix);
bool ends_with(const char *text, const char *suffix);
/* The part after the last slash. */
const char *path_name(const char *path);
