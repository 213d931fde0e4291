#include "formats/chrome_tracks.h"

#include "formats/json.h"
#include "trace/labels.h"

/* Above every Linux pid, and still small enough for Perfetto. */
#define FIRST_SPARE_ID 5000000

void tracks_free(struct tracks *tracks)
{
    for (size_t i = 0; i < tracks->lanes.count; i++)
        vector_free(&tracks->lanes.at[i].rows);
    vector_free(&tracks->lanes);
    map_free(&tracks->pids);
    map_free(&tracks->taken);
}

/* The real number where it is free within `scope`, since viewers show it. */
static uint32_t claim(struct tracks *tracks, uint32_t scope, uint32_t wanted)
{
    if (wanted == 0 || wanted >= FIRST_SPARE_ID || map_get(&tracks->taken, map_key(scope, wanted)))
        return FIRST_SPARE_ID + tracks->spare_id++;
    *map_slot(&tracks->taken, map_key(scope, wanted)) = 1;
    return wanted;
}

/* Frees the label. */
static void put_name(struct tracks *tracks, const char *what, struct track track, char *label)
{
    bytes_printf(tracks->out,
                 ",\n{\"ph\":\"M\",\"name\":\"%s\",\"pid\":%u,\"tid\":%u,\"args\":{\"name\":", what,
                 track.pid, track.tid);
    json_put_string(tracks->out, label);
    bytes_append_text(tracks->out, "}}");
    free(label);
}

static uint32_t group_pid(struct tracks *tracks, const struct catalog *catalog,
                          enum gputop_definition kind, uint32_t id)
{
    uint32_t pid = (uint32_t)map_get(&tracks->pids, map_key(kind, id));
    if (pid != 0)
        return pid;
    pid = claim(tracks, 0, kind == GPUTOP_DEF_PROCESS ? catalog_process(catalog, id)->pid : 0);
    *map_slot(&tracks->pids, map_key(kind, id)) = pid;
    put_name(tracks, "process_name", (struct track){.pid = pid},
             kind == GPUTOP_DEF_PROCESS  ? process_label(catalog, id)
             : kind == GPUTOP_DEF_DEVICE ? device_label(catalog, id)
                                         : xstrdup("Missing from this trace"));
    return pid;
}

uint32_t tracks_device_pid(struct tracks *tracks, const struct catalog *catalog, uint32_t device)
{
    return group_pid(tracks, catalog, GPUTOP_DEF_DEVICE, device);
}

static struct track new_track(struct tracks *tracks, const struct catalog *catalog, uint32_t id,
                              bool is_extra)
{
    const struct gputop_lane *lane = catalog_lane(catalog, id);
    bool on_device = lane->kind == GPUTOP_LANE_STREAM;
    struct track track = {
        .pid = on_device ? tracks_device_pid(tracks, catalog, lane->device)
                         : group_pid(tracks, catalog, GPUTOP_DEF_PROCESS, lane->process)};
    track.tid = claim(tracks, track.pid, lane->number);
    bool name_process = on_device && catalog_count(catalog, GPUTOP_DEF_PROCESS) > 1;
    char *name = lane_label(catalog, id), *process = process_label(catalog, lane->process);
    put_name(tracks, "thread_name", track,
             xasprintf("%s%s%s%s", name, name_process ? " of " : "", name_process ? process : "",
                       is_extra ? " (overlapping)" : ""));
    free(name);
    free(process);
    return track;
}

struct track tracks_place(struct tracks *tracks, const struct catalog *catalog,
                          const struct gputop_event *event)
{
    vector_reach(&tracks->lanes, event->lane);
    struct lane_tracks *lane = &tracks->lanes.at[event->lane];
    size_t row = 0;
    while (row < lane->rows.count && lane->rows.at[row].busy_until_ns > event->start_ns)
        row++;
    if (row == lane->rows.count)
        vector_push(&lane->rows, new_track(tracks, catalog, event->lane, row > 0));
    lane->rows.at[row].busy_until_ns = event->end_ns;
    return lane->rows.at[row];
}

struct track tracks_for_gaps(struct tracks *tracks, const char *name)
{
    struct track track = {.pid = group_pid(tracks, NULL, GPUTOP_DEF_GAP, 0)};
    track.tid = claim(tracks, track.pid, 0);
    put_name(tracks, "thread_name", track, xstrdup(name));
    return track;
}
