#include "trace/outline.h"

#include <fnmatch.h>
#include <string.h>

#include "base/arrays.h"
#include "base/text.h"
#include "trace/labels.h"
#include "trace/names.h"

#define PACKAGES "-packages/"
#define OPERATORS "at::_ops::"
#define KERNEL_STUB "__device_stub_"

enum owner {
    OWNER_UNKNOWN,
    OWNER_USER,
    OWNER_LIBRARY,
    OWNER_HIDDEN,
    /* Code from a string: the user's if given with -c, but generated if some file ran it. */
    OWNER_OF_STRING,
};

void outliner_free(struct outliner *outliner)
{
    vector_free(&outliner->lines);
    vector_free(&outliner->ranges);
    vector_free(&outliner->owners);
    vector_free(&outliner->frames);
}

/* torch.compile names a module by a hash, in a folder that the user may have chosen. */
static bool is_inductors_name(const char *name)
{
    enum {
        HASH_LENGTH = 51
    };
    return name[0] == 'c' && strspn(name + 1, "abcdefghijklmnopqrstuvwxyz234567") == HASH_LENGTH &&
           strcmp(name + 1 + HASH_LENGTH, ".py") == 0;
}

bool is_library_path(const char *path)
{
    static const char *const places[] = {
        "*-packages/*", "*/lib/python3*", "*/lib64/python3*", "/usr/lib*", "/lib/*", "/lib64/*",
        "/usr/include/*", "/usr/local/lib*", "/usr/local/cuda*", "/usr/local/nvidia/*",
        "*conda*/lib/lib*", "*forge*/lib/lib*", "/opt/nvidia/*", "/opt/cuda/*",
        /* Code that the interpreter or a compiler makes up. */
        "<frozen *", "<eval_with_key>*", "<fx_*", "*/torchinductor_*", "*/.triton/*", "*/tmpxft_*"};
    static const char *const names[] = {
        "libc.so*",       "libstdc++.so*", "libpython3*",  "libcuda.so*", "python",    "python3",
        "python3.[0-9]*", "libtorch*",     "libc10*",      "libcublas*",  "libcudnn*", "libcufft*",
        "libcurand*",     "libcusolver*",  "libcusparse*", "libnccl*",    "libnvrtc*", "libmkl_*",
        "libgomp*",       "bash",          "dash"};
    return is_inductors_name(path_name(path)) || matches_any(places, COUNT_OF(places), path) ||
           matches_any(names, COUNT_OF(names), path_name(path));
}

char *anonymous_path(const char *path)
{
    const char *package = strstr(path, PACKAGES);
    if (package)
        return xasprintf("site%s", package);
    return xasprintf("%s%s", is_library_path(path) && path[0] != '<' ? "/lib/" : "",
                     path_name(path));
}

static bool any_pattern_fits(const char *const *patterns, const char *const texts[3])
{
    for (size_t p = 0; p < MAX_PATTERNS && patterns[p]; p++)
        for (int t = 0; t < 3; t++)
            if (*texts[t] &&
                (strstr(texts[t], patterns[p]) || fnmatch(patterns[p], texts[t], 0) == 0))
                return true;
    return false;
}

static enum owner find_owner(const struct outliner *outliner, uint32_t id)
{
    const struct catalog *catalog = outliner->catalog;
    const struct gputop_frame *frame = catalog_frame(catalog, id);
    const char *file = catalog_text(catalog, frame->file),
               *module = catalog_text(catalog, frame->module);
    const char *function = catalog_text(catalog, frame->function);
    const char *texts[] = {file, module, function};
    if (any_pattern_fits(outliner->rules->mine, texts))
        return OWNER_USER;
    if (any_pattern_fits(outliner->rules->hide, texts))
        return OWNER_HIDDEN;
    if (frame->kind == GPUTOP_FRAME_LABEL)
        return OWNER_USER;
    if (frame->kind == GPUTOP_FRAME_PYTHON) {
        if (strcmp(file, "<string>") == 0)
            return OWNER_OF_STRING;
        /* What pip puts in bin/ only calls into a package. */
        bool is_starter = (strstr(file, "/bin/") && !strchr(path_name(file), '.'));
        return is_starter || is_library_path(file) ? OWNER_LIBRARY : OWNER_USER;
    }
    return !frame->module || is_library_path(module) || is_library_path(file) ||
                   frame_is_cuda(catalog, id) || strstr(function, KERNEL_STUB) ||
                   strcmp(function, "_start") == 0
               ? OWNER_LIBRARY
               : OWNER_USER;
}

static enum owner owner_of(struct outliner *outliner, uint32_t frame)
{
    if (frame > catalog_count(outliner->catalog, GPUTOP_DEF_FRAME))
        return OWNER_LIBRARY;
    vector_reach(&outliner->owners, frame);
    if (outliner->owners.at[frame] == OWNER_UNKNOWN)
        outliner->owners.at[frame] = find_owner(outliner, frame);
    return outliner->owners.at[frame];
}

/* Its name, as the start of the rest of the path; or NULL. */
static const char *package_of(const struct catalog *catalog, uint32_t id)
{
    const struct gputop_frame *frame = catalog_frame(catalog, id);
    const char *found =
        strstr(catalog_text(catalog, frame->module ? frame->module : frame->file), PACKAGES);
    return found ? found + strlen(PACKAGES) : NULL;
}

static bool is_python(const struct catalog *catalog, uint32_t frame)
{
    return catalog_frame(catalog, frame)->kind == GPUTOP_FRAME_PYTHON;
}

/* In a stack with no Python of the user's, the package that was started stands for theirs. */
static const char *started_package(struct outliner *outliner)
{
    const char *package = NULL;
    for (size_t i = 0; i < outliner->frames.count; i++) {
        uint32_t frame = outliner->frames.at[i];
        if (!is_python(outliner->catalog, frame))
            continue;

        if (owner_of(outliner, frame) == OWNER_USER)
            return NULL;
        if (owner_of(outliner, frame) == OWNER_LIBRARY && package_of(outliner->catalog, frame))
            package = package_of(outliner->catalog, frame);
    }
    return package;
}

static bool is_mine(struct outliner *outliner, uint32_t frame, const char *started)
{
    enum owner owner = owner_of(outliner, frame);
    const char *package = started && is_python(outliner->catalog, frame)
                              ? package_of(outliner->catalog, frame)
                              : NULL;
    return owner == OWNER_USER || (owner == OWNER_LIBRARY && package &&
                                   strncmp(package, started, strcspn(started, "/") + 1) == 0);
}

static bool is_operator(const struct catalog *catalog, uint32_t frame)
{
    return starts_with(catalog_text(catalog, catalog_frame(catalog, frame)->function), OPERATORS);
}

static bool is_interpreter(const struct catalog *catalog, uint32_t frame)
{
    const char *module = path_name(catalog_text(catalog, catalog_frame(catalog, frame)->module));
    return starts_with(module, "libpython3") || starts_with(module, "python");
}

/* A fold is named for its first package, or else for the last library in it. The interpreter
 * counts only in the outermost, where it follows the C library's start-up. */
static void fold(struct outliner *outliner, uint32_t frame, uint32_t *operator_frame)
{
    size_t count = outliner->lines.count;
    if (count == 0 || outliner->lines.at[count - 1].kind != LINE_FOLD)
        vector_push(&outliner->lines, (struct outline_line){.kind = LINE_FOLD, .frame = frame});
    struct outline_line *line = &outliner->lines.at[outliner->lines.count - 1];
    bool is_outermost = outliner->lines.count == 1 || line[-1].kind == LINE_JOINT;
    line->folded++;
    if (!package_of(outliner->catalog, line->frame) &&
        (!is_interpreter(outliner->catalog, frame) || is_outermost))
        line->frame = frame;
    if (is_operator(outliner->catalog, frame))
        *operator_frame = frame;
}

static void end_fold(struct outliner *outliner, uint32_t *operator_frame)
{
    /* How the interpreter got from one Python frame to the next is no news, and varies. */
    size_t count = outliner->lines.count;
    if (count > 0 && outliner->lines.at[count - 1].kind == LINE_FOLD &&
        is_interpreter(outliner->catalog, outliner->lines.at[count - 1].frame))
        outliner->lines.count--;
    if (*operator_frame)
        vector_push(&outliner->lines, (struct outline_line){LINE_OPERATOR, *operator_frame, 0});
    *operator_frame = 0;
}

/* nvcc gives each kernel a host function of the same name, at the kernel's line, which calls a
 * stub. The line that people want is its caller's. */
static bool stands_for_kernel(const struct outliner *outliner, size_t index)
{
    const struct catalog *catalog = outliner->catalog;
    const char *callee =
        index ? catalog_text(catalog,
                             catalog_frame(catalog, outliner->frames.at[index - 1])->function)
              : "";
    const char *stub = strstr(callee, KERNEL_STUB);
    if (!stub)
        return false;
    char *name = shorten_function_name(
        catalog_text(catalog, catalog_frame(catalog, outliner->frames.at[index])->function));
    const char *last_part = strrchr(name, ':') ? strrchr(name, ':') + 1 : name;
    /* The stub spells the name plainly or, when it is mangled, after its length. */
    char *mangled = xasprintf("%zu%s", strlen(last_part), last_part);
    bool same =
        *last_part && (strstr(stub, mangled) || starts_with(stub + strlen(KERNEL_STUB), last_part));
    free(mangled);
    free(name);
    return same;
}

void outline_stack(struct outliner *outliner, uint32_t stack)
{
    outliner->frames.count = outliner->lines.count = outliner->ranges.count = 0;
    struct frame_walk walk = {.catalog = outliner->catalog, .stack = stack};
    for (uint32_t frame; (frame = next_frame(&walk));)
        vector_push(&outliner->frames, frame);
    const char *started = started_package(outliner);
    uint32_t operator_frame = 0;
    bool under_a_file = false;
    for (size_t i = outliner->frames.count; i-- > 0;) {
        uint32_t frame = outliner->frames.at[i],
                 kind = catalog_frame(outliner->catalog, frame)->kind;
        if (kind == GPUTOP_FRAME_RANGE) {
            vector_push(&outliner->ranges, frame);
            continue;
        }
        bool from_string = owner_of(outliner, frame) == OWNER_OF_STRING;
        under_a_file |= kind == GPUTOP_FRAME_PYTHON && !from_string;
        enum line_kind line =
            kind == GPUTOP_FRAME_JOINT || kind == GPUTOP_FRAME_TRUNCATED ? LINE_JOINT
            : (is_mine(outliner, frame, started) && !stands_for_kernel(outliner, i)) ||
                    (from_string && !under_a_file)
                ? LINE_MINE
                : LINE_LIBRARY;
        if (line == LINE_LIBRARY && !outliner->rules->all && kind == GPUTOP_FRAME_OPERATOR) {
            operator_frame = frame;
        } else if (line == LINE_LIBRARY && !outliner->rules->all) {
            fold(outliner, frame, &operator_frame);
        } else {
            end_fold(outliner, &operator_frame);
            vector_push(&outliner->lines, (struct outline_line){line, frame, 0});
        }
    }
    end_fold(outliner, &operator_frame);
}

const struct outline_line *outline_innermost(const struct outliner *outliner, enum line_kind kind)
{
    for (size_t i = outliner->lines.count; i-- > 0;)
        if (outliner->lines.at[i].kind == kind)
            return &outliner->lines.at[i];
    return NULL;
}

/* at::_ops::add_Tensor::call is aten::add. An overload's name cannot always be told from the
 * operator's, so only the usual ones go. */
static char *operator_label(const char *function)
{
    static const char *const overloads[] = {"_dim", "_dtype", "_grad_input",
                                            "_int", "_out",   "_self"};
    const char *name = function + strlen(OPERATORS);
    size_t length = strcspn(name, ":ABCDEFGHIJKLMNOPQRSTUVWXYZ");
    length -= length > 0 && name[length] != ':' && name[length - 1] == '_';
    char *label = xasprintf("aten::%.*s", (int)length, name);
    for (size_t i = 0; i < COUNT_OF(overloads); i++)
        if (ends_with(label, overloads[i]))
            label[strlen(label) - strlen(overloads[i])] = 0;
    return label;
}

/* PyTorch's emit_nvtx adds numbers and shapes, which say nothing once they are masked. */
static char *range_label(const char *name)
{
    const char *numbers = strstr(name, ", seq = #");
    numbers = numbers ? numbers : strstr(name, ", op_id = #");
    return xasprintf("%.*s", (int)(numbers ? (size_t)(numbers - name) : strlen(name)), name);
}

char *outline_label(const struct catalog *catalog, const struct outline_line *line)
{
    const struct gputop_frame *frame = catalog_frame(catalog, line->frame);
    if (line->kind == LINE_OPERATOR && frame->kind != GPUTOP_FRAME_OPERATOR)
        return operator_label(catalog_text(catalog, frame->function));
    if (line->kind == LINE_RANGE)
        return range_label(catalog_text(catalog, frame->function));
    if (line->kind != LINE_FOLD)
        return frame_label(catalog, line->frame);
    const char *name = package_of(catalog, line->frame);
    if (!name)
        name = frame->kind == GPUTOP_FRAME_PYTHON ? "python"
               : frame->module                    ? path_name(catalog_text(catalog, frame->module))
                                                  : "unknown";

    return xasprintf("[%.*s]", (int)strcspn(name, "/."), name);
}
