#include "analysis/hang.h"

#include "analysis/hang_excuses.h"
#include "analysis/stack_signs.h"
#include "analysis/standstill.h"
#include "analysis/step_source.h"
#include "trace/labels.h"

/* A wait is a hang after the least stall, so many steps, and so many of the longest kernel. */
#define STEPS_TO_WAIT 5
#define KERNELS_TO_WAIT 3
/* Times as long, where a good reason cannot be ruled out. */
#define DOUBT 2
/* Sleep alone takes longer still. */
#define STALLS_TO_SLEEP 3
#define STEPS_TO_SLEEP 20
#define STEPS_FOR_A_HABIT 5
#define LONGEST_STEP_NS (SECOND * 3600 * 24)

struct trial {
    struct inquiry inquiry;
    struct standstill standstill;
    struct hang hang;
    bool was_stepping; /* regularly, until the work stopped */
};

#define FOR_EACH_RANK(trial, rank)                                                                 \
    for (struct standing * (rank) = (trial)->hang.ranks.at;                                        \
         (rank) < (trial)->hang.ranks.at + (trial)->hang.ranks.count; (rank)++)

static uint32_t rank_of(const struct trial *trial, uint32_t process)
{
    return catalog_process(trial->inquiry.status->catalog, process)->rank;
}

static bool rank_is_taken(const struct trial *trial, uint32_t rank)
{
    for (size_t i = 0; rank != GPUTOP_NO_RANK && i < trial->hang.ranks.count; i++)
        if (rank_of(trial, trial->hang.ranks.at[i].process) == rank)
            return true;
    return false;
}

/* Newest first, so that a rank that was started again stands for the one before it. */
static void survey(struct trial *trial)
{
    struct inquiry *inquiry = &trial->inquiry;
    for (size_t i = 0; i < trial->standstill.present.count; i++) {
        struct presence presence = trial->standstill.present.at[i];
        uint32_t rank = rank_of(trial, presence.process);
        bool has_ended = presence.until_ns < inquiry->moment_ns;
        struct standing standing = has_ended ? (struct standing){.process = presence.process,
                                                                 .posture = POSTURE_ENDED,
                                                                 .since_ns = presence.until_ns}
                                             : standing_of(inquiry, presence.process);
        find_last_collective(inquiry, &trial->standstill.collectives, &standing);
        bool takes_part = has_ended ? !rank_is_taken(trial, rank) &&
                                          (rank != GPUTOP_NO_RANK || standing.collective)
                                    : standing.has_worked || standing_waits(&standing) ||
                                          (rank != GPUTOP_NO_RANK && !rank_is_taken(trial, rank));
        trial->standstill.trains |= (standing.signs & SIGN_TRAINING) != 0;
        inquiry->stopped_ns = MAX(inquiry->stopped_ns, standing.last_launch_ns);
        if (takes_part)
            vector_push(&trial->hang.ranks, standing);
        else
            standing_free(&standing);
    }
}

static void measure_step(struct trial *trial)
{
    struct inquiry stepped = trial->inquiry;
    stepped.source = source_with_steps(stepped.source);
    /* From this it learns whether the source follows steps itself. */
    struct reply status =
        inquire(&stepped, &(struct query){.kind = QUERY_STATUS, .is_brief = true});
    struct reply reply = inquire(&stepped, &(struct query){.kind = QUERY_STEP,
                                                           .to_ns = stepped.moment_ns,
                                                           .anchor.start_ns = stepped.stopped_ns});
    if (REPLY_COUNT(&reply, struct step_span) > 0) {
        const struct step_span *step = REPLY_ROWS(&reply, struct step_span);
        int64_t step_ns = trial->hang.step_ns = CLAMP(step->usual_ns, 0, LONGEST_STEP_NS);
        trial->was_stepping = (step->number == 0 || step->number >= STEPS_FOR_A_HABIT) &&
                              step->to_ns >= stepped.stopped_ns - STEPS_TO_WAIT * step_ns - SECOND;
    }
    trial->inquiry.has_failed = stepped.has_failed;
    reply_free(&status);
    reply_free(&reply);
    source_free(stepped.source);
}

/* When it began to stand as it does. */
static int64_t settled_ns(const struct standing *rank)
{
    bool thread_waits = rank->posture == POSTURE_IN_CALL || rank->posture == POSTURE_IN_COLLECTIVE;
    if (rank->unfinished == 0)
        return rank->since_ns;
    return thread_waits ? MIN(rank->since_ns, rank->launched_ns) : rank->launched_ns;
}

/* How long all have stood as they do. Sets when the first began to wait. */
static int64_t measure_standing(struct trial *trial)
{
    int64_t first_ns = trial->hang.until_ns, last_ns = trial->inquiry.stopped_ns;
    FOR_EACH_RANK (trial, rank) {
        last_ns = MAX(last_ns, settled_ns(rank));
        if (standing_waits(rank) ||
            (trial->hang.kind == HANG_ASLEEP && rank->posture == POSTURE_ASLEEP))
            first_ns = MIN(first_ns, settled_ns(rank));
    }
    trial->hang.since_ns = MIN(MAX(first_ns, trial->inquiry.stopped_ns), trial->hang.until_ns);
    return trial->hang.until_ns - last_ns;
}

static bool is_occupied(const struct standing *rank)
{
    return !standing_waits(rank) &&
           (rank->posture == POSTURE_RUNNING || rank->signs & (SIGN_LISTENS | SIGN_READS));
}

static bool cpu_progresses(struct trial *trial)
{
    int64_t from_ns = MAX(trial->inquiry.moment_ns - trial->standstill.least_ns / 2, 1);
    return any_cpu_progress(&trial->inquiry, &trial->hang, from_ns);
}

static bool hangs_asleep(struct trial *trial)
{
    bool any_sleeps = false;
    FOR_EACH_RANK (trial, rank) {
        if (is_occupied(rank) || rank->posture == POSTURE_UNKNOWN)
            return false;
        any_sleeps |= rank->posture == POSTURE_ASLEEP;
    }
    int64_t least_ns = trial->standstill.least_ns, stood_ns = measure_standing(trial);
    if (!any_sleeps || !trial->standstill.trains || stood_ns < STALLS_TO_SLEEP * least_ns)
        return false;
    measure_step(trial);
    /* One that did something else first has left its loop. */
    int64_t delay_ns = trial->hang.since_ns - trial->inquiry.stopped_ns;
    return trial->was_stepping && stood_ns >= STEPS_TO_SLEEP * trial->hang.step_ns &&
           delay_ns <= MAX(least_ns / 2, STEPS_TO_WAIT * trial->hang.step_ns) &&
           !cpu_progresses(trial);
}

static bool hangs_waiting(struct trial *trial)
{
    int64_t stood_ns = measure_standing(trial);
    int64_t patience_ns =
        MAX(trial->standstill.least_ns, KERNELS_TO_WAIT * trial->standstill.longest_kernel_ns);
    FOR_EACH_RANK (trial, rank)
        if (is_occupied(rank))
            return false;
    if (stood_ns < patience_ns)
        return false;
    measure_step(trial);
    bool all_wait = true, any_lingers = false, is_doubtful = false;
    FOR_EACH_RANK (trial, rank) {
        all_wait &= standing_waits(rank);
        if (standing_waits(rank) || rank->posture == POSTURE_ENDED)
            continue;
        if ((rank->signs & SIGN_LOADING && trial->hang.step_ns == 0) ||
            (!trial->standstill.trains && process_listens(&trial->inquiry, rank->process)))
            return false;
        any_lingers = true;
        is_doubtful |= rank->signs & SIGN_CHORE || rank->posture == POSTURE_UNKNOWN ||
                       trial->hang.step_ns == 0;
    }
    is_doubtful |= all_wait && trial->hang.unseen_ranks > 0;
    patience_ns = MAX(patience_ns, STEPS_TO_WAIT * trial->hang.step_ns) * (is_doubtful ? DOUBT : 1);
    return stood_ns >= patience_ns && !(any_lingers && cpu_progresses(trial));
}

static enum hang_kind kind_of(struct trial *trial)
{
    size_t waiting = 0, numbered = 0;
    bool communicate = false;
    FOR_EACH_RANK (trial, rank) {
        waiting += standing_waits(rank);
        numbered += rank_of(trial, rank->process) != GPUTOP_NO_RANK;
        communicate |= standing_awaits_peers(rank) || rank->collective;
    }
    return waiting == 0                  ? HANG_ASLEEP
           : communicate || numbered > 1 ? HANG_AMONG_RANKS
                                         : HANG_ON_GPU;
}

static void keep_only_waiting(struct hang *hang)
{
    size_t kept = 0;
    for (size_t i = 0; i < hang->ranks.count; i++) {
        if (standing_waits(&hang->ranks.at[i]))
            hang->ranks.at[kept++] = hang->ranks.at[i];
        else
            standing_free(&hang->ranks.at[i]);
    }
    hang->ranks.count = kept;
}

static bool judge(struct trial *trial)
{
    struct hang *hang = &trial->hang;
    survey(trial);
    hang->kind = kind_of(trial);
    hang->until_ns = trial->standstill.until_ns;
    hang->longest_kernel_ns = trial->standstill.longest_kernel_ns;
    long world = strtol(fact_text(trial->inquiry.status->catalog, "$WORLD_SIZE"), NULL, 10);
    if (hang->kind == HANG_AMONG_RANKS && world > (long)hang->ranks.count)
        hang->unseen_ranks = (uint64_t)world - hang->ranks.count;
    if (hang->kind == HANG_ON_GPU)
        keep_only_waiting(hang);
    if (!(hang->kind == HANG_ASLEEP ? hangs_asleep(trial) : hangs_waiting(trial)))
        return false;
    FOR_EACH_RANK (trial, rank)
        count_collectives(&trial->inquiry, &trial->standstill.collectives, rank);
    return true;
}

/* MPI is seldom installed where libraries are, and its lines are not what the user is after. */
static struct frame_rules hiding_mpi(const struct frame_rules *rules)
{
    static const char *const parts[] = {"/libmpi", "/libopen-pal", "/libucp", "/libuct",
                                        "/libfabric"};
    struct frame_rules more = *rules;
    for (size_t i = 0, added = 0; i < MAX_PATTERNS && added < COUNT_OF(parts); i++)
        if (!more.hide[i])
            more.hide[i] = parts[added++];
    return more;
}

bool hang_find(struct source *source, const struct frame_rules *rules, struct findings *findings,
               struct error *err)
{
    struct reply status = {0};
    if (!source_ask_brief_status(source, &status, err))
        return false;
    bool is_possible = standstill_is_possible(&status);
    reply_free(&status);
    if (!is_possible)
        return true;

    struct frame_rules own_rules = hiding_mpi(rules);
    struct trial trial = {.inquiry = {.source = source, .rules = &own_rules, .err = err}};
    struct reply pending = inquire(&trial.inquiry, &(struct query){.kind = QUERY_PENDING});
    status = inquire(&trial.inquiry, &(struct query){.kind = QUERY_STATUS});
    vector_reserve(&trial.hang.ranks, 1);
    trial.inquiry.status = &status;
    trial.inquiry.pending = &pending;
    if (standstill_find(&trial.inquiry, &trial.standstill) && judge(&trial) &&
        !trial.inquiry.has_failed)
        vector_push(&findings->all, hang_put_in_words(&trial.hang, status.catalog));
    FOR_EACH_RANK (&trial, rank)
        standing_free(rank);
    vector_free(&trial.hang.ranks);
    standstill_free(&trial.standstill);
    reply_free(&pending);
    reply_free(&status);
    return !trial.inquiry.has_failed;
}
