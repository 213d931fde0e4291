/* hardware.h: the imaginary machine that the driver and NVML doubles both describe. */
#ifndef GPUTOP_DOUBLES_HARDWARE_H
#define GPUTOP_DOUBLES_HARDWARE_H

#define FAKE_DEVICE_COUNT 2
#define FAKE_DEVICE_NAME "Fake H100"

/* A device's UUID is these 15 bytes, then its CUDA ordinal. */
#define FAKE_UUID_BYTES "\xfa\x4e\x01\x02\x03\x04\x05\x06\x07\x08\x09\x0a\x0b\x0c\x0d"
#define FAKE_UUID_TEXT "GPU-fa4e0102-0304-0506-0708-090a0b0c0d"

#endif
