/* keys.h: one table of actions, behind the keys, the key bar and the help screen. */
#pragma once

#include <stddef.h>

#include "tui/state.h"

#define CONTROL(letter) ((letter)&0x1f)
#define ESCAPE 0x1b

/* A key is a byte or one of these. */
enum special_key {
    PRESS_UP = 0x100,
    PRESS_DOWN,
    PRESS_LEFT,
    PRESS_RIGHT,
    PRESS_PAGE_UP,
    PRESS_PAGE_DOWN,
    PRESS_END,
    PRESS_BACK_TAB,
    PRESS_F1,
    PRESS_F10,
    PRESS_OTHER,
};

enum action {
    ACTION_NONE,
    ACTION_HELP,
    ACTION_QUIT,
    ACTION_SUSPEND,
    ACTION_REDRAW,
    ACTION_SNAPSHOT,
    ACTION_PAUSE,
    ACTION_FOLLOW,
    ACTION_ZOOM_IN,
    ACTION_ZOOM_OUT,
    ACTION_FIT,
    ACTION_LEFT,
    ACTION_RIGHT,
    ACTION_UP,
    ACTION_DOWN,
    ACTION_PAGE_UP,
    ACTION_PAGE_DOWN,
    ACTION_NEXT_VIEW,
    ACTION_PREVIOUS_VIEW,
    ACTION_TIMELINE, /* these four in the order of enum view */
    ACTION_KERNELS,
    ACTION_STACKS,
    ACTION_OUTPUT,
    ACTION_WHOLE_RUN,
    ACTION_ALL_FRAMES,
    ACTION_NEXT_FORM,
    ACTION_NEXT_WEIGHT,
    ACTION_TYPE,
};

struct binding {
    enum action action;
    int keys[3];
    const char *key_names, *help; /* NULL where the row above speaks for this one too */
    const char *hint;             /* for the key bar; optional */
    unsigned hint_views;          /* a bit for each view whose key bar has it */
};

extern const struct binding bindings[];
extern const size_t binding_count;

enum action action_for_key(int key);
