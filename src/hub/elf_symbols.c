#include "hub/elf_symbols.h"

#include <fcntl.h>
#include <gelf.h>
#include <unistd.h>

#include "base/memory.h"
#include "base/numbers.h"
#include "trace/names.h"

#define MAX_SYMBOL_BYTES (16 * KIB)

struct function {
    uint64_t address;
    uint32_t size;
    uint32_t name; /* offset in the string table */
};

/* Names stay on disk: PyTorch's run to hundreds of megabytes, and we need a few thousand. */
struct elf_symbols {
    int fd;
    uint64_t names_offset;
    VECTOR(struct function) functions;
};

static Elf_Scn *find_section(Elf *elf, uint32_t type, GElf_Shdr *header)
{
    for (Elf_Scn *section = NULL; (section = elf_nextscn(elf, section));)
        if (gelf_getshdr(section, header) && header->sh_type == type)
            return section;
    return NULL;
}

static void read_functions(struct elf_symbols *symbols, Elf *elf)
{
    GElf_Shdr header, names;
    Elf_Scn *table = find_section(elf, SHT_SYMTAB, &header);
    if (!table)
        table = find_section(elf, SHT_DYNSYM, &header);
    Elf_Data *data = table ? elf_getdata(table, NULL) : NULL;
    if (!data || !gelf_getshdr(elf_getscn(elf, header.sh_link), &names))
        return;
    symbols->names_offset = names.sh_offset;
    GElf_Sym symbol;
    for (int i = 0; gelf_getsym(data, i, &symbol); i++)
        if (GELF_ST_TYPE(symbol.st_info) == STT_FUNC && symbol.st_shndx != SHN_UNDEF &&
            symbol.st_size > 0)
            vector_push(
                &symbols->functions,
                (struct function){symbol.st_value, (uint32_t)symbol.st_size, symbol.st_name});
}

static int by_address(const void *a, const void *b)
{
    return COMPARE(((const struct function *)a)->address, ((const struct function *)b)->address);
}

struct elf_symbols *elf_symbols_open(const char *path)
{
    struct elf_symbols *symbols = xcalloc(1, sizeof *symbols);
    symbols->fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    elf_version(EV_CURRENT);
    /* Read, not mapped: a library that is overwritten meanwhile must not crash the hub. */
    Elf *elf = symbols->fd >= 0 ? elf_begin(symbols->fd, ELF_C_READ, NULL) : NULL;
    if (elf)
        read_functions(symbols, elf);
    elf_end(elf);
    vector_sort(&symbols->functions, by_address);
    return symbols;
}

void elf_symbols_free(struct elf_symbols *symbols)
{
    if (symbols->fd >= 0)
        close(symbols->fd);
    vector_free(&symbols->functions);
    free(symbols);
}

static int locate(const void *key, const void *element)
{
    uint64_t address = *(const uint64_t *)key;
    const struct function *function = element;
    return address < function->address ? -1 : address - function->address >= function->size;
}

char *elf_symbols_find(const struct elf_symbols *symbols, uint64_t address)
{
    if (symbols->functions.count == 0)
        return NULL;
    const struct function *function = bsearch(&address, symbols->functions.at,
                                              symbols->functions.count, sizeof *function, locate);
    char name[MAX_SYMBOL_BYTES];
    ssize_t size = function ? pread(symbols->fd, name, sizeof name - 1,
                                    (off_t)(symbols->names_offset + function->name))
                            : 0;
    if (size <= 0)
        return NULL;
    name[size] = 0;
    return demangle(name);
}
