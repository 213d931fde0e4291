#include "analysis/diff_run.h"

#include <math.h>

#include "analysis/finding.h"
#include "base/text.h"
#include "trace/kernel_class.h"

/* Neighbouring steps are alike, so a long run has no more independent samples than this. */
#define STRETCHES 16
#define P99_IN_DEVIATIONS 2.33

void diff_totals_add(struct diff_totals *totals, struct diff_total more)
{
    uint64_t *place = map_slot(&totals->places, more.key);
    if (*place == 0) {
        vector_push(&totals->all, more);
        *place = totals->all.count;
        return;
    }
    struct diff_total *total = &totals->all.at[*place - 1];
    total->count += more.count;
    total->ns += more.ns;
    total->variance += more.variance;
}

struct diff_total diff_totals_find(const struct diff_totals *totals, uint32_t key)
{
    uint64_t place = map_get(&totals->places, key);
    return place ? totals->all.at[place - 1] : (struct diff_total){0};
}

void diff_totals_free(struct diff_totals *totals)
{
    vector_free(&totals->all);
    map_free(&totals->places);
}

static struct measure measure_steps(const struct account *account)
{
    struct step_class steps = account_steps(account);
    double mean_ns = (double)steps.total_ns / (double)MAX(steps.count, 1), squares = 0, all = 0;
    size_t batches = account->batches.count, stretches = MIN(batches, STRETCHES);
    for (size_t stretch = 0, i = 0; stretch < stretches; stretch++) {
        double count = 0, ns = 0;
        for (; i < (stretch + 1) * batches / stretches; i++) {
            count += (double)account->batches.at[i].count;
            ns += (double)account->batches.at[i].total_ns;
        }
        squares += pow(ns - count * mean_ns, 2) / MAX(count, 1);
        all += count;
    }
    if (stretches < FEWEST_STEPS || all == 0)
        return (struct measure){.value = mean_ns, .is_unsure = true};
    double freedom = (double)stretches - 1;
    return (struct measure){mean_ns, squares / freedom / all, freedom, false};
}

static bool has_events_of(const struct status *status, const struct account_head *head)
{
    return status->events_to_ns > status->events_from_ns &&
           status->complete_from_ns <= (int64_t)head->from_ns &&
           (status->complete_to_ns == 0 || status->complete_to_ns > (int64_t)head->to_ns);
}

bool diff_run_open(struct diff_run *run, struct source *source, const struct account *account,
                   struct error *err)
{
    *run = (struct diff_run){.steps = account_steps(account), .step_ns = measure_steps(account)};
    if (!source_ask_status(source, &run->status, err))
        return false;
    for (uint32_t id = 1; id <= catalog_count(run->status.catalog, GPUTOP_DEF_DEVICE); id++)
        run->gpus += catalog_device(run->status.catalog, id)->last_ns != 0;
    bool has_events = has_events_of(reply_status(&run->status), &account->head);
    run->best_basis = run->steps.count == 0 || run->steps.total_ns == 0 ? BASIS_WHOLE_RUN
                      : has_events                                      ? BASIS_STEADY_STEPS
                                                                        : BASIS_ALL_STEPS;
    return true;
}

static struct diff_total named(struct catalog *strings, const char *key, const char *name)
{
    return (struct diff_total){.key = catalog_string(strings, key),
                               .name = catalog_string(strings, name)};
}

/* Classes of one role count as one, since their kernels are the very thing that may have changed.
 */
static void add_classes(struct diff_run *run, const struct account *account,
                        struct catalog *strings)
{
    static const char *const roles[] = {
        [ROLE_USUAL] = "usual", [ROLE_DECODE] = "decode", [ROLE_PREFILL] = "prefill"};
    for (size_t i = 1; i < account->classes.count; i++) {
        const struct step_class *class = &account->classes.at[i];
        const char *role =
            class->role < COUNT_OF(roles) && roles[class->role] ? roles[class->role] : "other";
        struct diff_total total = named(strings, role, role);
        double deviation = ((double)class->p99_ns - (double)class->p50_ns) / P99_IN_DEVIATIONS;
        total.count = (double)class->count;
        total.ns = (double)class->total_ns;
        total.variance = pow(deviation * total.count, 2) / CLAMP(total.count, 1, STRETCHES);
        diff_totals_add(&run->tables[TABLE_CLASSES], total);
    }
}

/* Causes add up to the step, so each is taken to vary as that does, and by its worst instance. */
static void add_causes(struct diff_run *run, const struct account *account, enum diff_basis basis,
                       struct catalog *strings)
{
    double ns[CAUSES] = {0}, worst_ns[CAUSES] = {0};
    for (size_t i = 0; i < account->charges.count; i++) {
        const struct charge *charge = &account->charges.at[i];
        if (basis == BASIS_WHOLE_RUN || charge->phase == IN_STEADY_STATE) {
            ns[charge->cause] += (double)charge->ns;
            worst_ns[charge->cause] = MAX(worst_ns[charge->cause], (double)charge->worst_ns);
        }
    }
    for (uint64_t cause = 0; cause < CAUSES; cause++) {
        if (ns[cause] == 0 || cause == CAUSE_NOT_TRACED || cause == CAUSE_NOT_ANALYSED)
            continue;
        char *name =
            xasprintf("%s%s", cause_is_idle(cause) ? "idle, " : "", cause_description(cause));
        struct diff_total total = named(strings, cause_name(cause), name);
        total.ns = ns[cause];
        total.variance = run->step_ns.variance * pow(run->steps_in_causes * run->gpus, 2) +
                         (cause_is_idle(cause) ? pow(worst_ns[cause], 2) : 0);
        diff_totals_add(&run->tables[TABLE_CAUSES], total);
        free(name);
    }
}

/* Of one duration. */
static double histogram_variance(const struct name_total *row)
{
    struct duration_range range = histogram_range(row);
    double count = 0, sum = 0, squares = 0;
    for (int bin = 0; bin < HISTOGRAM_BINS; bin++) {
        double ns = range.low_ns * pow(range.high_ns / range.low_ns, (bin + 0.5) / HISTOGRAM_BINS);
        count += (double)row->histogram[bin];
        sum += (double)row->histogram[bin] * ns;
        squares += (double)row->histogram[bin] * ns * ns;
    }
    return count > 1 ? MAX(squares - sum * sum / count, 0) / (count - 1) : 0;
}

/* Short names have lost the parameters and lambdas' numbers that vary between library versions. */
static struct diff_total named_for_op(struct catalog *strings, const struct catalog *catalog,
                                      uint32_t id)
{
    const struct gputop_op *op = catalog_op(catalog, id);
    const char *name = catalog_text(catalog, op->name);
    bool has_short_name = op->kind == GPUTOP_OP_KERNEL && op->short_name;
    return named(strings, has_short_name ? catalog_text(catalog, op->short_name) : name, name);
}

static void add_work(struct diff_run *run, const struct reply *totals, struct catalog *strings)
{
    for (size_t i = 0; i < REPLY_COUNT(totals, struct name_total); i++) {
        const struct name_total *row = &REPLY_ROWS(totals, struct name_total)[i];
        struct diff_total total = named_for_op(strings, totals->catalog, row->op);
        total.count = (double)row->count;
        total.ns = (double)row->total_ns;
        total.variance = total.count * histogram_variance(row);
        bool is_collective =
            classify_kernel(catalog_text(strings, total.name)) == KERNEL_COMMUNICATION;
        diff_totals_add(&run->tables[is_collective ? TABLE_COLLECTIVES : TABLE_KERNELS], total);
    }
}

/* With neither folder nor line, which differ between two checkouts. */
static uint32_t function_of(struct outliner *outliner, uint32_t stack, struct catalog *strings)
{
    struct place_in_code place = place_of_stack(outliner, stack);
    const char *function = place.function ? place.function : "[no function of yours]";
    char *label =
        place.file ? xasprintf("%s (%s)", function, path_name(place.file)) : xstrdup(function);
    uint32_t id = catalog_string(strings, label);
    free(label);
    place_free(&place);
    return id;
}

static double variance_of_one(const struct diff_run *run, uint32_t key)
{
    struct diff_total work = diff_totals_find(&run->tables[TABLE_KERNELS], key);
    if (work.count == 0)
        work = diff_totals_find(&run->tables[TABLE_COLLECTIVES], key);
    return work.variance / MAX(work.count, 1);
}

static void add_functions(struct diff_run *run, const struct reply *sites,
                          const struct frame_rules *rules, struct catalog *strings)
{
    struct frame_rules folding = *rules;
    folding.all = false;
    struct outliner outliner = {.catalog = sites->catalog, .rules = &folding};
    for (size_t i = 0; i < REPLY_COUNT(sites, struct stack_total); i++) {
        const struct stack_total *site = &REPLY_ROWS(sites, struct stack_total)[i];
        uint32_t function = function_of(&outliner, site->stack, strings);
        struct diff_total total = {function, function, (double)site->count, (double)site->total_ns,
                                   0};
        bool on_cpu = catalog_op(sites->catalog, site->op)->kind == GPUTOP_OP_RUNNING;
        /* Samples fall by chance, so their number varies by its root. */
        total.variance =
            on_cpu ? total.ns * total.ns / MAX(total.count, 1)
                   : total.count *
                         variance_of_one(run, named_for_op(strings, sites->catalog, site->op).key);
        diff_totals_add(&run->tables[on_cpu ? TABLE_CPU_FUNCTIONS : TABLE_GPU_FUNCTIONS], total);
    }
    outliner_free(&outliner);
}

/* Totals have the work of steps that came too fast to be analysed, and so were not counted. */
static double count_steps_in_totals(const struct account *account, enum diff_basis basis)
{
    struct time_split split = account_split(account, 0, STEADY_STATE);
    double missed = (double)split.ns[CAUSE_NOT_ANALYSED] / (double)MAX(split.known_ns, 1);
    return (double)account_steps(account).count * (1 + missed) +
           (basis == BASIS_ALL_STEPS ? (double)account->head.warm_up_steps : 0);
}

bool diff_run_add_up(struct diff_run *run, struct source *source, const struct account *account,
                     enum diff_basis basis, const struct frame_rules *rules,
                     struct catalog *strings, struct error *err)
{
    static const uint32_t kinds[] = {GPUTOP_OP_KERNEL, GPUTOP_OP_MEMCPY, GPUTOP_OP_MEMSET};
    run->steps_in_totals = run->steps_in_causes = 1;
    if (basis != BASIS_WHOLE_RUN) {
        run->steps_in_totals = count_steps_in_totals(account, basis);
        run->steps_in_causes = (double)run->steps.count;
        add_classes(run, account, strings);
    }
    add_causes(run, account, basis, strings);

    struct query query = {.kind = QUERY_TOTALS, WHOLE_RUN};
    if (basis == BASIS_STEADY_STEPS) {
        /* What ends just as the window begins belongs to the step before. */
        query.from_ns = (int64_t)account->head.from_ns + 1;
        query.to_ns = (int64_t)account->head.to_ns;
    }
    struct reply reply = {0};
    for (size_t i = 0; i < COUNT_OF(kinds); i++) {
        query.op_kind = kinds[i];
        if (!source_ask(source, &query, &reply, err))
            return false;
        add_work(run, &reply, strings);
    }
    query.kind = QUERY_SITES;
    query.op_kind = 0;
    if (!source_ask(source, &query, &reply, err))
        return false;
    add_functions(run, &reply, rules, strings);
    reply_free(&reply);
    return true;
}

void diff_run_free(struct diff_run *run)
{
    reply_free(&run->status);
    for (int table = 0; table < DIFF_TABLES; table++)
        diff_totals_free(&run->tables[table]);
}
