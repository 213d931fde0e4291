#include "base/units.h"

#include <inttypes.h>
#include <stdio.h>
#include <strings.h>

#include "base/clock.h"
#include "base/memory.h"
#include "base/numbers.h"

struct unit {
    const char *name;
    double size;
};

struct label format_count(uint64_t count)
{
    char digits[24];
    int length = snprintf(digits, sizeof digits, "%" PRIu64, count);
    struct label label = {0};
    for (int from = 0, to = 0; from < length; from++) {
        if (from > 0 && (length - from) % 3 == 0)
            label.text[to++] = ',';
        label.text[to++] = digits[from];
    }
    return label;
}

/* Three significant digits in the first unit that needs no more than three before the point. */
static struct label format_scaled(double amount, const struct unit *units, size_t count)
{
    size_t i = 0;
    while (i + 1 < count && amount / units[i].size >= 999.5)
        i++;
    double value = amount / units[i].size;
    int decimals = i == 0 || value >= 99.95 ? 0 : value >= 9.995 ? 1 : 2;
    struct label label;
    snprintf(label.text, sizeof label.text, "%.*f%s%s", decimals, value, *units[i].name ? " " : "",
             units[i].name);
    return label;
}

struct label format_rounded(uint64_t count)
{
    static const struct unit units[] = {{"", 1}, {"k", 1e3}, {"M", 1e6}, {"G", 1e9}, {"T", 1e12}};
    return format_scaled((double)count, units, COUNT_OF(units));
}

struct label format_duration(int64_t ns)
{
    static const struct unit units[] = {{"ns", 1}, {"us", 1e3}, {"ms", 1e6}, {"s", 1e9}};
    int64_t seconds = ns / SECOND;
    if (seconds < 100)
        return format_scaled((double)ns, units, COUNT_OF(units));
    struct label label;
    if (seconds < 3600)
        snprintf(label.text, sizeof label.text, "%dm%02ds", (int)seconds / 60, (int)seconds % 60);
    else
        snprintf(label.text, sizeof label.text, "%dh%02dm", (int)(seconds / 3600),
                 (int)(seconds / 60 % 60));
    return label;
}

struct label format_elapsed(int64_t ns)
{
    int64_t seconds = MAX(ns, 0) / SECOND;
    struct label label;
    snprintf(label.text, sizeof label.text, "%02d:%02d:%02d", (int)(seconds / 3600),
             (int)(seconds / 60 % 60), (int)(seconds % 60));
    return label;
}

struct label format_bytes(uint64_t bytes)
{
    static const struct unit units[] = {
        {"B", 1}, {"KiB", KIB}, {"MiB", MIB}, {"GiB", GIB}, {"TiB", KIB * GIB}};
    return format_scaled((double)bytes, units, COUNT_OF(units));
}

struct label format_percent(double part, double whole)
{
    struct label label;
    snprintf(label.text, sizeof label.text, "%.1f", whole > 0 ? 100 * part / whole : 0.0);
    return label;
}

const char *plural(uint64_t count)
{
    return count == 1 ? "" : "s";
}

static bool parse_scaled(const char *text, const struct unit *units, size_t count, double *amount)
{
    double value = 0, divisor = 1;
    bool any_digit = false, after_point = false;
    for (; (*text >= '0' && *text <= '9') || (*text == '.' && !after_point); text++) {
        if (*text == '.') {
            after_point = true;
            continue;
        }
        any_digit = true;
        value = value * 10 + (*text - '0');
        divisor *= after_point ? 10 : 1;
    }
    text += *text == ' ';
    for (size_t i = 0; any_digit && i < count; i++) {
        if (strcasecmp(text, units[i].name) == 0) {
            *amount = value * units[i].size / divisor;
            return *amount < 1e18;
        }
    }
    return false;
}

bool parse_duration(const char *text, int64_t *ns)
{
    static const struct unit units[] = {{"ns", 1},   {"us", 1e3},   {"µs", 1e3},
                                        {"ms", 1e6}, {"s", 1e9},    {"", 1e9},
                                        {"m", 60e9}, {"min", 60e9}, {"h", 3600e9}};
    double amount;
    if (!parse_scaled(text, units, COUNT_OF(units), &amount))
        return false;
    *ns = (int64_t)amount;
    return true;
}

bool parse_size(const char *text, uint64_t *bytes)
{
    static const struct unit units[] = {
        {"", 1},      {"B", 1},         {"K", KIB},        {"KB", KIB},       {"KiB", KIB},
        {"M", MIB},   {"MB", MIB},      {"MiB", MIB},      {"G", GIB},        {"GB", GIB},
        {"GiB", GIB}, {"T", KIB * GIB}, {"TB", KIB * GIB}, {"TiB", KIB * GIB}};
    double amount;
    if (!parse_scaled(text, units, COUNT_OF(units), &amount))
        return false;
    *bytes = (uint64_t)amount;
    return true;
}

bool parse_percent(const char *text, double *share)
{
    static const struct unit percent = {"%", 1};
    double amount;
    if (!parse_scaled(text, &percent, 1, &amount) || amount > 100)
        return false;
    *share = amount / 100;
    return true;
}
