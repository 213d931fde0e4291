#include "hub/nvml.h"

#include <dlfcn.h>
#include <stdio.h>

/* NVML's header ships apart from CUDA's, and this much of its interface has never changed. */
#define NVML_OK 0
#define TEMPERATURE_OF_DIE 0
#define CLOCK_SM 1
#define CLOCK_MEMORY 2

struct nvml_memory {
    unsigned long long total, free, used;
};

static struct {
    bool tried;
    int (*driver_version)(char *text, unsigned size);
    int (*find)(const char *uuid, void **device); /* set only once NVML has started */
    int (*index)(void *device, unsigned *index);
    int (*memory)(void *device, struct nvml_memory *memory);
    int (*power)(void *device, unsigned *milliwatts);
    int (*power_limit)(void *device, unsigned *milliwatts);
    int (*temperature)(void *device, int sensor, unsigned *celsius);
    int (*max_clock)(void *device, int clock, unsigned *megahertz);
} nvml;

#define CALL(function, ...) (nvml.function && nvml.function(__VA_ARGS__) == NVML_OK)

bool driver_is_installed(void)
{
    return dlopen("libcuda.so.1", RTLD_LAZY | RTLD_LOCAL) != NULL;
}

static void start(void)
{
    nvml.tried = true;
    void *library = dlopen("libnvidia-ml.so.1", RTLD_LAZY | RTLD_LOCAL);
    int (*init)(void) = library ? dlsym(library, "nvmlInit_v2") : NULL;
    if (!init || init() != NVML_OK)
        return;
    nvml.driver_version = dlsym(library, "nvmlSystemGetDriverVersion");
    nvml.find = dlsym(library, "nvmlDeviceGetHandleByUUID");
    nvml.index = dlsym(library, "nvmlDeviceGetIndex");
    nvml.memory = dlsym(library, "nvmlDeviceGetMemoryInfo");
    nvml.power = dlsym(library, "nvmlDeviceGetPowerUsage");
    nvml.power_limit = dlsym(library, "nvmlDeviceGetEnforcedPowerLimit");
    nvml.temperature = dlsym(library, "nvmlDeviceGetTemperature");
    nvml.max_clock = dlsym(library, "nvmlDeviceGetMaxClockInfo");
}

static void *find_device(const char *uuid)
{
    static const char *const prefixes[] = {"GPU", "MIG"};
    for (size_t i = 0; i < COUNT_OF(prefixes); i++) {
        char name[64];
        void *device;
        snprintf(name, sizeof name, "%s-%s", prefixes[i], uuid);
        if (CALL(find, name, &device))
            return device;
    }
    return NULL;
}

static void set_counter(struct nvml_reading *reading, enum gputop_counter counter, uint64_t value)
{
    reading->counters[counter] = value;
    reading->known |= 1U << counter;
}

struct nvml_reading nvml_read(const char *uuid, bool with_limits)
{
    struct nvml_reading reading = {0};
    if (!nvml.tried)
        start();
    void *device = find_device(uuid);
    if (!device)
        return reading;
    struct nvml_memory memory;
    unsigned value;
    if (CALL(memory, device, &memory)) {
        set_counter(&reading, GPUTOP_COUNTER_MEMORY_BYTES, memory.used);
        reading.memory_bytes = memory.total;
    }
    if (CALL(power, device, &value))
        set_counter(&reading, GPUTOP_COUNTER_POWER_MILLIWATTS, value);
    if (CALL(temperature, device, TEMPERATURE_OF_DIE, &value))
        set_counter(&reading, GPUTOP_COUNTER_TEMPERATURE_CELSIUS, value);
    if (!with_limits)
        return reading;
    reading.has_index = CALL(index, device, &reading.index);
    reading.power_limit_mw = CALL(power_limit, device, &value) ? value : 0;
    reading.max_sm_mhz = CALL(max_clock, device, CLOCK_SM, &value) ? value : 0;
    reading.max_memory_mhz = CALL(max_clock, device, CLOCK_MEMORY, &value) ? value : 0;
    if (!CALL(driver_version, reading.driver_version, sizeof reading.driver_version))
        reading.driver_version[0] = 0;
    return reading;
}
