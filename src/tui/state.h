/* state.h: what the user has chosen to look at. It holds no memory of its own, so a copy can go to
 * the threads that fetch. */
#pragma once

#include "trace/call_tree.h"
#include "trace/finder.h"
#include "tui/folds.h"

enum view {
    VIEW_TIMELINE,
    VIEW_KERNELS,
    VIEW_STACKS,
    VIEW_FEED,
    VIEW_IDLE,
    VIEW_OUTPUT,
    /* Not every job has these. */
    VIEW_RANKS,
    VIEW_INSIDE,
    VIEW_COUNT
};

enum mode {
    MODE_BROWSING,
    MODE_HELP,
    MODE_SEARCHING,
    MODE_FILTERING,
    MODE_CHOOSING_SNAPSHOT,
    MODE_ASKING_TO_QUIT,
    MODE_TYPING, /* keys go to the job */
};

/* The time that tables and trees count over. */
enum scope {
    SCOPE_AS_SHOWN, /* whichever of the others fits the timeline */
    SCOPE_WHOLE_RUN,
    SCOPE_RECENT,
    SCOPE_WINDOW,
    SCOPE_MARK,
    SCOPE_STEP,
};

/* The events that share a name. */
struct name {
    uint32_t kind; /* enum gputop_op_kind */
    uint32_t key;  /* 0 for none */
};

struct lock {
    bool is_on;
    struct name trigger;        /* none: steps are found from the kernels' sequence */
    int64_t held_ns;            /* while paused: a time in the step that is shown */
    int64_t offset_ns, span_ns; /* of the window, from the step's start; no span: all of it */
};

/* A search for the event to select, which the next picture carries out. */
struct quest {
    enum {
        QUEST_NONE,
        QUEST_UNDER,   /* the longest in the window on `lane` */
        QUEST_NEAREST, /* to `anchor`, on `lane` */
        QUEST_NEXT,    /* after or before `anchor`, by `lane`, `name` or the search's text */
        QUEST_LONGEST, /* of `name`, in the window */
    } kind;
    int direction;
    uint32_t lane; /* as for cells */
    struct name name;
    struct gputop_event anchor;
    int64_t from_ns, to_ns;
};

/* From the first work of each stream that is listed to its last, rounded outwards. */
struct lifetimes {
    int64_t measured_ns;
    uint32_t count;
    struct lifetime {
        uint32_t lane;
        int64_t from_ns, to_ns;
    } of[MAX_QUERY_LANES];
};

struct timeline_state {
    uint64_t cursor; /* a row's identity, or 0 */
    int first_row;
    struct folds folds;
    int opens_all;                 /* 1 or -1 once all rows have been opened or closed */
    struct gputop_event selection; /* its lane is 0 if there is none */
    bool hides_panel;
    int64_t grabbed_ns;         /* the time under the mouse when a drag began */
    struct lifetimes lifetimes; /* as the last picture had them */
};

enum grouping {
    GROUP_BY_NAME,
    GROUP_BY_LINE,
    GROUP_BY_OPERATOR,
    GROUP_BY_RANGE,
    GROUPINGS
};

struct table_state {
    int subject; /* kernels, copies and so on */
    enum grouping grouping;
    int sort_column;
    bool is_inverted;
    int first_row;
    uint32_t opened_key; /* the name whose variants are listed */
    int variant;         /* the one selected, from 1; or 0 */
};

enum stacks_page {
    PAGE_LAUNCHES,
    PAGE_TOP_DOWN,
    PAGE_BOTTOM_UP,
    PAGE_FLAME,
    STACKS_PAGES
};

struct stacks_state {
    enum stacks_page page;
    int first_line;
};

struct tree_state {
    enum weight weight;
    uint64_t selected; /* a node's identity; 0 for the first */
    int first_row;
    struct folds folds;
};

/* Lines are counted back from the newest. */
struct feed_state {
    int selected, lowest;
};

struct idle_state {
    int cursor; /* among the lines that it can stop on */
};

struct inside_state {
    int first_line;
};

struct ranks_state {
    uint32_t process; /* under the cursor; 0 for whichever is on top */
};

struct output_state {
    uint64_t offset; /* of the next bytes to fetch */
    bool is_scrolled;
    int64_t top_row, matched_row;
};

struct snapshot_state {
    int row, choices[2];
};

/* Zeroed, but for its size, it is the first screen. */
struct view_state {
    int width, height;
    enum view view;
    enum mode mode;
    unsigned form;      /* changes whenever keys would mean something else on the screen before */
    const char *remark; /* a constant, in answer to the last key */

    bool paused;
    int64_t window_end_ns; /* while paused */
    int64_t span_ns;       /* 0: a couple of seconds while live, and everything afterwards */
    int64_t mark_from_ns, mark_to_ns; /* both 0, or only the second while it is being made */
    struct lock lock;
    enum scope scope;

    struct frame_rules rules;
    bool colors_by_name;
    struct name selected; /* none: whichever is on top */
    char search[MAX_QUERY_TEXT], filter[MAX_QUERY_TEXT];
    struct quest quest;

    struct timeline_state timeline;
    struct table_state table;
    struct stacks_state stacks;
    struct tree_state tree;
    struct feed_state feed;
    struct idle_state idle;
    struct output_state output;
    struct ranks_state ranks;
    struct inside_state inside;
    struct snapshot_state snapshot;
    int first_help_line;

    bool is_replay;
    int64_t replayed_ns; /* since the replay began */
    int replay_speed;    /* as a power of two */
    bool can_type;       /* this viewer started the job, which is still running */
    bool leaves_mouse;   /* to the terminal */
};

static inline bool state_has_mark(const struct view_state *state)
{
    return state->mark_to_ns > state->mark_from_ns;
}

static inline void state_show(struct view_state *state, enum view view)
{
    /* Only the feed knows each event's line, so such a filter would empty any other view. */
    if (state->view == VIEW_FEED && view != VIEW_FEED && colon_of_place(state->filter))
        state->filter[0] = 0;
    state->view = view;
    state->form++;
}
