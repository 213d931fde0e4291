/* graphs.h: the stack that captured each node of a CUDA graph. Thread-safe and bounded: with about
 * a million nodes, older ones are forgotten. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

bool graphs_init(void);
void graphs_remember(uint64_t node, uint32_t stack);
/* 0 if it is not known. */
uint32_t graphs_stack(uint64_t node);
