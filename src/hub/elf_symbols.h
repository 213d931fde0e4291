/* elf_symbols.h: which function of a program or library holds an address. */
#pragma once

#include <stdint.h>

struct elf_symbols;

/* Never fails: a file that cannot be read has no symbols. */
struct elf_symbols *elf_symbols_open(const char *path);
void elf_symbols_free(struct elf_symbols *symbols);
/* The demangled name, which the caller frees, or NULL. A stripped function gets no neighbour's. */
char *elf_symbols_find(const struct elf_symbols *symbols, uint64_t address);
