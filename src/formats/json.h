/* json.h: writing JSON values. */
#pragma once

#include "base/bytes.h"

/* With its quotes. Invalid UTF-8 becomes U+FFFD, and nothing that a terminal would act on stays
 * raw. */
void json_put_string(struct bytes *out, const char *text);
void json_put_number(struct bytes *out, uint64_t value);
/* Nanoseconds as microseconds with three decimals, exactly. */
void json_put_microseconds(struct bytes *out, uint64_t ns);
