#include "hub/symbols.h"

#include "base/hash.h"
#include "hub/elf_symbols.h"

/* Each holds a descriptor, and a job that compiles as it runs can load thousands. */
#define MAX_OPEN_MODULES 128

struct lookup {
    uint32_t frame;
    const char *module; /* the catalog's, so equal paths are equal pointers */
    uint64_t address;
    char *function;
};

struct lookup_task {
    struct task task;
    struct symbols *symbols;
    VECTOR(struct lookup) lookups;
};

struct symbols {
    struct catalog *catalog;
    struct worker *worker;
    struct map frames; /* by a hash of module and address */
    struct lookup_task *gathering;

    /* Touched by the worker alone; the most recently used is first. */
    struct open_module {
        const char *path;
        struct elf_symbols *table;
    } open[MAX_OPEN_MODULES];
};

struct symbols *symbols_new(struct catalog *catalog, struct worker *worker)
{
    struct symbols *symbols = xcalloc(1, sizeof *symbols);
    symbols->catalog = catalog;
    symbols->worker = worker;
    return symbols;
}

static const struct elf_symbols *open_module(struct symbols *symbols, const char *path)
{
    size_t place = 0;
    while (place + 1 < MAX_OPEN_MODULES && symbols->open[place].path &&
           symbols->open[place].path != path)
        place++;
    struct open_module module = symbols->open[place];
    if (module.path != path) {
        if (module.table)
            elf_symbols_free(module.table);
        module = (struct open_module){path, elf_symbols_open(path)};
    }
    for (; place > 0; place--)
        symbols->open[place] = symbols->open[place - 1];
    symbols->open[0] = module;
    return module.table;
}

static void look_up(struct task *generic)
{
    struct lookup_task *task = (struct lookup_task *)generic;
    for (size_t i = 0; i < task->lookups.count; i++) {
        struct lookup *lookup = &task->lookups.at[i];
        /* A return address may be just past the function that made the call. */
        lookup->function =
            elf_symbols_find(open_module(task->symbols, lookup->module), lookup->address - 1);
    }
}

static void name_frames(struct task *generic)
{
    struct lookup_task *task = (struct lookup_task *)generic;
    struct catalog *catalog = task->symbols->catalog;
    for (size_t i = 0; i < task->lookups.count; i++) {
        const struct lookup *lookup = &task->lookups.at[i];
        if (lookup->function) {
            struct gputop_frame *frame = catalog_edit(catalog, GPUTOP_DEF_FRAME, lookup->frame);
            frame->function = catalog_string(catalog, lookup->function);
        }
        free(lookup->function);
    }
    vector_free(&task->lookups);
}

static uint32_t add_frame(struct symbols *symbols, uint32_t module, uint64_t address)
{
    struct gputop_frame frame = {.address = address, .kind = GPUTOP_FRAME_NATIVE, .module = module};
    uint32_t id = catalog_add(symbols->catalog, GPUTOP_DEF_FRAME, &frame);
    if (module == 0)
        return id;
    if (!symbols->gathering) {
        symbols->gathering = xcalloc(1, sizeof *symbols->gathering);
        symbols->gathering->task = (struct task){.run = look_up, .finish = name_frames};
        symbols->gathering->symbols = symbols;
    }
    vector_push(&symbols->gathering->lookups,
                (struct lookup){id, catalog_text(symbols->catalog, module), address, NULL});
    return id;
}

uint32_t symbols_frame(struct symbols *symbols, uint32_t module, uint64_t address)
{
    for (uint64_t key = hash_number(module) + address;; key++) {
        uint64_t *id = map_slot(&symbols->frames, key);
        if (*id == 0)
            *id = add_frame(symbols, module, address);
        const struct gputop_frame *frame = catalog_frame(symbols->catalog, (uint32_t)*id);
        if (frame->module == module && frame->address == address)
            return (uint32_t)*id;
    }
}

void symbols_flush(struct symbols *symbols)
{
    if (symbols->gathering)
        worker_submit(symbols->worker, &symbols->gathering->task);
    symbols->gathering = NULL;
}
