/* export.h: writing a window of any source to a file, whole or not at all. */
#pragma once

#include "formats/extract.h"

/* False, with the extensions that there are in err, if no format has the path's. */
bool export_check_path(const char *path, struct error *err);

/* Other formats are made from totals, which cover the whole run even where its events are gone. */
bool export_needs_events(const char *path);

enum existing_file {
    REPLACE_EXISTING,
    KEEP_EXISTING
};

/* The path's extension picks the format. Keeping an existing file fails with errno EEXIST. */
bool export_to(const char *path, enum existing_file existing, struct extract *extract,
               struct error *err);
