/* cli.h: what the commands share: their options, their errors, and the trace that a word names. */
#pragma once

#include <signal.h>
#include <stdatomic.h>

#include "hub/jobs.h"
#include "trace/outline.h"
#include "trace/source.h"

#define EXIT_USAGE 2

enum option_bit {
    OPTION_OUTPUT = 1 << 0,
    OPTION_DIR = 1 << 1,
    OPTION_MAX_SIZE = 1 << 2,
    OPTION_EXIT = 1 << 3,
    OPTION_JSON = 1 << 4,
    OPTION_FROM = 1 << 5,
    OPTION_TO = 1 << 6,
    OPTION_ANONYMOUS = 1 << 7,
    OPTION_REPLAY = 1 << 8,
    OPTION_ALL = 1 << 9,
    OPTION_FRAMES = 1 << 10,
    OPTION_HIDE = 1 << 11,
    OPTION_MINE = 1 << 12,
    OPTION_NO_NVTX = 1 << 13,
    OPTION_WEIGHT = 1 << 14,
    OPTION_CPU_RATE = 1 << 15,
    OPTION_NO_CPU = 1 << 16,
    OPTION_CPU_ONLY = 1 << 17,
    OPTION_BUFFER = 1 << 18,
    OPTION_POLICY = 1 << 19,
    OPTION_BUDGET = 1 << 20,
    OPTION_DORMANT = 1 << 21,
    OPTION_DELAY = 1 << 22,
    OPTION_DURATION = 1 << 23,
    OPTION_CAPTURE_RANGE = 1 << 24,
    OPTION_LAST = 1 << 25,
    OPTION_NEXT = 1 << 26,
    OPTION_DEVICE = 1 << 27,
    OPTION_KERNEL = 1 << 28,
    OPTION_GROUP_BY = 1 << 29,
    OPTION_FAIL_ABOVE = 1 << 30,
};

/* An enumerator has to fit an int. */
#define OPTION_SNAPSHOT_ON (1U << 31)
#define OPTION_SLURM (1ULL << 42)
#define OPTION_METRICS (1ULL << 36)
#define OPTION_YES (1ULL << 32)
#define OPTION_PC_SAMPLING (1ULL << 33)
#define OPTION_PC_INTERVAL (1ULL << 34)
#define OPTION_COUNTERS (1ULL << 35)
#define OPTION_CUBINS (1ULL << 37)
#define OPTION_CHIP (1ULL << 38)

struct arguments {
    const char *command_name; /* for messages; empty for `gputop -- COMMAND` */
    uint64_t given;           /* enum option_bit */
    const char *output, *dir, *max_size, *from, *to, *cpu_rate, *buffer, *policy;
    const char *budget, *delay, *duration, *capture_range, *last, *next, *device, *kernel,
        *group_by;
    const char *snapshot_on;
    const char *fail_above;
    const char *slurm;
    const char *metrics;
    const char *pc_interval, *counters, *cubins, *chip;
    struct frame_rules rules;
    char **option_words; /* as they were typed, ended by NULL */
    char **words;        /* what is not an option, ended by NULL */
    int word_count;
};

/* Each returns the exit status. */
int command_run(const struct arguments *arguments);
int command_record(const struct arguments *arguments);
int command_attach(const struct arguments *arguments);
int command_env(const struct arguments *arguments);
int command_hub(const struct arguments *arguments);
int command_relay(const struct arguments *arguments);
int command_list(const struct arguments *arguments);
int command_snapshot(const struct arguments *arguments);
int command_stacks(const struct arguments *arguments);
int command_top(void);
int command_view(const struct arguments *arguments);
int command_report(const struct arguments *arguments);
int command_convert(const struct arguments *arguments);
int command_diff(const struct arguments *arguments);
int command_counters(const struct arguments *arguments);
int command_doctor(const struct arguments *arguments);
int command_generate(const struct arguments *arguments);

/* These print one line on stderr, safe for a terminal, and return the exit status. */
int fail(const char *format, ...) __attribute__((format(printf, 1, 2)));
int fail_usage(const struct arguments *arguments, const char *format, ...)
    __attribute__((format(printf, 2, 3)));
void tell(const char *format, ...) __attribute__((format(printf, 1, 2)));
/* Writes the text to stdout and frees it. Returns the exit status. */
int print_result(struct bytes *text);
/* 0 unless it is a process id. */
pid_t parse_pid(const char *text);
/* `before` is optional. */
void block_all_signals(sigset_t *before);
/* So that an export can tidy up. The flag is set when the user or the system wants it to end. */
const atomic_bool *catch_interruptions(void);
