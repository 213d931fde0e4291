/* nvml.c: the NVML double, with fixed readings. It restates NVML's types, so needs no header. */
#include "hardware.h"
#include "knobs.h"

#include <stdatomic.h>
#include <stdio.h>

enum {
    NVML_SUCCESS = 0,
    NVML_ERROR_UNINITIALIZED = 1,
    NVML_ERROR_NOT_FOUND = 6,
    NVML_ERROR_INSUFFICIENT_SIZE = 7,
};

struct device {
    const char *uuid;
    unsigned index, used_gib, milliwatts, celsius;
};

struct memory {
    unsigned long long total, free, used;
};

/* The indexes are the reverse of the CUDA ordinals, to catch code that confuses the two. */
static const struct device devices[FAKE_DEVICE_COUNT] = {
    {FAKE_UUID_TEXT "00", .index = 1, .used_gib = 20, .milliwatts = 350000, .celsius = 55},
    {FAKE_UUID_TEXT "01", .index = 0, .used_gib = 40, .milliwatts = 450000, .celsius = 65},
};
static const unsigned long long GIB = 1ULL << 30;
static atomic_int users;

int nvmlInit_v2(void);
int nvmlShutdown(void);
int nvmlSystemGetDriverVersion(char *version, unsigned size);
int nvmlDeviceGetHandleByUUID(const char *uuid, const struct device **device);
int nvmlDeviceGetIndex(const struct device *device, unsigned *index);
int nvmlDeviceGetMemoryInfo(const struct device *device, struct memory *memory);
int nvmlDeviceGetPowerUsage(const struct device *device, unsigned *milliwatts);
int nvmlDeviceGetTemperature(const struct device *device, int sensor, unsigned *celsius);
int nvmlDeviceGetEnforcedPowerLimit(const struct device *device, unsigned *milliwatts);
int nvmlDeviceGetMaxClockInfo(const struct device *device, int clock, unsigned *megahertz);

static int status(void)
{
    return users > 0 ? NVML_SUCCESS : NVML_ERROR_UNINITIALIZED;
}

int nvmlInit_v2(void)
{
    RETURN_IF_TOLD_TO_FAIL();
    users++;
    return NVML_SUCCESS;
}

int nvmlShutdown(void)
{
    RETURN_IF_TOLD_TO_FAIL();
    int result = status();
    if (result == NVML_SUCCESS)
        users--;
    return result;
}

int nvmlSystemGetDriverVersion(char *version, unsigned size)
{
    RETURN_IF_TOLD_TO_FAIL();
    if ((unsigned)snprintf(version, size, "580.00.01") >= size)
        return NVML_ERROR_INSUFFICIENT_SIZE;
    return status();
}

int nvmlDeviceGetHandleByUUID(const char *uuid, const struct device **device)
{
    RETURN_IF_TOLD_TO_FAIL();
    for (size_t i = 0; i < FAKE_DEVICE_COUNT; i++) {
        if (strcmp(uuid, devices[i].uuid) == 0) {
            *device = &devices[i];
            return status();
        }
    }
    return NVML_ERROR_NOT_FOUND;
}

int nvmlDeviceGetIndex(const struct device *device, unsigned *index)
{
    RETURN_IF_TOLD_TO_FAIL();
    *index = device->index;
    return status();
}

int nvmlDeviceGetMemoryInfo(const struct device *device, struct memory *memory)
{
    RETURN_IF_TOLD_TO_FAIL();
    memory->total = 80 * GIB;
    memory->used = device->used_gib * GIB;
    memory->free = memory->total - memory->used;
    return status();
}

int nvmlDeviceGetPowerUsage(const struct device *device, unsigned *milliwatts)
{
    RETURN_IF_TOLD_TO_FAIL();
    *milliwatts = device->milliwatts;
    return status();
}

int nvmlDeviceGetTemperature(const struct device *device, int sensor, unsigned *celsius)
{
    RETURN_IF_TOLD_TO_FAIL();
    *celsius = device->celsius;
    return status();
}

int nvmlDeviceGetEnforcedPowerLimit(const struct device *device, unsigned *milliwatts)
{
    RETURN_IF_TOLD_TO_FAIL();
    *milliwatts = 700000;
    return status();
}

int nvmlDeviceGetMaxClockInfo(const struct device *device, int clock, unsigned *megahertz)
{
    RETURN_IF_TOLD_TO_FAIL();
    *megahertz = 1980;
    return status();
}
