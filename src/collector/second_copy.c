#include "collector/second_copy.h"

#include <dlfcn.h>
#include <stdatomic.h>

#include "collector/dictionary.h"
#include "collector/guests.h"
#include "collector/redirect.h"
#include "collector/turns.h"

/* What a profiler calls first. None has more than four arguments, and all go in registers. */
#define OPENING(X)                                                                                 \
    X(Subscribe)                                                                                   \
    X(Subscribe_v2)                                                                                \
    X(ActivityRegisterCallbacks)                                                                   \
    X(ActivityEnable)
typedef CUptiResult opening_call(void *, void *, void *, void *);

#define DECLARE(name) void *(name);
static struct {
    void *library;
    OPENING(DECLARE)
} first, second;
static atomic_bool is_first_started, is_first_shared;

static CUptiResult call_second(opening_call *function, void *a, void *b, void *c, void *d)
{
    guests_note_lasting_cause("it uses another copy of CUPTI");
    turns_begin_guest_call();
    CUptiResult result = function(a, b, c, d);
    if (result == CUPTI_ERROR_MULTIPLE_SUBSCRIBERS_NOT_SUPPORTED && is_first_started)
        dictionary_printf(MESSAGE_NOTICE,
                          "The job's own profiler was refused: it brings a newer copy of CUPTI "
                          "than the one that gputop had started. Use --dormant for such a run.");
    turns_end_guest_call();
    return result;
}

/* After sharing, these are reached only by an address that dlsym gave before. */
#define DEFINE(name)                                                                               \
    static CUptiResult on_##name(void *a, void *b, void *c, void *d)                               \
    {                                                                                              \
        return is_first_shared && first.name ? ((opening_call *)first.name)(a, b, c, d)            \
                                             : call_second(second.name, a, b, c, d);               \
    }
OPENING(DEFINE)

void second_copy_watch(void *library, void *first_copy)
{
#define REDIRECT(name) {"cupti" #name, on_##name, &second.name},
#define FIND(name) first.name = dlsym(first_copy, "cupti" #name);
    static const struct redirection opening[] = {OPENING(REDIRECT)};
    if (second.library) {
        guests_note_lasting_cause(
            "it has loaded a third copy of CUPTI, whose calls gputop cannot see");
        return;
    }
    first.library = first_copy;
    second.library = library;
    OPENING(FIND)
    guests_check_redirection(redirect_exports(library, opening, COUNT_OF(opening)));
}

void second_copy_share_first(void)
{
    static bool is_decided;
    if (is_decided || !second.library || !is_first_started)
        return;
    is_decided = true;
    __typeof__(cuptiGetVersion) *get_version = dlsym(second.library, "cuptiGetVersion");
    uint32_t version;
    is_first_shared =
        get_version && get_version(&version) == CUPTI_SUCCESS && version <= cupti.version;
    if (is_first_shared)
        guests_check_redirection(redirect_to_namesakes(second.library, "cupti", first.library));
    dlerror();
}

void second_copy_note_start(void)
{
    is_first_started = true;
}
