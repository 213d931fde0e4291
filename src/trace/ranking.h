/* ranking.h: from totals to the replies that rank names and stacks. */
#pragma once

#include "trace/totals.h"

/* Answers QUERY_TOTALS, QUERY_STACKS or QUERY_SITES from the totals of the query's window. */
void rank_totals(const struct totals *totals, const struct query *query, struct import *import,
                 struct reply *reply);
