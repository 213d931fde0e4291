#include "render.h"

#include <locale.h>

#include "check.h"
#include "tui/screen.h"

int use_utf8(void **unused)
{
    (void)unused;
    return setlocale(LC_CTYPE, "C.UTF-8") ? 0 : -1;
}

static char *render_on(struct grid grid, struct source *source, const struct view_state *state)
{
    struct scene scene = {0};
    struct error err;
    assert_true(scene_fetch(&scene, source, state, true, &err));
    screen_draw(&grid, &scene, state, NULL);
    struct bytes text = {0};
    grid_to_text(&grid, &text);
    bytes_as_text(&text);
    grid_free(&grid);
    scene_free(&scene);
    return (char *)text.at;
}

char *render(struct source *source, const struct view_state *state)
{
    return render_on((struct grid){0}, source, state);
}

char *render_ascii(struct source *source, const struct view_state *state)
{
    return render_on((struct grid){.ascii = true}, source, state);
}
