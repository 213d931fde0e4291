/* recorded.h: making recordings, and taking them apart to put something else in. */
#pragma once

#include "formats/recording_writer.h"
#include "sample.h"

/* As the hub would have written it. A job that was killed leaves no last checkpoint or index. */
enum ending {
    CLOSED,
    KILLED
};
void record_sample(const struct sample *sample, const char *path, size_t events_per_chunk,
                   enum ending ending);
/* Fails the test if it does not open. */
struct source *open_recording(const char *path);
/* Fails the test if it opens. Valid until the next call. */
const char *refusal_of(const char *path);

/* A file's checkpoints and chunks of events, with their sections decompressed. */
struct pieces {
    VECTOR(struct draft) drafts;
    VECTOR(struct chunk_place) places;
};

struct pieces pieces_load(const char *path);
/* With checksums that are right for whatever the pieces now hold. Frees them. */
void pieces_save(struct pieces *pieces, const char *path, enum ending ending);
void pieces_free(struct pieces *pieces);
/* The offset in the file of a section's first byte. */
uint64_t section_start(const struct chunk_place *place, enum section section);
