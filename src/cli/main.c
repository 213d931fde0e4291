/* main.c: the command line: which commands and options there are, and their help. */
#include <getopt.h>
#include <string.h>

#include "base/files.h"
#include "cli/tables.h"

#define FRAME_OPTIONS (OPTION_FRAMES | OPTION_HIDE | OPTION_MINE)
#define CPU_OPTIONS (OPTION_CPU_RATE | OPTION_NO_CPU | OPTION_CPU_ONLY)
#define TRACING_OPTIONS                                                                            \
    (OPTION_BUDGET | OPTION_DORMANT | OPTION_DELAY | OPTION_DURATION | OPTION_CAPTURE_RANGE)
#define INPUT_OPTIONS                                                                              \
    (OPTION_FROM | OPTION_TO | OPTION_DEVICE | OPTION_KERNEL | OPTION_GROUP_BY | FRAME_OPTIONS)
#define LAUNCH_OPTIONS                                                                             \
    (OPTION_OUTPUT | OPTION_DIR | OPTION_MAX_SIZE | OPTION_NO_NVTX | OPTION_WEIGHT | CPU_OPTIONS | \
     OPTION_BUFFER | OPTION_POLICY | TRACING_OPTIONS | FRAME_OPTIONS | OPTION_SNAPSHOT_ON |        \
     OPTION_METRICS | OPTION_PC_SAMPLING | OPTION_PC_INTERVAL | OPTION_COUNTERS)

static const struct command commands[] = {
    {"", "[OPTIONS] -- COMMAND...", "run it and watch; without a terminal, record", command_run,
     LAUNCH_OPTIONS | OPTION_EXIT, true},
    {"record", "[OPTIONS] -- COMMAND...", "run it with no screen; a summary on stderr",
     command_record, LAUNCH_OPTIONS, true},
    {"attach", "[JOB|PID|HOST:...]", "watch a job or a process that is running", command_attach,
     OPTION_EXIT | FRAME_OPTIONS | OPTION_SLURM | OPTION_YES | OPTION_DURATION, false},
    {"env", "[OPTIONS]", "for eval: make what starts after it attachable", command_env,
     OPTION_DIR | OPTION_MAX_SIZE | OPTION_BUFFER | OPTION_POLICY | OPTION_BUDGET | OPTION_NO_NVTX |
         OPTION_CPU_RATE | OPTION_NO_CPU | OPTION_SNAPSHOT_ON,
     false},
    {"list", "[--all]", "running and finished jobs on this host", command_list, OPTION_ALL, false},
    {"snapshot", "[JOB|PID] [-o FILE]", "save the last or next seconds of a running job",
     command_snapshot,
     OPTION_OUTPUT | OPTION_LAST | OPTION_NEXT | OPTION_WEIGHT | FRAME_OPTIONS | OPTION_SLURM |
         OPTION_YES,
     false},
    {"relay", "[JOB|PID]", "what `attach HOST:` runs on HOST", command_relay, OPTION_SLURM, false},
    {"hub", "[OPTIONS] FOLDER PID", "what a job's first collector on a host runs", command_hub,
     LAUNCH_OPTIONS | OPTION_EXIT, false},
    {"stacks", "[JOB|PID] [--json]", "where every thread of every rank is now", command_stacks,
     OPTION_JSON | FRAME_OPTIONS, false},
    {"view", "FILE|JOB...", "browse or replay ours or another tool's trace", command_view,
     OPTION_REPLAY | INPUT_OPTIONS, false},
    {"report", "FILE|JOB... [--json]", "why the GPU was idle; steps and top kernels",
     command_report, OPTION_JSON | INPUT_OPTIONS | OPTION_SLURM, false},
    {"convert", "FILE|JOB... -o OUT", "write it in another format, or cut a piece out",
     command_convert,
     OPTION_OUTPUT | OPTION_ANONYMOUS | OPTION_WEIGHT | OPTION_CUBINS | INPUT_OPTIONS, false},
    {"diff", "BEFORE AFTER [--json]", "what became slower or faster", command_diff,
     OPTION_JSON | OPTION_FAIL_ABOVE | (INPUT_OPTIONS & ~OPTION_FRAMES), false},
    {"counters", "[WORD...]", "sets of hardware counters, and those with the words",
     command_counters, OPTION_CHIP, false},
    {"doctor", "", "what works here, and how to mend the rest", command_doctor, 0, false},
    {"generate", "man|bash|zsh|fish", "print the manual page or a shell's completions",
     command_generate, 0, false},
};

static const struct option_row options[] = {
    {OPTION_OUTPUT, "output", "FILE", ".gputop .json[.gz] .pftrace .pb.gz .csv .folded .svg",
     offsetof(struct arguments, output)},
    {OPTION_MAX_SIZE, "max-size", "SIZE", "bound the recording (1G; with -o, no bound)",
     offsetof(struct arguments, max_size)},
    {OPTION_BUFFER, "buffer", "SIZE", "memory for the live viewer's history (256M)",
     offsetof(struct arguments, buffer)},
    {OPTION_POLICY, "policy", "WHICH", "when that is full: ring (the newest stay) or discard",
     offsetof(struct arguments, policy)},
    {OPTION_BUDGET, "budget", "PCT", "trace in bursts that cost the job at most this share",
     offsetof(struct arguments, budget)},
    {OPTION_DORMANT, "dormant", NULL, "trace only while a viewer or a snapshot asks", 0},
    {OPTION_DELAY, "delay", "TIME", "begin to trace after this long (90s, 5m)",
     offsetof(struct arguments, delay)},
    {OPTION_DURATION, "duration", "TIME", "stop tracing after this long; the job goes on",
     offsetof(struct arguments, duration)},
    {OPTION_CAPTURE_RANGE, "capture-range", "NAME",
     "trace only in this NVTX range, or cudaProfilerApi",
     offsetof(struct arguments, capture_range)},
    {OPTION_SNAPSHOT_ON, "snapshot-on", "WHAT",
     "slow-step,stall[=TIME],crash or none (stall,crash)", offsetof(struct arguments, snapshot_on)},
    {OPTION_PC_SAMPLING, "pc-sampling", NULL, "sample where kernels stall, for 10 s or --duration",
     0},
    {OPTION_PC_INTERVAL, "pc-interval", "CYCLES",
     "between two such samples: a power of two (65536)", offsetof(struct arguments, pc_interval)},
    {OPTION_COUNTERS, "counters", "SET,...", "read hardware counters of the top ten kernels",
     offsetof(struct arguments, counters)},
    {OPTION_CHIP, "chip", "NAME", "of this chip, such as GH100, not of the GPU here",
     offsetof(struct arguments, chip)},
    {OPTION_LAST, "last", "TIME", "so much of what has been (10s)",
     offsetof(struct arguments, last)},
    {OPTION_NEXT, "next", "TIME", "so much of what comes, traced even if the job is not",
     offsetof(struct arguments, next)},
    {OPTION_DIR, "dir", "DIR", "keep the recording and the log here, not in TMPDIR",
     offsetof(struct arguments, dir)},
    {OPTION_METRICS, "metrics", "FILE", "keep a Prometheus textfile up to date",
     offsetof(struct arguments, metrics)},
    {OPTION_NO_NVTX, "no-nvtx", NULL, "leave the job's NVTX ranges switched off", 0},
    {OPTION_CPU_RATE, "cpu-rate", "HZ", "CPU samples a second of each busy thread (99)",
     offsetof(struct arguments, cpu_rate)},
    {OPTION_NO_CPU, "no-cpu", NULL, "take no CPU samples", 0},
    {OPTION_CPU_ONLY, "cpu-only", NULL, "only CPU samples: for any program, with no GPU", 0},
    {OPTION_EXIT, "exit", NULL, "close the viewer when the job ends", 0},
    {OPTION_YES, "yes", NULL, "enter a process without asking", 0},
    {OPTION_SLURM, "slurm", "JOBID", "every node of this Slurm job, through srun",
     offsetof(struct arguments, slurm)},
    {OPTION_ALL, "all", NULL, "older jobs too", 0},
    {OPTION_REPLAY, "replay", NULL, "play it at its own pace", 0},
    {OPTION_JSON, "json", NULL, "for programs", 0},
    {OPTION_FAIL_ABOVE, "fail-above", "PCT", "exit 3 if steps are over PCT% slower, 4 if unsure",
     offsetof(struct arguments, fail_above)},
    {OPTION_FROM, "from", "WHEN", "a time since the job began (90s) or a share (25%)",
     offsetof(struct arguments, from)},
    {OPTION_TO, "to", "WHEN", "the same, for the end", offsetof(struct arguments, to)},
    {OPTION_DEVICE, "device", "N,...", "only the GPUs with these numbers",
     offsetof(struct arguments, device)},
    {OPTION_KERNEL, "kernel", "PATTERN", "of the GPU work, only kernels whose name has this",
     offsetof(struct arguments, kernel)},
    {OPTION_GROUP_BY, "group-by", "WHICH", "lanes of a ROCm trace: stream or queue",
     offsetof(struct arguments, group_by)},
    {OPTION_ANONYMOUS, "anonymous", NULL, "leave out host, folders, arguments and variables", 0},
    {OPTION_CUBINS, "cubins", "DIR", "write the GPU code that was sampled into this folder",
     offsetof(struct arguments, cubins)},
    {OPTION_WEIGHT, "weight", "WHICH", "of .folded, .svg, .pb.gz: gpu, cpu, both or stalls", 0},
    {OPTION_FRAMES, "frames", "WHICH", "mine (libraries' frames are folded) or all", 0},
    {OPTION_HIDE, "hide", "PATTERN", "fold frames whose path or function has this too", 0},
    {OPTION_MINE, "mine", "PATTERN", "never fold those; both may be repeated", 0},
};

const struct command_line command_line = {commands, options, COUNT_OF(commands), COUNT_OF(options)};

enum {
    FIRST_OPTION = 256
}; /* what getopt returns for options[0] */

static int print_help(const struct command *asked)
{
    struct bytes out = {0};
    bool general = asked == commands;
    if (general)
        bytes_append_text(&out, "gputop runs a CUDA job unchanged and shows its streams, kernels "
                                "and launch stacks.\n\n");
    if (general)
        bytes_printf(&out, "  gputop %-31s%s\n", "", "every GPU's load, memory and processes");
    for (const struct command *command = asked;
         command < (general ? commands + COUNT_OF(commands) : asked + 1); command++) {
        char *usage = xasprintf("%s%s%s", command->name, *command->name ? " " : "", command->usage);
        bytes_printf(&out, "  gputop %-31s%s\n", usage, command->purpose);
        free(usage);
    }
    bytes_append_text(&out, "\nOptions:\n");
    for (const struct option_row *row = options; row < options + COUNT_OF(options); row++) {
        char *form = xasprintf("%s--%s %s", row->bit == OPTION_OUTPUT ? "-o, " : "    ", row->name,
                               row->value ? row->value : "");
        if (asked->options & row->bit)
            bytes_printf(&out, "  %-25s%s\n", form, row->help);
        free(form);
    }
    bytes_printf(&out, "  %-25s%s\n", "-h, --help", general ? "this, or a command's own" : "this");
    if (general)
        bytes_printf(&out, "  %-25s%s\n\nIn the viewer, ? lists the keys.\n", "    --version",
                     "the version");
    return print_result(&out);
}

static int print_version(void)
{
    struct bytes out = {0};
    bytes_append_text(&out, "gputop " GPUTOP_VERSION "\n");
    return print_result(&out);
}

/* Returns 0, or the exit status. */
static int take_frame_option(struct arguments *arguments, const struct option_row *row,
                             const char *value)
{
    struct frame_rules *rules = &arguments->rules;
    if (row->bit == OPTION_FRAMES) {
        rules->all = strcmp(value, "all") == 0;
        return rules->all || strcmp(value, "mine") == 0
                   ? 0
                   : fail_usage(arguments, "--frames takes mine or all, not '%s'", value);
    }
    if (row->bit == OPTION_WEIGHT) {
        rules->without_cpu = strcmp(value, "gpu") == 0;
        rules->without_gpu = strcmp(value, "cpu") == 0;
        rules->weighs_stalls = strcmp(value, "stalls") == 0;
        return rules->without_cpu || rules->without_gpu || rules->weighs_stalls ||
                       strcmp(value, "both") == 0
                   ? 0
                   : fail_usage(arguments, "--weight takes gpu, cpu, both or stalls, not '%s'",
                                value);
    }
    const char **patterns = row->bit == OPTION_HIDE ? rules->hide : rules->mine;
    for (size_t i = 0; i < MAX_PATTERNS; i++) {
        if (!patterns[i]) {
            patterns[i] = value;
            return 0;
        }
    }
    return fail_usage(arguments, "--%s can be given at most %d times", row->name, MAX_PATTERNS);
}

static int run_command(const struct command *command, int argc, char **argv)
{
    struct arguments arguments = {.command_name = command->name};
    struct option known[COUNT_OF(options) + 3] = {{"help", no_argument, NULL, 'h'},
                                                  {"version", no_argument, NULL, 'V'}};
    for (int i = 0; i < (int)COUNT_OF(options); i++)
        known[i + 2] =
            (struct option){options[i].name, options[i].value ? required_argument : no_argument,
                            NULL, FIRST_OPTION + i};

    for (int found; (found = getopt_long(argc, argv, command->runs_job ? "+:ho:" : ":ho:", known,
                                         NULL)) != -1;) {
        if (found == 'h' || found == 'V')
            return found == 'h' ? print_help(command) : print_version();
        if (found == '?' && optopt > 0 && optopt < FIRST_OPTION)
            return fail_usage(&arguments, "unknown option -%c", optopt);
        if (found == '?')
            return fail_usage(&arguments, "unknown option %s", argv[optind - 1]);
        if (found == ':')
            return fail_usage(&arguments, "%s needs a value", argv[optind - 1]);
        const struct option_row *row = &options[found == 'o' ? 0 : found - FIRST_OPTION];
        if (!(command->options & row->bit))
            return fail_usage(&arguments, "--%s does not go with this command", row->name);
        if (row->value && (!*optarg || strcmp(optarg, "--") == 0))
            return fail_usage(&arguments, "--%s needs a value", row->name);
        arguments.given |= row->bit;
        int status = row->bit & (FRAME_OPTIONS | OPTION_WEIGHT)
                         ? take_frame_option(&arguments, row, optarg)
                         : 0;
        if (status != 0)
            return status;
        if (row->field)
            *(const char **)(void *)((char *)&arguments + row->field) = optarg;
    }
    arguments.words = argv + optind;
    arguments.word_count = argc - optind;
    /* Otherwise a mistyped command, or one that a later version adds, would run as a job. */
    if (command == commands && arguments.word_count > 0 && strcmp(argv[optind - 1], "--") != 0)
        return fail_usage(&arguments, "'%s' is not a gputop command; to run it, put -- before it",
                          argv[optind]);
    int option_count = optind - 1 - (strcmp(argv[optind - 1], "--") == 0);
    arguments.option_words = xcalloc((size_t)option_count + 1, sizeof *argv);
    memcpy(arguments.option_words, argv + 1, (size_t)option_count * sizeof *argv);
    int status = command->run(&arguments);
    free(arguments.option_words);
    return status;
}

int main(int argc, char **argv)
{
    occupy_standard_streams();
    if (argc == 1)
        return command_top();
    for (size_t i = 1; argc > 1 && i < COUNT_OF(commands); i++)
        if (strcmp(argv[1], commands[i].name) == 0)
            return run_command(&commands[i], argc - 1, argv + 1);
    return run_command(&commands[0], argc, argv);
}
