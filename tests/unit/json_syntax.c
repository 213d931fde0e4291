#include "json_syntax.h"

#include <string.h>

#include "base/text.h"

static bool allows_exponents;

static bool take(const char **at, const char *token)
{
    *at += strspn(*at, " \n");
    bool found = starts_with(*at, token);
    *at += found ? strlen(token) : 0;
    return found;
}

static bool take_string(const char **at)
{
    if (!take(at, "\""))
        return false;
    for (;;) {
        const char *start = *at;
        uint32_t character = utf8_next(at);
        if (character < ' ' || (character == REPLACEMENT_CHARACTER && *at == start + 1))
            return false;
        if (character == '"')
            return true;
        if (character != '\\')
            continue;
        bool is_code = **at == 'u' && strspn(*at + 1, "0123456789abcdef") >= 4;
        if (!is_code && **at != '"' && **at != '\\')
            return false;
        ++*at;
    }
}

static bool take_digits(const char **at)
{
    size_t count = strspn(*at, "0123456789");
    *at += count;
    return count > 0;
}

static bool take_any_exponent(const char **at)
{
    return !allows_exponents || **at != 'e' ||
           ((take(at, "e+") || take(at, "e-")) && take_digits(at));
}

static bool take_value(const char **at);

static bool take_members(const char **at, const char *close, bool named)
{
    if (take(at, close))
        return true;
    do
        if ((named && !(take_string(at) && take(at, ":"))) || !take_value(at))
            return false;
    while (take(at, ","));
    return take(at, close);
}

static bool take_value(const char **at)
{
    if (take(at, "{"))
        return take_members(at, "}", true);
    if (take(at, "["))
        return take_members(at, "]", false);
    if (**at == '"')
        return take_string(at);
    if (take(at, "true") || take(at, "false") || take(at, "null"))
        return true;
    take(at, "-");
    return take_digits(at) && (!take(at, ".") || take_digits(at)) && take_any_exponent(at);
}

bool is_json(const char *text)
{
    return take_value(&text) && text[strspn(text, " \n")] == 0;
}

bool is_json_with_exponents(const char *text)
{
    allows_exponents = true;
    bool is_valid = is_json(text);
    allows_exponents = false;
    return is_valid;
}
