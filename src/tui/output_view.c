/* output_view.c: the end of what the job wrote to its terminal, as plain text. */
#include "base/numbers.h"
#include "base/text.h"
#include "tui/views.h"

void draw_output_view(struct canvas *canvas)
{
    struct rect area = canvas->layout.body;
    struct bytes raw = {0}, text = {0};
    bytes_append(&raw, canvas->scene->output.rows.at, canvas->scene->output.rows.count);
    text_append_as_displayed(&text, &raw);

    VECTOR(const char *) rows = {0};
    for (const char *at = bytes_as_text(&text); *at; at += *at == '\n') {
        vector_push(&rows, at);
        at += text_fit(at, area.width);
    }
    canvas->scroll_limit = MAX((int)rows.count - area.height, 0);
    int first = MAX(canvas->scroll_limit - canvas->state->scroll, 0);
    for (size_t i = (size_t)first; i < rows.count && (int)i - first < area.height; i++)
        grid_printf(canvas->grid, area.x, area.y + (int)i - first, area.width, 0, "%.*s",
                    (int)text_fit(rows.at[i], area.width), rows.at[i]);
    if (rows.count == 0)
        grid_paragraph(canvas->grid, (struct rect){3, area.y + 2, area.width - 6, area.height - 2},
                       STYLE_DIM,
                       reply_status(&canvas->scene->status)->has_output
                           ? "The job has written nothing."
                           : "The job's output is kept only for a job started on a terminal, and "
                             "is not part of a recording.");
    vector_free(&rows);
    vector_free(&text);
    vector_free(&raw);
}
