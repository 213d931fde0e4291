/* phases.c: a job for the driver double that does what each word of its input says, and answers
 * each line with "done". Its arguments are words to do before CUDA starts.
 *
 *   NAME*N[*NS]   launches N kernels of that name     +NAME, -   pushes and pops an NVTX range
 *   ~MS           sleeps                              (NAME, )   starts and ends one
 *   @LIB[:WORD]   loads LIB from beside the plugins, and gives it a word: see plugin/profiler.c
 *   COMMAND[=N]   one of those listed at the end */
#include <cuda.h>
#include <dlfcn.h>
#include <errno.h>
#include <limits.h>
#include <nvtx3/nvToolsExt.h>
#include <pthread.h>
#include <setjmp.h>
#include <signal.h>
#include <spawn.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>
#include <unwind.h>

#define COUNT(array) (sizeof(array) / sizeof *(array))
#define MAX_THREADS 512
#define CHECK(call) ((call) == 0 ? (void)0 : (fprintf(stderr, "%s failed\n", #call), exit(1)))

CUresult cuProfilerStart(void);
CUresult cuProfilerStop(void);

void fake_step_clock(int64_t step_ns);

static CUcontext context;
static CUmodule module;
static _Thread_local CUstream stream;
static bool has_lost_threads;

/* After a fork, LeakSanitizer blames the memory of the threads that were left behind. */
__attribute__((visibility("default"))) int __lsan_is_turned_off(void);
int __lsan_is_turned_off(void)
{
    return has_lost_threads;
}

static void open_device(void)
{
    CHECK(cuDevicePrimaryCtxRetain(&context, 0));
    CHECK(cuCtxSetCurrent(context));
    CHECK(cuModuleLoadData(&module, "image"));
}

static void launch(const char *name, long count, uint64_t duration_ns)
{
    CUfunction function;
    CHECK(cuModuleGetFunction(&function, module, name));
    for (long i = 0; i < count; i++)
        CHECK(
            cuLaunchKernel(function, 1, 1, 1, 32, 1, 1, 0, stream, (void *[]){&duration_ns}, NULL));
}

static void run_steps(long count)
{
    static const char *const names[] = {"embed", "attend", "project", "differentiate", "update"};
    for (long step = 0; step < count; step++) {
        for (size_t i = 0; i < sizeof names / sizeof *names; i++) {
            launch(names[i], 100, 10000);
            usleep(1500);
        }
        CHECK(cuCtxSynchronize());
    }
}

static void start_profiling(long unused)
{
    CHECK(cuProfilerStart());
}

static void stop_profiling(long unused)
{
    CHECK(cuProfilerStop());
}

static void synchronise(long unused)
{
    CHECK(cuCtxSynchronize());
}

static void use_streams(long count)
{
    for (; count > 0; count--) {
        CHECK(cuStreamCreate(&stream, 0));
        launch("streamed", 1, 100);
        CHECK(cuStreamDestroy(stream));
    }
    stream = NULL;
}

static void *launch_on_thread(void *count)
{
    CHECK(cuCtxSetCurrent(context));
    launch("threaded", (long)count, 1000);
    return NULL;
}

static void run_threads(long count)
{
    pthread_t threads[MAX_THREADS];
    CHECK(count > MAX_THREADS);
    for (long i = 0; i < count; i++)
        CHECK(pthread_create(&threads[i], NULL, launch_on_thread, (void *)10));
    for (long i = 0; i < count; i++)
        pthread_join(threads[i], NULL);
}

static void capture_graph(long duration_ms)
{
    CUgraph graph;
    CHECK(cuStreamCreate(&stream, 0));
    CHECK(cuStreamBeginCapture(stream, CU_STREAM_CAPTURE_MODE_GLOBAL));
    for (int launches = 0; launches < 50; launches++) {
        launch("threaded", 1, 1000);
        usleep((useconds_t)duration_ms * 20);
    }
    CHECK(cuStreamEndCapture(stream, &graph));
    CHECK(cuGraphDestroy(graph));
    CHECK(cuStreamDestroy(stream));
    stream = NULL;
}

static atomic_bool is_crowded;

static void *keep_launching(void *unused)
{
    while (is_crowded) {
        launch_on_thread((void *)10);
        usleep(100);
    }
    return NULL;
}

static void set_crowd(long is_on)
{
    static pthread_t threads[3];
    is_crowded = is_on;
    for (size_t i = 0; i < COUNT(threads); i++)
        CHECK(is_on ? pthread_create(&threads[i], NULL, keep_launching, NULL)
                    : pthread_join(threads[i], NULL));
}

static void *fill_own_stream(void *duration_ns)
{
    CHECK(cuCtxSetCurrent(context));
    CHECK(cuStreamCreate(&stream, 0));
    launch("filling", LONG_MAX, (uintptr_t)duration_ns);
    return NULL;
}

static void add_filler(long duration_us)
{
    pthread_t thread;
    CHECK(pthread_create(&thread, NULL, fill_own_stream, (void *)(1000 * duration_us)));
}

static void await_child(pid_t child)
{
    int status = -1;
    CHECK(waitpid(child, &status, 0) != child || status);
}

/* The children use the loader, whose lock another thread may have held, and run exit handlers. */
static void fork_children(long count)
{
    pthread_t thread;
    CHECK(pthread_create(&thread, NULL, launch_on_thread, (void *)2000));
    while (count-- > 0) {
        pid_t child = fork();
        if ((has_lost_threads = child == 0)) {
            close(STDIN_FILENO); /* or exit would move the parent's place in it */
            exit(dlopen("libm.so.6", RTLD_LAZY) == NULL);
        }
        await_child(child);
    }
    pthread_join(thread, NULL);
}

static void spawn_child(long kernels)
{
    char words[64];
    pid_t child;
    snprintf(words, sizeof words, "spawned*%ld", kernels);
    char *arguments[] = {program_invocation_name, "init", words, "sync", "exit=0", NULL};
    CHECK(posix_spawn(&child, arguments[0], NULL, NULL, arguments, environ));
    await_child(child);
}

/* The next line is for the new program. */
static void start_again(long unused)
{
    puts("done");
    CHECK(execl(program_invocation_name, program_invocation_name, NULL));
}

static void close_descriptors(long unused)
{
    closefrom(STDERR_FILENO + 1);
}

static void reset_device(long unused)
{
    CHECK(cuModuleUnload(module));
    CHECK(cuDevicePrimaryCtxRelease(0));
    open_device();
}

static jmp_buf handler;

static _Unwind_Reason_Code stop_at_end(int version, _Unwind_Action actions,
                                       _Unwind_Exception_Class kind,
                                       struct _Unwind_Exception *exception,
                                       struct _Unwind_Context *frame, void *unused)
{
    if (actions & _UA_END_OF_STACK)
        longjmp(handler, 1);
    return _URC_NO_REASON;
}

/* With the functions that C++ would bind to now, which must still be the compiler's. */
static void unwind_stack(long unused)
{
    static struct _Unwind_Exception exception;
    Dl_info owner;
    CHECK(!dladdr(dlsym(RTLD_DEFAULT, "_Unwind_Resume"), &owner) ||
          !strstr(owner.dli_fname, "libgcc_s"));
    if (setjmp(handler) == 0)
        CHECK(_Unwind_ForcedUnwind(&exception, stop_at_end, NULL));
}

static void step_clock(long ms)
{
    fake_step_clock(ms * 1000000);
}

static void launch_many_names(long count)
{
    static long made;
    for (char name[32]; count > 0; count--) {
        snprintf(name, sizeof name, "name_%ld", made++);
        launch(name, 1, 100);
        CHECK(cuModuleUnload(module));
        CHECK(cuModuleLoadData(&module, ""));
    }
}

static void launch_many_shapes(long count)
{
    static unsigned made;
    CUfunction function;
    CHECK(cuModuleGetFunction(&function, module, "shaped"));
    for (uint64_t duration_ns = 100; count > 0; count--)
        CHECK(cuLaunchKernel(function, ++made, 1, 1, 32, 1, 1, 0, NULL, (void *[]){&duration_ns},
                             NULL));
}

static void start_cuda(long unused)
{
    if (!context) {
        CHECK(cuInit(0));
        open_device();
    }
}

static void end_normally(long status)
{
    exit((int)status);
}

static void end_at_once(long status)
{
    _exit((int)status);
}

static void die(long signal)
{
    setrlimit(RLIMIT_CORE, &(struct rlimit){0, 0});
    sigaction((int)signal, &(struct sigaction){.sa_handler = SIG_DFL}, NULL);
    raise((int)signal);
}

static void enter_range_at_exit(void)
{
    nvtxRangePushA("hot");
    nvtxRangePop();
}

static void add_exit_handlers(long count)
{
    while (count-- > 0)
        CHECK(atexit(enter_range_at_exit));
}

static const struct {
    const char *name;
    void (*run)(long number);
} commands[] = {
    {"init", start_cuda},           {"start", start_profiling},
    {"stop", stop_profiling},       {"sync", synchronise},
    {"streams", use_streams},     /* one after another, for a kernel each */
    {"steps", run_steps},         /* of about 10 ms, each with 100 kernels of each of five names */
    {"names", launch_many_names}, /* one kernel of each */
    {"shapes", launch_many_shapes}, {"threads", run_threads}, /* each launches 10 kernels */
    {"crowd", set_crowd},       /* 1 starts threads that keep launching, and 0 ends them */
    {"filler", add_filler},     /* a thread that never stops launching kernels of so many us */
    {"capture", capture_graph}, /* for so many ms, of the kernel that the crowd launches */
    {"fork", fork_children},    /* while a thread launches 2,000 */
    {"spawn", spawn_child},     /* which launches so many */
    {"exec", start_again},          {"closefds", close_descriptors},
    {"reset", reset_device},        {"unwind", unwind_stack},
    {"clock", step_clock}, /* by so many ms */
    {"atexit", add_exit_handlers},  {"exit", end_normally},
    {"_exit", end_at_once},         {"signal", die},
};

static void run_command(char *word)
{
    char *number = strchrnul(word, '=');
    size_t i = 0;
    while (i < COUNT(commands) && (strncmp(word, commands[i].name, (size_t)(number - word)) != 0 ||
                                   commands[i].name[number - word] != 0))
        i++;
    CHECK(i == COUNT(commands));
    commands[i].run(strtol(number + (*number == '='), NULL, 10));
}

/* With the word "unload", it is unloaded instead. */
static void tell_library(char *name)
{
    char path[4096], *word = strchr(name, ':');
    if (word)
        *word++ = 0;
    const char *program = program_invocation_name;
    snprintf(path, sizeof path, "%.*s/../lib%s.so", (int)(strrchr(program, '/') - program), program,
             name);
    void *library = dlopen(path, RTLD_LAZY);
    CHECK(!library);
    if (word && strcmp(word, "unload") == 0)
        while (dlclose(library) == 0 && (library = dlopen(path, RTLD_LAZY | RTLD_NOLOAD)))
            CHECK(dlclose(library));
    else if (word)
        ((void (*)(const char *))dlsym(library, "profiler_do"))(word);
}

static void perform(char *word)
{
    static nvtxRangeId_t started;
    char *times = strchr(word, '*');
    if (*word == '+') {
        nvtxRangePushA(word + 1);
    } else if (*word == '-') {
        nvtxRangePop();
    } else if (*word == '(') {
        started = nvtxRangeStartA(word + 1);
    } else if (*word == ')') {
        nvtxRangeEnd(started);
    } else if (*word == '~') {
        usleep(1000 * (unsigned)strtol(word + 1, NULL, 10));
    } else if (times) {
        *times = 0;
        long count = strtol(times + 1, &times, 10);
        launch(word, count, *times ? strtoull(times + 1, NULL, 10) : 1000);
    } else if (*word == '@') {
        tell_library(word + 1);
    } else {
        run_command(word);
    }
}

int main(int argc, char **argv)
{
    setvbuf(stdin, NULL, _IONBF, 0); /* so that exec loses none */
    setvbuf(stdout, NULL, _IOLBF, 0);
    for (int i = 1; i < argc; i++)
        perform(argv[i]);
    start_cuda(0);
    for (char line[4096], *rest; fgets(line, sizeof line, stdin);) {
        for (char *word = strtok_r(line, " \n", &rest); word; word = strtok_r(NULL, " \n", &rest))
            perform(word);
        puts("done");
    }
    CHECK(cuCtxSynchronize());
    return 0;
}
