/* state.h: what the user has chosen to look at. */
#pragma once

#include "trace/call_tree.h"

#define MAX_TOGGLED_NODES 64

enum view {
    VIEW_TIMELINE,
    VIEW_KERNELS,
    VIEW_STACKS,
    VIEW_OUTPUT,
    VIEW_COUNT
};

enum grouping {
    GROUP_BY_KERNEL,
    GROUP_BY_LINE,
    GROUP_BY_OPERATOR,
    GROUPINGS
};

enum stacks_page {
    PAGE_LAUNCHES,
    PAGE_TOP_DOWN,
    PAGE_BOTTOM_UP,
    PAGE_FLAME,
    STACKS_PAGES
};

enum mode {
    MODE_BROWSING,
    MODE_HELP,
    MODE_ASKING_TO_QUIT,
    MODE_TYPING, /* keys go to the job */
};

/* Zeroed, but for its size, it is the first screen. */
struct view_state {
    int width, height;
    enum view view;
    enum mode mode;

    bool paused;
    int64_t window_end_ns; /* while paused */
    int64_t span_ns;       /* 0: a couple of seconds while live, and everything afterwards */
    bool whole_run;        /* for the totals */
    struct frame_rules rules;
    uint32_t selected_key; /* of a kernel's name; 0 for whichever is on top */
    int first_lane;
    int scroll; /* down from the top of the stacks, or up from the end of the output */

    enum grouping grouping;
    enum stacks_page stacks_page;
    enum weight weight;
    uint64_t selected_node;              /* of a call tree, by identity; 0 for the first */
    uint64_t toggled[MAX_TOGGLED_NODES]; /* those opened or closed by hand */
    unsigned toggle_count;

    bool is_replay;
    int64_t replayed_ns; /* since the replay began */
    bool can_type;       /* this viewer started the job, which is still running */
};
