/* packer.h: compresses both directions of a link to another host. Each is one endless stream, so
 * what a frame repeats from the one before costs next to nothing. A thread may have each. */
#pragma once

#include "base/bytes.h"

struct packer;

struct packer *packer_new(void);
void packer_free(struct packer *packer);
/* Empties `plain` into `packed`, from which the other end can then read all of it. */
void packer_pack(struct packer *packer, struct bytes *plain, struct bytes *packed);
/* Appends a bounded piece to `plain`, so call it until nothing comes. False if it is damaged. */
bool packer_unpack(struct packer *packer, struct bytes *packed, struct bytes *plain);
