/* layout.h: where CPython keeps what a stack is made of, for 64-bit builds with the GIL. */
#pragma once

#include <stdint.h>

/* Byte offsets. Those that a version lacks are 0. */
struct python_layout {
    uint8_t minor;
    struct {
        uint8_t cframe; /* a record on the C stack for each call of the interpreter's loop */
        uint8_t frame;  /* the top frame; 0 where the cframe has it */
    } thread;
    struct {
        uint8_t frame, previous;
    } cframe;
    struct {
        uint8_t previous, code, position, is_entry, owner;
    } frame;
    struct {
        uint8_t first_line, file, name, lines, version, first_traceable, bytecode;
    } code;
    struct {
        uint8_t ascii, wider; /* where a compact string's characters start */
    } text;
};

/* `version` is as sys.version has it. NULL for an interpreter that we cannot read. */
const struct python_layout *python_layout_for(const char *version);
