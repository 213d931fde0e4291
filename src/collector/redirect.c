#include "collector/redirect.h"

#include <dlfcn.h>
#include <limits.h>
#include <link.h>
#include <stdint.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#define MAX_NAMESAKES 1024
#define PAGE_BYTES ((uintptr_t)getpagesize())
#if defined(__aarch64__)
#define IS_IMPORT(type) ((type) == R_AARCH64_JUMP_SLOT || (type) == R_AARCH64_GLOB_DAT)
#else
#define IS_IMPORT(type) ((type) == R_X86_64_JUMP_SLOT || (type) == R_X86_64_GLOB_DAT)
#endif

struct page {
    uintptr_t start;
    int protection; /* 0 until it is found */
};

static int find_protection(struct dl_phdr_info *info, size_t size, void *argument)
{
    (void)size;
    struct page *page = argument;
    bool is_sealed = false;
    for (const ElfW(Phdr) *segment = info->dlpi_phdr; segment < info->dlpi_phdr + info->dlpi_phnum;
         segment++) {
        uintptr_t start = info->dlpi_addr + segment->p_vaddr, end = start + segment->p_memsz;
        if (page->start + PAGE_BYTES <= start || page->start >= end)
            continue;
        if (segment->p_type == PT_LOAD)
            page->protection = PROT_READ | (segment->p_flags & PF_W ? PROT_WRITE : 0) |
                               (segment->p_flags & PF_X ? PROT_EXEC : 0);
        /* The loader seals only whole pages. */
        is_sealed |= segment->p_type == PT_GNU_RELRO && page->start + PAGE_BYTES <= end;
    }
    if (is_sealed)
        page->protection = PROT_READ;
    return page->protection;
}

/* The page stays executable if it was: older CUPTIs keep their symbols among their code. */
static bool write_word(uintptr_t *word, uintptr_t value)
{
    struct page page = {.start = (uintptr_t)word & ~(PAGE_BYTES - 1)};
    dl_iterate_phdr(find_protection, &page);
    bool is_writable = page.protection & PROT_WRITE;
    if (!is_writable && (page.protection == 0 || mprotect((void *)page.start, PAGE_BYTES,
                                                          page.protection | PROT_WRITE) != 0))
        return false;
    __atomic_store_n(word, value, __ATOMIC_RELEASE);
    if (!is_writable)
        mprotect((void *)page.start, PAGE_BYTES, page.protection);
    return true;
}

/* A walk over the slots in which an object keeps the addresses of what it calls. */
struct imports {
    uintptr_t base;
    ElfW(Sym) * symbols;
    const char *names;
    const uint32_t *gnu_hash;
    struct {
        const ElfW(Rela) * at, *end;
    } tables[2];
    const char *name; /* of the last slot */
};

static struct imports imports_of(uintptr_t base, const ElfW(Dyn) * dynamic)
{
    uintptr_t values[DT_NUM] = {0}, relative_count = 0, gnu_hash = 0;
    for (; dynamic && dynamic->d_tag != DT_NULL; dynamic++) {
        if (dynamic->d_tag > 0 && dynamic->d_tag < DT_NUM)
            values[dynamic->d_tag] = dynamic->d_un.d_val;
        else if (dynamic->d_tag == DT_RELACOUNT)
            relative_count = dynamic->d_un.d_val;
        else if (dynamic->d_tag == DT_GNU_HASH)
            gnu_hash = dynamic->d_un.d_val;
    }
    /* The loader has added the base already, unless it could not write there. */
#define ADDRESS(value) ((value) < base ? (value) + base : (value))
    uintptr_t calls = ADDRESS(values[DT_JMPREL]), data = ADDRESS(values[DT_RELA]);
    return (struct imports){.base = base,
                            .symbols = (void *)ADDRESS(values[DT_SYMTAB]),
                            .names = (void *)ADDRESS(values[DT_STRTAB]),
                            .gnu_hash = gnu_hash ? (void *)ADDRESS(gnu_hash) : NULL,
                            .tables = {{(void *)calls, (void *)(calls + values[DT_PLTRELSZ])},
                                       {(void *)(data + relative_count * sizeof(ElfW(Rela))),
                                        (void *)(data + values[DT_RELASZ])}}};
#undef ADDRESS
}

static uintptr_t *next_slot(struct imports *imports)
{
    for (int table = 0; table < 2; table++) {
        while (imports->tables[table].at < imports->tables[table].end) {
            const ElfW(Rela) *entry = imports->tables[table].at++;
            if (!IS_IMPORT(ELF64_R_TYPE(entry->r_info)))
                continue;
            imports->name = imports->names + imports->symbols[ELF64_R_SYM(entry->r_info)].st_name;
            return (uintptr_t *)(imports->base + entry->r_offset);
        }
    }
    return NULL;
}

static const struct link_map *map_of(void *library)
{
    static const struct link_map none;
    const struct link_map *map;
    return library && dlinfo(library, RTLD_DI_LINKMAP, &map) == 0 ? map : &none;
}

void redirect_import(void *library, const char *name, void *replacement)
{
    struct imports imports = imports_of(map_of(library)->l_addr, map_of(library)->l_ld);
    for (uintptr_t *slot; (slot = next_slot(&imports));)
        if (strcmp(imports.name, name) == 0 && *slot != (uintptr_t)replacement)
            write_word(slot, (uintptr_t)replacement);
}

struct search {
    const struct redirection *all;
    size_t count;
    uintptr_t lowest, highest; /* of the originals */
    size_t objects_done, objects_seen;
    char path[PATH_MAX];
};

static void *replacement_for(const struct search *search, uintptr_t address)
{
    for (size_t i = 0; address >= search->lowest && address <= search->highest && i < search->count;
         i++)
        if (address == (uintptr_t)*search->all[i].original)
            return search->all[i].replacement;
    return NULL;
}

/* Stops at the next object that is bound to an original. */
static int find_caller(struct dl_phdr_info *info, size_t size, void *argument)
{
    (void)size;
    struct search *search = argument;
    if (search->objects_seen++ < search->objects_done)
        return 0;
    search->objects_done++;
    const ElfW(Dyn) *dynamic = NULL;
    for (int i = 0; i < info->dlpi_phnum; i++)
        if (info->dlpi_phdr[i].p_type == PT_DYNAMIC)
            dynamic = (void *)(info->dlpi_addr + info->dlpi_phdr[i].p_vaddr);
    struct imports imports = imports_of(info->dlpi_addr, dynamic);
    for (uintptr_t *slot; (slot = next_slot(&imports));)
        if (replacement_for(search, *slot))
            return snprintf(search->path, sizeof search->path, "%s", info->dlpi_name) >= 0;
    return 0;
}

static bool redirect_callers(const struct redirection *all, size_t count)
{
    static struct search search; /* too large for the stack of a thread that is not ours */
    search = (struct search){.all = all, .count = count, .lowest = UINTPTR_MAX};
    for (size_t i = 0; i < count; i++) {
        uintptr_t original = (uintptr_t)*all[i].original;
        search.lowest = original && original < search.lowest ? original : search.lowest;
        search.highest = original > search.highest ? original : search.highest;
    }
    bool is_whole = true;
    for (; dl_iterate_phdr(find_caller, &search); search.objects_seen = 0) {
        /* This waits for a thread that is still loading it, and would yet change its protection. */
        void *caller = dlopen(*search.path ? search.path : NULL, RTLD_LAZY | RTLD_NOLOAD);
        struct imports imports = imports_of(map_of(caller)->l_addr, map_of(caller)->l_ld);
        for (uintptr_t *slot; (slot = next_slot(&imports));) {
            void *replacement = replacement_for(&search, *slot);
            is_whole &= !replacement || write_word(slot, (uintptr_t)replacement);
        }
        if (caller)
            dlclose(caller);
    }
    return is_whole;
}

static bool redirect_symbol(const struct redirection *redirection, uintptr_t base)
{
    Dl_info info;
    ElfW(Sym) * symbol;
    return dladdr1(*redirection->original, &info, (void **)&symbol, RTLD_DL_SYMENT) && symbol &&
           strcmp(info.dli_sname, redirection->name) == 0 &&
           write_word(&symbol->st_value, (uintptr_t)redirection->replacement - base);
}

bool redirect_exports(void *library, const struct redirection *all, size_t count)
{
    for (size_t i = 0; i < count; i++)
        *all[i].original = dlsym(library, all[i].name);
    bool is_whole = true;
    for (size_t i = 0; i < count; i++)
        is_whole &= !*all[i].original || redirect_symbol(&all[i], map_of(library)->l_addr);
    return redirect_callers(all, count) && is_whole;
}

/* Only the hash table tells where the symbols end: with the last chain, whose last link is odd. */
static size_t count_symbols(const uint32_t *table)
{
    uint32_t bucket_count = table[0], first_hashed = table[1], filter_words = table[2], last = 0;
    const uint32_t *buckets = table + 4 + filter_words * (sizeof(ElfW(Addr)) / sizeof *table);
    for (uint32_t i = 0; i < bucket_count; i++)
        last = buckets[i] > last ? buckets[i] : last;
    if (last < first_hashed)
        return first_hashed;
    while (buckets[bucket_count + last - first_hashed] % 2 == 0)
        last++;
    return last + 1;
}

bool redirect_to_namesakes(void *library, const char *prefix, void *other)
{
    static struct redirection all[MAX_NAMESAKES];
    static void *originals[MAX_NAMESAKES];
    struct imports tables = imports_of(map_of(library)->l_addr, map_of(library)->l_ld);
    size_t symbol_count = tables.gnu_hash ? count_symbols(tables.gnu_hash) : 0, count = 0;
    bool is_whole = symbol_count > 0;
    for (size_t i = 0; i < symbol_count && count < MAX_NAMESAKES; i++) {
        ElfW(Sym) *symbol = &tables.symbols[i];
        const char *name = tables.names + symbol->st_name;
        void *namesake = NULL;
        if (symbol->st_shndx != SHN_UNDEF && strncmp(name, prefix, strlen(prefix)) == 0)
            namesake = dlsym(other, name);
        if (!namesake)
            continue;
        originals[count] = (void *)(tables.base + symbol->st_value);
        all[count] = (struct redirection){name, namesake, &originals[count]};
        count++;
        is_whole &= write_word(&symbol->st_value, (uintptr_t)namesake - tables.base);
    }
    return redirect_callers(all, count) && is_whole;
}
