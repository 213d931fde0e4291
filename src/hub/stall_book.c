#include "hub/stall_book.h"

#include <inttypes.h>
#include <string.h>

#include "base/hash.h"
#include "base/text.h"
#include "base/thread.h"
#include "cubin/cubin.h"
#include "cubin/nvdisasm.h"
#include "trace/inspection.h"
#include "trace/names.h"

#define MAX_STALLS 200000
#define MAX_HELD_BYTES (512 * MIB)
#define MOST_KERNELS 16 /* among which a function's samples are shared */
/* A PyTorch job has dozens of cubins, and nvdisasm takes half a second for each. */
#define AT_ONCE 6
#define REASON_PREFIX "smsp__pcsamp_warps_issue_stalled_"

struct sampled {
    uint64_t cubin, samples;
    uint32_t function, reason; /* strings of the batch */
    uint32_t offset;
};

struct image {
    uint64_t id;
    uint32_t size;
    struct bytes bytes;
};

/* One inspection's worth. The worker has it to itself, and leaves the stalls in its catalog. */
struct batch {
    struct task task;
    struct stall_book *book;
    struct catalog *catalog;
    VECTOR(struct sampled) samples;
    struct map places; /* by a hash of all but the count */
    VECTOR(struct image) images;
    size_t held_bytes;
    bool lacks_nvdisasm, lacks_cubin, is_full;
};

struct stall_book {
    struct trace *trace;
    struct recorder *recorder;
    struct worker *worker; /* once it is needed */
    struct batch *open;
    struct map recorded; /* by cubin */
    bool keeps_to_traced;
};

/* One cubin's part of a batch. */
struct lookup {
    struct batch *batch;
    const struct sampled *samples;
    size_t count;
    const struct image *image; /* or NULL */
    struct cubin *cubin;       /* likewise */
    uint32_t module;
    struct map kernel_samples; /* by the address of a section: 1 + those in it */
    struct map short_names;    /* by where the mangled one lies */
    struct device_path path;
    pthread_t thread;
    bool has_thread;
    /* The thread's, until it is joined. */
    VECTOR(uint32_t) symbols;
    struct bytes disassembly;
    bool lacks_nvdisasm;
};

struct stall_book *stall_book_new(struct trace *trace, struct recorder *recorder,
                                  bool keeps_to_traced)
{
    struct stall_book *book = xcalloc(1, sizeof *book);
    *book = (struct stall_book){
        .trace = trace, .recorder = recorder, .keeps_to_traced = keeps_to_traced};
    return book;
}

static struct batch *open_batch(struct stall_book *book)
{
    if (!book->open) {
        book->open = xcalloc(1, sizeof *book->open);
        *book->open = (struct batch){.book = book, .catalog = catalog_new()};
    }
    return book->open;
}

void stall_book_add(struct stall_book *book, const struct wire_stall *stall, const char *function,
                    const char *reason)
{
    struct batch *batch = open_batch(book);
    reason += starts_with(reason, REASON_PREFIX) ? strlen(REASON_PREFIX) : 0;
    struct sampled one = {.cubin = stall->cubin,
                          .function = catalog_string(batch->catalog, function),
                          .reason = catalog_string(batch->catalog, reason),
                          .offset = stall->offset};
    uint64_t key =
        hash_number(hash_number(one.cubin) + map_key(one.function, one.reason)) + one.offset;
    uint64_t place = map_get(&batch->places, key);
    if (place == 0 || place > batch->samples.count) {
        if ((batch->is_full = batch->samples.count >= MAX_STALLS))
            return;
        vector_push(&batch->samples, one);
        *map_slot(&batch->places, key) = place = batch->samples.count;
    }
    batch->samples.at[place - 1].samples += stall->samples;
}

/* A collector that a stalled hub cuts short begins that cubin again. */
static void drop_unfinished_image(struct batch *batch)
{
    struct image *last = batch->images.count ? &batch->images.at[batch->images.count - 1] : NULL;
    if (!last || last->bytes.count == last->size)
        return;
    batch->held_bytes -= MAX(last->size, KIB);
    vector_free(&last->bytes);
    batch->images.count--;
}

bool stall_book_add_piece(struct stall_book *book, struct cursor payload)
{
    struct batch *batch = open_batch(book);
    struct wire_cubin piece;
    if (!cursor_read(&payload, &piece, sizeof piece) || piece.size > MAX_CUBIN_BYTES)
        return false;
    if (piece.offset == 0)
        drop_unfinished_image(batch);
    if (piece.offset == 0 && (batch->held_bytes += MAX(piece.size, KIB)) <= MAX_HELD_BYTES)
        vector_push(&batch->images, (struct image){.id = piece.id, .size = piece.size});
    struct image *image = batch->images.count ? &batch->images.at[batch->images.count - 1] : NULL;
    if (!image || image->id != piece.id)
        return true;
    if (piece.offset != image->bytes.count || payload.left > image->size - image->bytes.count)
        return false;
    bytes_append(&image->bytes, payload.at, payload.left);
    if (image->bytes.count == image->size && (*map_slot(&book->recorded, image->id))++ == 0)
        recorder_add_cubin(book->recorder, image->id, &image->bytes);
    return true;
}

/* A function that was copied for one caller has a "$" and a number after its name. */
static char *demangle_device_name(const char *name)
{
    char *plain = xasprintf("%.*s", (int)(name[0] ? 1 + strcspn(name + 1, "$") : 0), name);
    char *full = demangle(plain);
    free(plain);
    return full;
}

static uint32_t short_name(struct lookup *lookup, const char *mangled)
{
    uint64_t *id = map_slot(&lookup->short_names, (uintptr_t)mangled);
    if (*id == 0) {
        char *full = demangle_device_name(mangled ? mangled : "?"),
             *brief = shorten_function_name(full);
        *id = catalog_string(lookup->batch->catalog, *brief ? brief : "?");
        free(brief);
        free(full);
    }
    return (uint32_t)*id;
}

static uint32_t push(struct catalog *catalog, uint32_t parent, struct gputop_frame frame)
{
    struct gputop_stack stack = {parent, catalog_intern(catalog, GPUTOP_DEF_FRAME, &frame)};
    return catalog_intern(catalog, GPUTOP_DEF_STACK, &stack);
}

static uint32_t push_joint(struct catalog *catalog, uint32_t parent, const char *text)
{
    return push(catalog, parent,
                (struct gputop_frame){.kind = GPUTOP_FRAME_JOINT,
                                      .function = catalog_string(catalog, text)});
}

static uint32_t push_path(struct lookup *lookup, uint32_t stack, uint64_t address,
                          const char *kernel)
{
    struct catalog *catalog = lookup->batch->catalog;
    cubin_trace(lookup->cubin, address, kernel, &lookup->path);
    for (size_t i = lookup->path.count; i-- > 0;) {
        const struct device_place *place = &lookup->path.at[i];
        const char *function = place->function ? place->function : "";
        if (strcmp(function, SEVERAL_CALLERS) == 0)
            stack = push_joint(catalog, stack, function);
        else if (place->line || strcmp(function, kernel) != 0)
            stack = push(catalog, stack,
                         (struct gputop_frame){
                             .kind = GPUTOP_FRAME_DEVICE,
                             .function = short_name(lookup, place->function),
                             .file = catalog_string(catalog, place->file ? place->file : ""),
                             .line = place->line});
    }
    return stack;
}

static void add_stall(struct lookup *lookup, const struct sampled *sampled, uint64_t address,
                      const char *kernel, bool is_shared)
{
    struct catalog *catalog = lookup->batch->catalog;
    const char *sass = address ? cubin_instruction(lookup->cubin, address) : NULL;
    uint32_t stack = is_shared ? push_joint(catalog, 0, "[estimated split]") : 0;
    stack = push(catalog, address ? push_path(lookup, stack, address, kernel) : stack,
                 (struct gputop_frame){.address = address ? (uint32_t)address : sampled->offset,
                                       .kind = GPUTOP_FRAME_INSTRUCTION,
                                       .module = lookup->module,
                                       .function = catalog_string(catalog, sass ? sass : "")});
    char *name = demangle(kernel);
    inspection_add_stall(catalog, (struct gputop_stall){catalog_string(catalog, name), stack,
                                                        sampled->reason, 0, sampled->samples});
    free(name);
}

/* 0 if it is not known. */
static uint64_t address_of(const struct lookup *lookup, const struct sampled *sampled)
{
    const char *function = catalog_text(lookup->batch->catalog, sampled->function);
    uint64_t start = lookup->cubin ? cubin_find(lookup->cubin, function) : 0;
    return start ? start + sampled->offset : 0;
}

/* A function that several kernels call is shared among them by their own samples. */
static void place_sample(struct lookup *lookup, const struct sampled *sampled)
{
    const char *kernels[MOST_KERNELS];
    uint64_t address = address_of(lookup, sampled), weights[MOST_KERNELS], all = 0, given = 0;
    size_t count = address ? cubin_kernels_of(lookup->cubin, address, kernels, MOST_KERNELS) : 0;
    for (size_t i = 0; i < count; i++)
        all += weights[i] = map_get(&lookup->kernel_samples, cubin_find(lookup->cubin, kernels[i]));
    if (all == 0) {
        add_stall(lookup, sampled, address,
                  count == 1 ? kernels[0] : catalog_text(lookup->batch->catalog, sampled->function),
                  false);
        return;
    }
    for (uint64_t i = 0, before = 0; i < count; i++) {
        struct sampled part = *sampled;
        before += weights[i];
        part.samples = (uint64_t)((long double)before / all * sampled->samples) - given;
        given += part.samples;
        if (part.samples > 0)
            add_stall(lookup, &part, address, kernels[i], weights[i] != all);
    }
}

static void *disassemble(void *argument)
{
    struct lookup *lookup = argument;
    lookup->lacks_nvdisasm = !nvdisasm_run(&lookup->image->bytes, lookup->symbols.at,
                                           lookup->symbols.count, &lookup->disassembly);
    return NULL;
}

/* Leaves nvdisasm running. */
static void begin_lookup(struct lookup *lookup)
{
    struct batch *batch = lookup->batch;
    for (size_t i = 0; i < batch->images.count; i++)
        if (batch->images.at[i].id == lookup->samples->cubin)
            lookup->image = &batch->images.at[i];
    char *module = xasprintf("%016" PRIx64 ".cubin", lookup->samples->cubin);
    lookup->module = catalog_string(batch->catalog, module);
    free(module);
    if (lookup->image)
        lookup->cubin = cubin_open(lookup->image->bytes.at, lookup->image->bytes.count);
    batch->lacks_cubin |= !lookup->cubin;
    for (size_t i = 0; i < lookup->count; i++) {
        uint64_t address = address_of(lookup, &lookup->samples[i]);
        if (address)
            *map_slot(&lookup->kernel_samples, address >> 32 << 32) +=
                MAX(lookup->samples[i].samples, 1);
    }
    for (size_t i = 0; i < lookup->kernel_samples.capacity; i++)
        if (lookup->kernel_samples.entries[i].value)
            vector_push(&lookup->symbols,
                        cubin_symbol_at(lookup->cubin, lookup->kernel_samples.entries[i].key));
    if (!lookup->image || lookup->symbols.count == 0 || batch->lacks_nvdisasm)
        return;
    lookup->has_thread = thread_start(&lookup->thread, "nvdisasm", disassemble, lookup);
    if (!lookup->has_thread)
        disassemble(lookup);
}

static void finish_lookup(struct lookup *lookup)
{
    if (lookup->has_thread)
        pthread_join(lookup->thread, NULL);
    lookup->batch->lacks_nvdisasm |= lookup->lacks_nvdisasm;
    if (lookup->disassembly.count > 0)
        cubin_read_disassembly(lookup->cubin, bytes_as_text(&lookup->disassembly));
    for (size_t i = 0; i < lookup->count; i++)
        place_sample(lookup, &lookup->samples[i]);
    cubin_free(lookup->cubin);
    map_free(&lookup->kernel_samples);
    map_free(&lookup->short_names);
    vector_free(&lookup->path);
    vector_free(&lookup->symbols);
    vector_free(&lookup->disassembly);
}

static int by_cubin(const void *a, const void *b)
{
    return COMPARE(((const struct sampled *)a)->cubin, ((const struct sampled *)b)->cubin);
}

static void look_up(struct task *task)
{
    struct batch *batch = (struct batch *)task;
    struct lookup lookups[AT_ONCE];
    size_t begun = 0, finished = 0;
    vector_sort(&batch->samples, by_cubin);
    for (size_t first = 0, end = 0; first < batch->samples.count; first = end) {
        while (end < batch->samples.count &&
               by_cubin(&batch->samples.at[end], &batch->samples.at[first]) == 0)
            end++;
        if (begun - finished == AT_ONCE)
            finish_lookup(&lookups[finished++ % AT_ONCE]);
        struct lookup *lookup = &lookups[begun++ % AT_ONCE];
        *lookup = (struct lookup){
            .batch = batch, .samples = batch->samples.at + first, .count = end - first};
        begin_lookup(lookup);
    }
    while (finished < begun)
        finish_lookup(&lookups[finished++ % AT_ONCE]);
}

static void drop_untraced_kernels(struct catalog *found, struct trace *trace)
{
    const struct totals *totals = usage_totals(&trace->usage);
    struct map names = {0}; /* of `found` */
    for (size_t i = 0; i < totals->tallies.count; i++) {
        const struct gputop_op *op = catalog_op(trace->catalog, totals->tallies.at[i].op);
        if (op->kind == GPUTOP_OP_KERNEL)
            *map_slot(&names, catalog_string(found, catalog_text(trace->catalog, op->name))) = 1;
    }
    for (uint32_t id = 1; id <= catalog_count(found, GPUTOP_DEF_STALL); id++)
        if (!map_get(&names, catalog_stall(found, id)->kernel))
            ((struct gputop_stall *)catalog_edit(found, GPUTOP_DEF_STALL, id))->samples = 0;
    map_free(&names);
}

static void publish(struct task *task)
{
    struct batch *batch = (struct batch *)task;
    struct trace *trace = batch->book->trace;
    struct import import = {.to = trace->catalog, .from = batch->catalog};
    if (batch->book->keeps_to_traced)
        drop_untraced_kernels(batch->catalog, trace);
    if (catalog_count(trace->catalog, GPUTOP_DEF_STALL) < MAX_STALLS)
        inspection_import(&import, 0);
    else
        batch->is_full = true;
    if (batch->is_full)
        trace_add_notice(trace,
                         "Some PC samples are left out: they fell on too many instructions.");
    if (batch->lacks_cubin)
        trace_add_notice(trace, "Some PC samples have no lines or instructions: their code was "
                                "unloaded, or loaded before tracing began, or its process died.");
    if (batch->lacks_nvdisasm)
        trace_add_notice(trace,
                         "PC samples show no SASS: put the CUDA toolkit's nvdisasm on PATH.");
    for (size_t i = 0; i < batch->images.count; i++)
        vector_free(&batch->images.at[i].bytes);
    vector_free(&batch->images);
    vector_free(&batch->samples);
    map_free(&batch->places);
    map_free(&import.done);
    catalog_free(batch->catalog);
}

void stall_book_close(struct stall_book *book)
{
    if (!book->open)
        return;
    if (!book->worker)
        book->worker = worker_new("cubins");
    book->open->task = (struct task){.run = look_up, .finish = publish};
    worker_submit(book->worker, &book->open->task);
    book->open = NULL;
}

bool stall_book_poll(struct stall_book *book)
{
    if (book->worker)
        worker_collect(book->worker);
    return book->worker && worker_backlog(book->worker) > 0;
}
