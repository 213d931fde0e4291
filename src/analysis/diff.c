#include "analysis/diff.h"

#include <math.h>

#include "analysis/diff_numbering.h"

/* Two runs of the same job differ by more than the steps within either suggest. So a change must
 * also be this share of a step, or of both its own row and its whole table. */
#define LEAST_OF_STEP 0.01
#define LEAST_OF_ROW 0.02
#define LEAST_OF_TABLE 0.005
/* Small work that one run lacks is new or gone only if that run should have had this many. */
#define EXPECTED_CALLS 3
/* A few long stalls fail any test of means. They count if they take this share of the GPU's time,
 * and the other run has under that share of them. */
#define TELLING_SHARE 0.05

static enum change judge(struct diff_row *row, const struct measure measures[SIDES],
                         double least_ns)
{
    for (int side = 0; side < SIDES; side++)
        row->ns[side] = measures[side].value;
    double difference = row->ns[AFTER] - row->ns[BEFORE];
    bool is_unsure = measures[BEFORE].is_unsure || measures[AFTER].is_unsure;
    row->noise_ns = is_unsure ? 0 : noise_between(measures[BEFORE], measures[AFTER]);
    if (fabs(difference) <= MAX(least_ns, row->noise_ns))
        return CHANGE_NONE;
    return is_unsure ? CHANGE_UNSURE : difference > 0 ? CHANGE_SLOWER : CHANGE_FASTER;
}

static void compare_steps(struct diff *diff)
{
    struct measure measures[SIDES] = {diff->runs[BEFORE].step_ns, diff->runs[AFTER].step_ns};
    struct diff_row *row = &diff->step;
    for (int side = 0; side < SIDES; side++)
        row->calls[side] = (double)diff->runs[side].steps.count;
    row->change = judge(row, measures, LEAST_OF_STEP * measures[BEFORE].value);
    if (measures[BEFORE].is_unsure || measures[AFTER].is_unsure)
        row->change = CHANGE_UNSURE;
}

static bool counts_launches(enum diff_table table)
{
    return table == TABLE_KERNELS || table == TABLE_COLLECTIVES || table == TABLE_GPU_FUNCTIONS;
}

static double divisor_of(const struct diff_run *run, enum diff_table table,
                         const struct diff_total *total)
{
    if (table == TABLE_CLASSES)
        return MAX(total->count, 1);
    return (table == TABLE_CAUSES ? run->steps_in_causes : run->steps_in_totals) *
           MAX(run->gpus, 1);
}

static struct measure measure_of(const struct diff_run *run, enum diff_table table,
                                 const struct diff_total *total)
{
    double divisor = divisor_of(run, table, total), variance = total->variance;
    /* Where launches do not divide among the steps, the window's edges may have cut a round. */
    if (counts_launches(table) && fmod(total->count, run->steps_in_totals) != 0)
        variance += pow(total->ns / MIN(total->count, run->steps_in_totals) / 2, 2);
    struct measure measure = {total->ns / divisor, variance / (divisor * divisor), total->count - 1,
                              false};
    if (table == TABLE_CAUSES) {
        measure.freedom = run->step_ns.freedom;
        measure.is_unsure = run->step_ns.is_unsure;
    } else if (table != TABLE_CPU_FUNCTIONS && total->count > 0) {
        measure.is_unsure = total->count < (table == TABLE_CLASSES ? FEWEST_STEPS : 2);
    }
    return measure;
}

/* Of a row that only one run has. */
static bool is_really_missing(const struct diff *diff, enum diff_table table,
                              const struct diff_row *row, enum side lacking, double least_ns)
{
    enum side having = lacking == BEFORE ? AFTER : BEFORE;
    if (!counts_launches(table))
        return table == TABLE_CLASSES || row->change == CHANGE_SLOWER ||
               row->change == CHANGE_FASTER;
    return diff->basis == BASIS_WHOLE_RUN || row->ns[having] > least_ns ||
           row->calls[having] * diff->runs[lacking].steps_in_totals >= EXPECTED_CALLS;
}

static bool is_all_but_missing(const struct diff_row *cause, enum side lacking, double table_ns)
{
    double other_ns = cause->ns[lacking == BEFORE ? AFTER : BEFORE];
    return cause->change == CHANGE_NONE && other_ns > TELLING_SHARE * table_ns &&
           cause->ns[lacking] < TELLING_SHARE * other_ns;
}

static void add_row(struct diff *diff, enum diff_table table, const struct diff_total *named,
                    double table_ns)
{
    struct diff_row row = {.key = named->key, .name = named->name};
    struct measure measures[SIDES];
    for (int side = 0; side < SIDES; side++) {
        const struct diff_run *run = &diff->runs[side];
        struct diff_total total = diff_totals_find(&run->tables[table], named->key);
        measures[side] = measure_of(run, table, &total);
        row.calls[side] = table == TABLE_CLASSES   ? total.count
                          : counts_launches(table) ? total.count / divisor_of(run, table, &total)
                                                   : 0;
    }
    double least_ns = MAX(LEAST_OF_ROW * measures[BEFORE].value, LEAST_OF_TABLE * table_ns);
    row.change = judge(&row, measures, least_ns);
    for (enum side side = BEFORE; side < SIDES; side++) {
        bool is_absent = !map_get(&diff->runs[side].tables[table].places, row.key);
        if ((is_absent && is_really_missing(diff, table, &row, side, least_ns)) ||
            (table == TABLE_CAUSES && is_all_but_missing(&row, side, table_ns)))
            row.change = side == BEFORE ? CHANGE_NEW : CHANGE_GONE;
    }
    vector_push(&diff->tables[table].all, row);
}

static int by_difference(const void *a, const void *b)
{
    const struct diff_row *x = a, *y = b;
    double first = fabs(x->ns[AFTER] - x->ns[BEFORE]), second = fabs(y->ns[AFTER] - y->ns[BEFORE]);
    return first != second ? COMPARE(second, first) : COMPARE(x->key, y->key);
}

static void compare_table(struct diff *diff, enum diff_table table)
{
    const struct diff_totals *before = &diff->runs[BEFORE].tables[table],
                             *after = &diff->runs[AFTER].tables[table];
    /* Samples that were not taken, or an account that was not kept, are no saving. */
    if ((table == TABLE_CPU_FUNCTIONS || table == TABLE_CAUSES) &&
        (before->all.count == 0) != (after->all.count == 0)) {
        diff->tables[table].is_one_sided = true;
        return;
    }
    double table_ns = 0;
    for (size_t i = 0; table != TABLE_CLASSES && i < before->all.count; i++)
        table_ns += measure_of(&diff->runs[BEFORE], table, &before->all.at[i]).value;
    for (size_t i = 0; i < before->all.count; i++)
        add_row(diff, table, &before->all.at[i], table_ns);
    for (size_t i = 0; i < after->all.count; i++)
        if (!map_get(&before->places, after->all.at[i].key))
            add_row(diff, table, &after->all.at[i], table_ns);
    vector_sort(&diff->tables[table].all, by_difference);
}

bool diff_compare(struct diff *diff, struct source *const sources[SIDES],
                  const struct account accounts[SIDES], const struct frame_rules *rules,
                  struct error *err)
{
    *diff = (struct diff){.strings = catalog_new()};
    struct diff_run *runs = diff->runs;
    for (int side = 0; side < SIDES; side++)
        if (!diff_run_open(&runs[side], sources[side], &accounts[side], err))
            return false;
    diff->basis = MAX(runs[BEFORE].best_basis, runs[AFTER].best_basis);
    for (int side = 0; side < SIDES; side++)
        if (!diff_run_add_up(&runs[side], sources[side], &accounts[side], diff->basis, rules,
                             diff->strings, err))
            return false;
    diff->setup =
        setup_compare(runs[BEFORE].status.catalog, runs[AFTER].status.catalog, diff->strings);
    join_numbered_kernels(&runs[BEFORE].tables[TABLE_KERNELS], &runs[AFTER].tables[TABLE_KERNELS],
                          diff->strings);
    compare_steps(diff);
    for (enum diff_table table = 0; table < DIFF_TABLES; table++)
        compare_table(diff, table);
    return true;
}

void diff_free(struct diff *diff)
{
    for (int side = 0; side < SIDES; side++)
        diff_run_free(&diff->runs[side]);
    for (int table = 0; table < DIFF_TABLES; table++)
        vector_free(&diff->tables[table].all);
    vector_free(&diff->setup.all);
    catalog_free(diff->strings);
    *diff = (struct diff){0};
}

double diff_percent(const struct diff_row *row, double ns)
{
    return row->ns[BEFORE] > 0 ? 100 * ns / row->ns[BEFORE] : 0;
}

enum gate diff_gate(const struct diff *diff, double limit_percent)
{
    const struct diff_row *step = &diff->step;
    double slower_ns = step->ns[AFTER] - step->ns[BEFORE];
    if (diff->basis == BASIS_WHOLE_RUN)
        return GATE_NO_STEPS;
    if (step->change == CHANGE_UNSURE)
        return GATE_TOO_FEW_STEPS;
    if (diff_percent(step, slower_ns) <= limit_percent)
        return GATE_PASSED;
    return slower_ns > step->noise_ns ? GATE_FAILED : GATE_TOO_NOISY;
}
