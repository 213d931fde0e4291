#include "analysis/accountant.h"

#include "analysis/named_steps.h"
#include "analysis/periods.h"
#include "analysis/step_book.h"
#include "base/arrays.h"
#include "base/hash.h"

/* How long the account waits for a step to end before it goes on without. */
#define PATIENCE_NS (2 * SECOND)
/* During the warm-up it waits for three, but no longer than this. */
#define MOST_PATIENCE_NS (30 * SECOND)
#define LOAD_AHEAD_NS (100 * MILLISECOND)
#define RECENT_NS (5 * SECOND)
#define ANSWERED_CHARGES 400
#define STEPS_AHEAD 7
#define MOST_WARM_UP_STEPS 100
/* A loop is taken for the job's until another follows it, if it has had less time than this. */
#define SETTLED_NS SECOND
#define SETTLED_STEPS 4096
#define STEPS_TO_TAKE_OVER 3
#define MOST_FRESH_STARTS 8
/* A tail, or a few steps, that have under one part in so many of the time. */
#define SLIGHT_SHARE 10

/* Of a stretch, when there is more work than may be analysed. */
enum treatment {
    ANALYSE,
    ONLY_LOOK, /* at a step that is slow: counting all such would overstate them */
    SKIP
};

struct accountant {
    const struct trace *trace;
    struct sweep *sweep;
    struct step_book *book;
    struct named_steps named;
    struct ledger current, previous, older;
    int64_t current_from_ns, previous_from_ns;
    int64_t reread_ns; /* when stacks were last read afresh */

    int64_t from_ns, at_ns; /* accounted for; at_ns is 0 until there is work */
    int64_t begun_ns, tally_from_ns;
    int64_t stepped_ns; /* the end of the last step */
    uint64_t last_number;
    struct step first_steady; /* zeros during the warm-up */
    int64_t steady_from_ns, steady_to_ns, settled_ns;
    uint64_t warm_up_steps, strangers, fresh_starts;
    bool was_taken_over;
    uint64_t step_work, steps_before; /* of the last one analysed; and those in the last advance */

    /* During one advance: */
    struct progress progress;
    int64_t loaded_ns;
    int64_t credit; /* of work that may be analysed; a debt is carried over */
};

struct accountant *accountant_new(const struct trace *trace, int64_t from_ns)
{
    struct accountant *accountant = xcalloc(1, sizeof *accountant);
    *accountant = (struct accountant){.trace = trace,
                                      .sweep = sweep_new(trace, &accountant->current),
                                      .book = step_book_new(),
                                      .from_ns = from_ns};
    return accountant;
}

void accountant_free(struct accountant *accountant)
{
    sweep_free(accountant->sweep);
    step_book_free(accountant->book);
    named_steps_free(&accountant->named);
    ledger_free(&accountant->current);
    ledger_free(&accountant->previous);
    ledger_free(&accountant->older);
    free(accountant);
}

static bool is_steady(const struct accountant *accountant)
{
    return accountant->first_steady.next_ns != 0;
}

static void turn_page(struct accountant *accountant)
{
    ledger_add_all(&accountant->older, &accountant->previous);
    ledger_free(&accountant->previous);
    accountant->previous = accountant->current;
    accountant->current = (struct ledger){0};
    accountant->previous_from_ns = accountant->current_from_ns;
    accountant->current_from_ns = accountant->at_ns;
    /* At doubling intervals, since most symbols come early. */
    if (accountant->at_ns - accountant->reread_ns >= accountant->reread_ns - accountant->begun_ns) {
        sweep_reread_stacks(accountant->sweep);
        accountant->reread_ns = accountant->at_ns;
    }
}

static void walk_to(struct accountant *accountant, int64_t to_ns, enum phase_of_run phase,
                    enum treatment treatment)
{
    const struct store *store = &accountant->trace->store;
    while (accountant->at_ns < to_ns) {
        int64_t from_ns = accountant->at_ns, until_ns = to_ns;
        bool has_left = from_ns < store->complete_from_ns;
        bool was_not_kept = store->complete_to_ns && to_ns > store->complete_to_ns;
        bool is_spent = accountant->credit < -2 * (int64_t)accountant->progress.most_work;
        if (has_left || was_not_kept || is_spent || treatment == SKIP) {
            until_ns = has_left ? MIN(to_ns, store->complete_from_ns) : to_ns;
            sweep_skip(accountant->sweep, from_ns, until_ns, phase);
            accountant->loaded_ns = 0;
        } else {
            if (accountant->loaded_ns <= from_ns)
                accountant->loaded_ns = sweep_load(
                    accountant->sweep, from_ns,
                    CLAMP(from_ns + LOAD_AHEAD_NS, to_ns, accountant->progress.horizon_ns));
            until_ns = MIN(to_ns, accountant->loaded_ns);
            uint64_t work = sweep_walk(accountant->sweep, until_ns, phase, treatment == ONLY_LOOK);
            accountant->credit -= accountant->progress.most_work ? (int64_t)work : 0;
        }
        accountant->at_ns = until_ns;
        if (phase == IN_STEADY_STATE)
            accountant->steady_to_ns = until_ns;
        if (until_ns - accountant->current_from_ns >= RECENT_NS)
            turn_page(accountant);
    }
}

static enum phase_of_run present_phase(const struct accountant *accountant)
{
    return is_steady(accountant) ? IN_STEADY_STATE : IN_WARM_UP;
}

/* What passed for the steady state proves to have been part of the warm-up. */
static void start_over(struct accountant *accountant)
{
    ledger_set_phase(&accountant->current, IN_WARM_UP);
    ledger_set_phase(&accountant->previous, IN_WARM_UP);
    ledger_set_phase(&accountant->older, IN_WARM_UP);
    step_book_free(accountant->book);
    accountant->book = step_book_new();
    sweep_forget_ranks(accountant->sweep);
    accountant->first_steady = (struct step){0};
    accountant->settled_ns = 0;
    accountant->fresh_starts++;
    accountant->strangers = accountant->warm_up_steps = 0;
}

static bool step_from(const struct accountant *accountant, int64_t from_ns, struct step *step)
{
    struct steps *steps = accountant->progress.steps;
    if (accountant->named.lane)
        return named_steps_next(&accountant->named, accountant->trace, from_ns,
                                accountant->progress.has_ended, step);
    return steps && steps_near(steps, from_ns, step) &&
           (step->start_ns >= from_ns || steps_numbered(steps, step->number + 1, step)) &&
           step->next_ns > step->start_ns;
}

/* The finder revises its steps as it learns: what it took for one may have been a layer. */
static bool were_steps_revised(const struct accountant *accountant)
{
    const struct step *first = &accountant->first_steady;
    struct steps *steps = accountant->progress.steps;
    struct step now;
    if (!is_steady(accountant) || accountant->named.lane || !steps ||
        accountant->fresh_starts >= MOST_FRESH_STARTS ||
        step_book_count(accountant->book) > SETTLED_STEPS ||
        (steps_latest(steps, &now) && now.number > first->number + 2ULL * SETTLED_STEPS))
        return false;
    return !steps_near(steps, first->start_ns / 2 + first->end_ns / 2, &now) ||
           now.start_ns >= first->next_ns + (first->next_ns - first->start_ns) ||
           !is_about(now.kernels, first->kernels);
}

enum judgement {
    TOO_SOON,
    WARMING_UP,
    STEADY
};

/* A step is steady if it is like those that follow. Among the very first, these must be too. */
static enum judgement judge_warm_up(const struct accountant *accountant, const struct step *step)
{
    int64_t sorted_ns[STEPS_AHEAD], next_two_ns = 0;
    size_t count = 0;
    for (struct step later = *step;
         count < STEPS_AHEAD && step_from(accountant, later.next_ns, &later); count++) {
        int64_t ns = later.next_ns - later.start_ns;
        insert_in_order(sorted_ns, count, ns);
        next_two_ns = count < 2 ? MAX(next_two_ns, ns) : next_two_ns;
    }
    if (count < 2 && !accountant->progress.has_ended)
        return TOO_SOON;
    if (count == 0 || accountant->warm_up_steps >= MOST_WARM_UP_STEPS)
        return STEADY;
    int64_t median_ns = sorted_ns[(count - 1) / 2];
    double usual_ns = (double)median_ns + MILLISECOND / 2.0;
    return !step->is_usual || (double)(step->next_ns - step->start_ns) > 1.5 * usual_ns ||
                   (accountant->warm_up_steps < 3 && (double)next_two_ns > 4 * usual_ns)
               ? WARMING_UP
               : STEADY;
}

static void watch_for_takeover(struct accountant *accountant, const struct step *step)
{
    if (accountant->settled_ns >= SETTLED_NS || accountant->was_taken_over || !step->is_usual)
        return;
    bool is_stranger = !is_about(step->kernels, accountant->first_steady.kernels);
    accountant->strangers = is_stranger ? accountant->strangers + 1 : 0;
    accountant->settled_ns += is_stranger ? 0 : step->end_ns - step->start_ns;
    if (accountant->strangers == STEPS_TO_TAKE_OVER) {
        start_over(accountant);
        accountant->warm_up_steps = STEPS_TO_TAKE_OVER;
        accountant->was_taken_over = true;
    }
}

static struct step_tally take_tally(struct accountant *accountant, bool counts)
{
    sweep_compare_ranks(accountant->sweep, counts);
    accountant->tally_from_ns = accountant->at_ns;
    return sweep_take_tally(accountant->sweep);
}

/* By lot, so that those that are analysed stand for all. */
static enum treatment treat_step(const struct accountant *accountant, const struct step *step)
{
    uint64_t most_work = accountant->progress.most_work;
    uint64_t all_work = accountant->step_work * MAX(accountant->steps_before, 1);
    if (!most_work || accountant->steps_before < 2 || all_work <= most_work ||
        hash_bytes(&step->start_ns, sizeof step->start_ns) % all_work < most_work)
        return ANALYSE;
    uint64_t ns = (uint64_t)(step->next_ns - step->start_ns);
    return ns / 3 > step_book_usual_ns(accountant->book) / 2 ? ONLY_LOOK : SKIP;
}

static void account_for_step(struct accountant *accountant, const struct step *step)
{
    int64_t ns = step->next_ns - step->start_ns;
    if (is_steady(accountant) && accountant->last_number && accountant->stepped_ns &&
        step->number > accountant->last_number + SETTLED_STEPS / 4) /* the finder let them go */
        step_book_add_unseen(accountant->book, step->number - accountant->last_number - 1,
                             (uint64_t)(step->start_ns - accountant->stepped_ns));
    bool is_ahead = accountant->at_ns >= step->next_ns;
    enum treatment treatment = treat_step(accountant, step);
    int64_t credit = accountant->credit;
    walk_to(accountant, step->next_ns, present_phase(accountant), treatment);
    if (treatment == ANALYSE && credit > accountant->credit)
        accountant->step_work = (uint64_t)(credit - accountant->credit);
    bool fits = !is_ahead && llabs(accountant->tally_from_ns - step->start_ns) <= ns / 4;
    struct step_tally tally =
        is_ahead ? (struct step_tally){0} : take_tally(accountant, is_steady(accountant));
    accountant->stepped_ns = step->next_ns;
    accountant->last_number = step->number;
    if (!is_steady(accountant) || step->next_ns <= accountant->steady_from_ns) {
        accountant->warm_up_steps++;
    } else if (!tally.ns[CAUSE_NOT_TRACED]) {
        step_book_add(accountant->book, step, fits && !tally.ns[CAUSE_NOT_ANALYSED] ? &tally : NULL,
                      sweep_has_seen_training(accountant->sweep));
        watch_for_takeover(accountant, step);
    }
}

static bool take_next_step(struct accountant *accountant)
{
    struct step step;
    if (!step_from(accountant, MAX(accountant->stepped_ns, accountant->from_ns), &step) ||
        (step.next_ns > accountant->progress.horizon_ns && !accountant->progress.has_ended))
        return false;
    enum judgement judgement = is_steady(accountant) ? STEADY : judge_warm_up(accountant, &step);
    if (judgement == TOO_SOON)
        return false;
    if (accountant->named.lane)
        step.number = accountant->last_number + 1;
    if (accountant->at_ns < step.start_ns) {
        walk_to(accountant, step.start_ns, present_phase(accountant), ANALYSE);
        take_tally(accountant, is_steady(accountant));
    }
    if (judgement == STEADY && !is_steady(accountant) &&
        (accountant->at_ns < step.next_ns || !accountant->progress.has_ended)) {
        accountant->first_steady = step;
        accountant->steady_from_ns = accountant->steady_to_ns = accountant->at_ns;
    }
    account_for_step(accountant, &step);
    return true;
}

static bool begin(struct accountant *accountant)
{
    const struct trace *trace = accountant->trace;
    int64_t first_ns = END_OF_TIME;
    for (uint32_t id = 1; id < trace->store.lanes.count; id++)
        if (catalog_lane(trace->catalog, id)->kind == GPUTOP_LANE_STREAM &&
            !lane_is_empty(&trace->store.lanes.at[id]))
            first_ns = MIN(first_ns, lane_first_start(&trace->store.lanes.at[id]));
    if (trace->store.complete_from_ns)
        first_ns = MIN(first_ns, first_work_ns(trace->catalog));
    if (first_ns >= accountant->progress.horizon_ns)
        return false;
    first_ns = MAX(MAX(first_ns, accountant->from_ns), 1);
    accountant->at_ns = accountant->tally_from_ns = accountant->reread_ns = first_ns;
    accountant->current_from_ns = accountant->previous_from_ns = first_ns;
    accountant->begun_ns = accountant->steady_from_ns = first_ns;
    return true;
}

static int64_t find_patience(const struct accountant *accountant)
{
    struct step step;
    if (is_steady(accountant) || !step_from(accountant, accountant->stepped_ns, &step))
        return PATIENCE_NS;
    return CLAMP(MIN(step.next_ns - step.start_ns, MOST_PATIENCE_NS) * 7 / 2, PATIENCE_NS,
                 MOST_PATIENCE_NS);
}

void accountant_advance(struct accountant *accountant, const struct progress *progress)
{
    accountant->progress = *progress;
    accountant->loaded_ns = 0;
    accountant->credit = MIN(accountant->credit, 0) + (int64_t)progress->most_work;
    if (accountant->at_ns == 0 && !begin(accountant))
        return;
    if (named_steps_look(&accountant->named, accountant->trace, 0) ||
        were_steps_revised(accountant)) {
        start_over(accountant);
        accountant->stepped_ns = 0;
        accountant->last_number = 0;
    }
    uint64_t steps_taken = 0;
    while (take_next_step(accountant))
        steps_taken++;
    accountant->steps_before = steps_taken;
    int64_t patience_ns = find_patience(accountant);
    if (progress->has_ended) {
        int64_t tail_ns = progress->horizon_ns - accountant->at_ns;
        bool is_brief = tail_ns < (accountant->at_ns - accountant->steady_from_ns) / SLIGHT_SHARE ||
                        (uint64_t)MAX(tail_ns, 0) / 2 < step_book_usual_ns(accountant->book);
        walk_to(accountant, progress->horizon_ns,
                is_steady(accountant) && is_brief ? IN_WIND_DOWN : present_phase(accountant),
                ANALYSE);
        take_tally(accountant, !is_steady(accountant) || !is_brief);
    } else if (progress->horizon_ns - patience_ns > accountant->at_ns) {
        walk_to(accountant, progress->horizon_ns - patience_ns, present_phase(accountant), ANALYSE);
        if (!is_steady(accountant))
            sweep_compare_ranks(accountant->sweep, true);
    }
    accountant->progress.steps = NULL;
}

void accountant_answer(struct accountant *accountant, bool of_whole_run, struct import *import,
                       struct reply *reply)
{
    struct ledger ledger = {0};
    if (!catalog_fact_value(accountant->trace->catalog, SOME_KERNELS_FACT)) {
        if (of_whole_run)
            ledger_add_all(&ledger, &accountant->older);
        ledger_add_all(&ledger, &accountant->previous);
        ledger_add_all(&ledger, &accountant->current);
    }
    /* A step or two that are a speck of the run do not stand for it. */
    int64_t steady_ns = accountant->steady_to_ns - accountant->steady_from_ns;
    bool has_steps = is_steady(accountant) &&
                     (step_book_count(accountant->book) >= STEPS_AHEAD ||
                      steady_ns > (accountant->at_ns - accountant->begun_ns) / SLIGHT_SHARE ||
                      steady_ns > SECOND / 2);
    if (!has_steps)
        ledger_set_phase(&ledger, IN_STEADY_STATE);
    ledger_thin(&ledger, of_whole_run ? ANSWERED_CHARGES : ANSWERED_CHARGES / 4);
    int64_t since_ns = of_whole_run ? 0 : accountant->previous_from_ns;
    int64_t from_ns = has_steps ? accountant->steady_from_ns : accountant->begun_ns;
    int64_t to_ns = has_steps ? accountant->steady_to_ns : accountant->at_ns;
    struct account account = {
        .head = {.from_ns = (uint64_t)CLAMP(since_ns, from_ns, to_ns),
                 .to_ns = (uint64_t)to_ns,
                 .warm_up_steps = accountant->warm_up_steps,
                 .steps_are_named = accountant->named.lane != 0},
        .charges = {ledger.charges.at, ledger.charges.count, ledger.charges.capacity}};
    map_free(&ledger.places);
    sweep_describe(accountant->sweep, &account);
    if (has_steps)
        step_book_describe(accountant->book, since_ns, &account);
    account_encode(&account, import, &reply->rows);
    account_free(&account);
}
