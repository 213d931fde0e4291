#include "tui/keys.h"

#include "base/memory.h"

#define IN(view) (1U << VIEW_##view)
#define EVERYWHERE (~0U)

const struct binding bindings[] = {
    {ACTION_HELP, {'?', PRESS_F1}, "? F1", "this help", "? help", EVERYWHERE},
    {ACTION_QUIT,
     {'q', PRESS_F10, CONTROL('c')},
     "q F10 Ctrl-C",
     "quit; asks first if the job that you started still runs",
     "q quit",
     EVERYWHERE},
    {ACTION_SNAPSHOT,
     {'s'},
     "s",
     "save the last 10 s, or the paused window, for Perfetto",
     "s save",
     EVERYWHERE},
    {ACTION_PAUSE,
     {' '},
     "Space",
     "pause the picture, or go on; recording never stops",
     "Space pause",
     ~IN(OUTPUT)},
    {ACTION_FOLLOW, {'F', PRESS_END}, "F End", "follow the present again", NULL, 0},
    {ACTION_ZOOM_IN, {'+', '='}, "+ -", "zoom in and out", "+/- zoom", IN(TIMELINE)},
    {ACTION_ZOOM_OUT, {'-', '_'}, NULL, NULL, NULL, 0},
    {ACTION_FIT, {'f'}, "f", "fit everything in the timeline", NULL, 0},
    {ACTION_LEFT,
     {PRESS_LEFT, 'h'},
     "Left Right h l",
     "move in time; in Stacks, change kernel",
     "←→ kernel",
     IN(STACKS)},
    {ACTION_RIGHT, {PRESS_RIGHT, 'l'}, NULL, NULL, "←→ move", IN(TIMELINE)},
    {ACTION_UP,
     {PRESS_UP, 'k'},
     "Up Down k j",
     "select a kernel, or scroll",
     "↑↓ kernel",
     IN(TIMELINE) | IN(KERNELS)},
    {ACTION_DOWN, {PRESS_DOWN, 'j'}, NULL, NULL, "↑↓ scroll", IN(STACKS) | IN(OUTPUT)},
    {ACTION_PAGE_UP, {PRESS_PAGE_UP}, "PgUp PgDn", "scroll the lanes, or a page", NULL, 0},
    {ACTION_PAGE_DOWN, {PRESS_PAGE_DOWN}, NULL, NULL, NULL, 0},
    {ACTION_NEXT_VIEW, {'\t'}, "Tab 1 2 3 4", "change view", NULL, 0},
    {ACTION_PREVIOUS_VIEW, {PRESS_BACK_TAB}, NULL, NULL, NULL, 0},
    {ACTION_TIMELINE, {'1', ESCAPE}, NULL, NULL, NULL, 0},
    {ACTION_KERNELS, {'2'}, NULL, NULL, NULL, 0},
    {ACTION_OUTPUT, {'4'}, NULL, NULL, NULL, 0},
    {ACTION_STACKS,
     {'3', '\r', '\n'},
     "Enter",
     "the selected kernel's launch stacks",
     "Enter stacks",
     IN(TIMELINE) | IN(KERNELS)},
    {ACTION_WHOLE_RUN,
     {'w'},
     "w",
     "count kernels over the whole run, or not",
     "w whole run",
     IN(KERNELS)},
    {ACTION_ALL_FRAMES,
     {'a'},
     "a",
     "show CUDA's frames and unnamed ones, or fold them",
     "a all frames",
     IN(STACKS)},
    {ACTION_TYPE,
     {'i'},
     "i",
     "type to the job that you started, until Esc",
     "i type to the job",
     IN(OUTPUT)},
    {ACTION_SUSPEND, {CONTROL('z')}, "Ctrl-Z", "suspend the viewer; the job goes on", NULL, 0},
    {ACTION_REDRAW, {CONTROL('l')}, "Ctrl-L", "redraw", NULL, 0},
};
const size_t binding_count = COUNT_OF(bindings);

enum action action_for_key(int key)
{
    for (size_t i = 0; key != 0 && i < binding_count; i++)
        for (size_t k = 0; k < COUNT_OF(bindings[i].keys); k++)
            if (bindings[i].keys[k] == key)
                return bindings[i].action;
    return ACTION_NONE;
}
