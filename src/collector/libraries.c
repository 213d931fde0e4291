#include "collector/libraries.h"

#include <dlfcn.h>
#include <limits.h>
#include <link.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "collector/copies.h"
#include "collector/dictionary.h"
#include "collector/guests.h"

#define NEWEST_MAJOR 13
#define OLDEST_MAJOR 12
#define OLDEST_VERSION 18           /* 12.1 */
#define DEADLOCKS_ON_DISABLE 130000 /* 13.0 before its first update */
#define MAX_OWN_STREAMS 2048

struct cupti_functions cupti;
static void *loaded;
static _Atomic uint64_t devices_seen; /* a bit for each ordinal */
static _Atomic uint32_t streams_seen;

static struct {
    CUresult (*get_version)(int *);
    CUresult (*get_device)(CUdevice *, int);
    CUresult (*get_name)(char *, int, CUdevice);
    CUresult (*get_uuid)(CUuuid *, CUdevice);
    CUresult (*get_context)(CUcontext *);
    CUresult (*set_context)(CUcontext);
    CUresult (*synchronize)(void);
} driver;

/* What the libraries that the job has loaded say of where its CUPTI is. */
struct clues {
    char runtime_folder[PATH_MAX];
    char site_packages[PATH_MAX];
    int runtime_major;
};

static int gather_clue(struct dl_phdr_info *module, size_t size, void *argument)
{
    (void)size;
    struct clues *clues = argument;
    const char *path = module->dlpi_name;
    const char *runtime = strstr(path, "/libcudart.so.");
    const char *packages = strstr(path, "-packages/");
    if (runtime) {
        snprintf(clues->runtime_folder, PATH_MAX, "%.*s", (int)(runtime - path), path);
        clues->runtime_major = (int)strtol(runtime + strlen("/libcudart.so."), NULL, 10);
    }
    if (packages && (!clues->site_packages[0] || strstr(packages, "/nvidia/")))
        snprintf(clues->site_packages, PATH_MAX, "%.*s-packages", (int)(packages - path), path);
    return 0;
}

static void *open_below(const char *root, const char *folder, int major)
{
    char path[PATH_MAX];
    if (!root || !*root ||
        snprintf(path, sizeof path, "%s/%slibcupti.so.%d", root, folder, major) >= PATH_MAX)
        return NULL;
    return dlopen(path, RTLD_LAZY | RTLD_LOCAL);
}

/* The copy that the job itself would load comes first: two copies in one process do not mix. */
static void *open_major(const struct clues *clues, int major)
{
    char wheel[32], soname[32];
    snprintf(wheel, sizeof wheel, "nvidia/cu%d/lib/", major);
    snprintf(soname, sizeof soname, "libcupti.so.%d", major);
    void *library;
    if ((library = open_below(clues->site_packages, wheel, major)) ||
        (library = open_below(clues->site_packages, "nvidia/cuda_cupti/lib/", major)) ||
        (library = open_below(clues->runtime_folder, "", major)) ||
        (library = dlopen(soname, RTLD_LAZY | RTLD_LOCAL)) ||
        (library = open_below(clues->runtime_folder, "../extras/CUPTI/lib64/", major)))
        return library;

    const char *toolkits[] = {getenv("CUDA_HOME"), getenv("CUDA_PATH"), getenv("CONDA_PREFIX"),
                              "/usr/local/cuda", "/opt/cuda"};
    const char *folders[] = {"extras/CUPTI/lib64/", "lib64/", "lib/"};
    for (size_t t = 0; t < sizeof toolkits / sizeof *toolkits; t++)
        for (size_t f = 0; f < sizeof folders / sizeof *folders; f++)
            if ((library = open_below(toolkits[t], folders[f], major)))
                return library;
    return NULL;
}

static void *open_cupti(int driver_major)
{
    static struct clues clues; /* too large for the stack of a thread that is not ours */
    dl_iterate_phdr(gather_clue, &clues);
    const char *chosen = getenv("GPUTOP_CUPTI");
    if (chosen && *chosen) {
        void *library = dlopen(chosen, RTLD_LAZY | RTLD_LOCAL);
        if (!library)
            dictionary_printf(MESSAGE_NOTICE,
                              "Not traced: cannot load CUPTI (%s). Set GPUTOP_CUPTI to the path "
                              "of a libcupti.so, or unset it.",
                              dlerror());
        return library;
    }

    void *library = clues.runtime_major ? open_major(&clues, clues.runtime_major) : NULL;
    for (int major = driver_major; !library && major >= OLDEST_MAJOR; major--)
        library = open_major(&clues, major);
    if (!library)
        dictionary_printf(MESSAGE_NOTICE,
                          "Not traced: CUPTI was not found. Run `pip install %s` in the job's "
                          "environment, or set GPUTOP_CUPTI to a libcupti.so.",
                          (clues.runtime_major ? clues.runtime_major : driver_major) >= 13
                              ? "nvidia-cuda-cupti"
                              : "nvidia-cuda-cupti-cu12");
    return library;
}

/* Returns the newest major version of CUPTI that the driver can run. */
static int open_driver(void)
{
    void *library = dlopen("libcuda.so.1", RTLD_LAZY | RTLD_NOLOAD);
    if (!library)
        return NEWEST_MAJOR;
    driver.get_version = dlsym(library, "cuDriverGetVersion");
    driver.get_device = dlsym(library, "cuDeviceGet");
    driver.get_name = dlsym(library, "cuDeviceGetName");
    driver.get_uuid = dlsym(library, "cuDeviceGetUuid_v2");
    driver.get_context = dlsym(library, "cuCtxGetCurrent");
    driver.set_context = dlsym(library, "cuCtxSetCurrent");
    driver.synchronize = dlsym(library, "cuCtxSynchronize");
    int version;
    if (!driver.get_version || driver.get_version(&version) != CUDA_SUCCESS)
        return NEWEST_MAJOR;
    dictionary_printf(MESSAGE_FACT, "CUDA=%d.%d", version / 1000, version % 1000 / 10);
    return MIN(version / 1000, NEWEST_MAJOR);
}

static bool bind_cupti(void *library)
{
    bool complete = true;
#define BIND(name)                                                                                 \
    complete &= (cupti.name = guests_original(dlsym(library, "cupti" #name))) != NULL;
    CUPTI_FUNCTIONS(BIND)
#undef BIND
    /* A CUPTI that cannot tell its version gets to say why when we subscribe. */
    if (complete && cupti.GetVersion(&cupti.version) != CUPTI_SUCCESS)
        return true;
    if (!complete || cupti.version < OLDEST_VERSION) {
        dictionary_printf(MESSAGE_NOTICE, "Not traced: the job's CUPTI is too old. Use a build "
                                          "of the job for CUDA 12.1 or later.");
        return false;
    }
    dictionary_printf(MESSAGE_FACT, "CUPTI=%u", cupti.version);
    return true;
}

bool libraries_load(void)
{
    int driver_major = open_driver();
    copies_look();
    loaded = copies_first() ? copies_first() : open_cupti(driver_major);
    copies_look();
    /* The job may have loaded one meanwhile. */
    loaded = copies_first() ? copies_first() : loaded;
    dlerror(); /* the job must not find our failed attempts there */
    return loaded != NULL;
}

bool libraries_open(void)
{
    bool opened = bind_cupti(loaded);
    dlerror();
    return opened;
}

void *cupti_find(const char *name)
{
    copies_enter_loader();
    void *function = guests_original(dlsym(loaded, name));
    copies_leave_loader();
    return function;
}

static _Atomic bool must_go_on_recording;

bool cupti_can_stop_kernels(void)
{
    return cupti.version != DEADLOCKS_ON_DISABLE && !must_go_on_recording;
}

void cupti_never_stop_kernels(void)
{
    must_go_on_recording = true;
}

const char *cupti_describe(CUptiResult result)
{
    const char *text = NULL;
    return cupti.GetResultString(result, &text) == CUPTI_SUCCESS && text ? text : "unknown error";
}

CUcontext current_context(void)
{
    CUcontext context;
    return driver.get_context && driver.get_context(&context) == CUDA_SUCCESS ? context : NULL;
}

bool wait_for_context(CUcontext context)
{
    return driver.set_context && driver.synchronize &&
           driver.set_context(context) == CUDA_SUCCESS && driver.synchronize() == CUDA_SUCCESS;
}

void note_device(uint32_t ordinal)
{
    uint64_t bit = ordinal < MAX_ORDINALS ? 1ULL << ordinal : 0;
    if ((devices_seen & bit) != bit)
        devices_seen |= bit;
}

uint32_t define_stream(uint32_t ordinal, uint32_t number)
{
    note_device(ordinal);
    struct wire_stream stream = {.ordinal = ordinal, .number = number};
    uint32_t id = dictionary_find(MESSAGE_STREAM, &stream, sizeof stream);
    if (id != 0)
        return id;
    /* A job that makes a stream for each request would make lanes without end. */
    if (streams_seen >= MAX_OWN_STREAMS)
        stream.number = GPUTOP_SHARED_STREAMS;
    else
        streams_seen++;
    return dictionary_define(MESSAGE_STREAM, &stream, sizeof stream);
}

void define_new_devices(void)
{
    static uint64_t defined;
    for (uint64_t fresh = devices_seen & ~defined; fresh; fresh &= fresh - 1) {
        struct wire_device device = {.ordinal = (uint32_t)__builtin_ctzll(fresh)};
        CUdevice handle;
        if (driver.get_device && driver.get_name && driver.get_uuid &&
            driver.get_device(&handle, (int)device.ordinal) == CUDA_SUCCESS) {
            driver.get_name(device.name, sizeof device.name, handle);
            driver.get_uuid((CUuuid *)device.uuid, handle);
        }
        dictionary_define(MESSAGE_DEVICE, &device, sizeof device);
        defined |= 1ULL << device.ordinal;
    }
}
