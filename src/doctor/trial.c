#include "doctor/trial.h"

#include <errno.h>
#include <ftw.h>
#include <stdio.h>
#include <string.h>

#include "base/files.h"
#include "base/text.h"
#include "doctor/child.h"
#include "formats/recording_reader.h"
#include "formats/report.h"
#include "ipc/socket.h"

#define PROBE_PATH "lib/gputop/cuda-probe"
#define REINSTALL "Install gputop again."

static struct diagnosis explain_failure(const struct child *child, const char *remedy_for_crash)
{
    if (child->status == CHILD_HUNG)
        return diagnose(HEALTH_FAILED, "See whether nvidia-smi answers, and what dmesg says.",
                        "the test program did not end within %d s", CHILD_PATIENCE_S);
    if (child->status > 128)
        return diagnose(HEALTH_FAILED, remedy_for_crash, "the test program died: %s",
                        strsignal(child->status - 128));
    if (child->output.count >= 2)
        return diagnose(HEALTH_FAILED, child->output.at[1], "%s", child->output.at[0]);
    return diagnose(HEALTH_FAILED, REINSTALL, "%s", lines_at(&child->errors, 0));
}

struct diagnosis check_driver(const atomic_bool *interrupted)
{
    char *probe = installed_path(PROBE_PATH);
    struct child child = child_run((const char *[]){probe, NULL},
                                   (const char *[]){INJECTION_VARIABLE, NULL}, interrupted);
    struct diagnosis diagnosis = child.status == 0
                                     ? diagnose(HEALTH_OK, "", "%s", lines_at(&child.output, 0))
                                     : explain_failure(&child, "Install NVIDIA's driver again.");
    child_free(&child);
    free(probe);
    return diagnosis;
}

static bool has_launch_stack(const struct reply *sites)
{
    for (size_t i = 0; i < REPLY_COUNT(sites, struct stack_total); i++) {
        struct frame_walk walk = {.catalog = sites->catalog,
                                  .stack = REPLY_ROWS(sites, struct stack_total)[i].stack};
        for (uint32_t frame; (frame = next_frame(&walk));)
            if (ends_with(
                    catalog_text(sites->catalog, catalog_frame(sites->catalog, frame)->module),
                    PROBE_PATH))
                return true;
    }
    return false;
}

static struct diagnosis judge_replies(const struct reply *status, const struct reply *sites)
{
    bool traced = reply_status(status)->counts.kernels > 0;
    if (traced && has_launch_stack(sites))
        return diagnose(HEALTH_OK, "", "a kernel was recorded with its launch stack");
    /* The collector's notices name the cause and the remedy. */
    struct bytes notices = {0};
    report_warnings(status->catalog, "", &notices);
    const char *first = bytes_as_text(&notices);
    char *remedy =
        *first ? xasprintf("%.*s", (int)strcspn(first, "\n"), first) : xstrdup(REINSTALL);
    struct diagnosis diagnosis =
        traced ? diagnose(HEALTH_LIMITED, remedy, "a kernel was recorded without its launch stack")
               : diagnose(HEALTH_FAILED, remedy, "a kernel ran, but was not recorded");
    free(remedy);
    vector_free(&notices);
    return diagnosis;
}

static struct diagnosis judge_recording(const char *path)
{
    struct error err;
    struct reply status = {0}, sites = {0};
    struct source *source = recording_open(path, &err);
    bool read = source && source_ask_status(source, &status, &err) &&
                source_ask(source, &(struct query){.kind = QUERY_SITES, WHOLE_RUN}, &sites, &err);
    struct diagnosis diagnosis =
        read ? judge_replies(&status, &sites)
             : diagnose(HEALTH_FAILED, "Set TMPDIR to a local folder with room.", "%s", err.text);
    reply_free(&status);
    reply_free(&sites);
    source_free(source);
    return diagnosis;
}

static struct diagnosis record_in(const char *folder, const char *cupti_path,
                                  const atomic_bool *interrupted)
{
    char *probe = installed_path(PROBE_PATH), *recording = xasprintf("%s/trial.gputop", folder);
    const char *injection = getenv(INJECTION_VARIABLE);
    char *owned[] = {probe, recording, xasprintf("GPUTOP_CUPTI=%s", cupti_path),
                     xasprintf(RUNTIME_DIRECTORY_VARIABLE "=%s", folder),
                     xasprintf("XDG_STATE_HOME=%s", folder)};
    /* Another profiler's injection stays, since it would keep a real job from being traced too. */
    const char *settings[] = {owned[2],
                              owned[3],
                              owned[4],
                              JOB_ID_VARIABLE,
                              injection && ends_with(injection, COLLECTOR_NAME) ? INJECTION_VARIABLE
                                                                                : NULL,
                              NULL};
    struct child child =
        child_run((const char *[]){"/proc/self/exe", "record", "--no-cpu", "--no-nvtx", "-o",
                                   recording, "--", probe, "kernel", NULL},
                  settings, interrupted);
    struct diagnosis diagnosis =
        child.status == 0
            ? judge_recording(recording)
            : explain_failure(&child, "Use a CUPTI that is no newer than the driver.");
    child_free(&child);
    for (size_t i = 0; i < COUNT_OF(owned); i++)
        free(owned[i]);
    return diagnosis;
}

static int remove_entry(const char *path, const struct stat *info, int type, struct FTW *place)
{
    (void)info, (void)type, (void)place;
    remove(path);
    return 0;
}

struct diagnosis check_tracing(const char *cupti_path, const atomic_bool *interrupted)
{
    /* Beside the real jobs' folder, to meet the same file system but neither list nor prune them.
     */
    char runtime[MAX_SOCKET_PATH];
    if (!runtime_directory(runtime))
        return diagnose(HEALTH_FAILED, "Set it to a short absolute path, or unset it.",
                        RUNTIME_DIRECTORY_VARIABLE " cannot hold a socket");
    int parent_length = (int)(path_name(runtime) - runtime);
    char *folder = xasprintf("%.*sgtXXXXXX", parent_length, runtime);
    struct diagnosis diagnosis;
    if (mkdtemp(folder)) {
        diagnosis = record_in(folder, cupti_path, interrupted);
        nftw(folder, remove_entry, 8, FTW_DEPTH | FTW_PHYS);
    } else {
        diagnosis =
            diagnose(HEALTH_FAILED, "Set TMPDIR to a local folder that you can write.",
                     "cannot make a folder in %.*s: %s", parent_length, runtime, strerror(errno));
    }
    free(folder);
    return diagnosis;
}
