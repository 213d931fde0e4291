/* scratch.h: a temporary folder for each test. */
#pragma once

#include "check.h"

/* The test runs with an empty folder as its working directory. */
#define CASE_IN_FOLDER(name) cmocka_unit_test_setup_teardown(name, enter_scratch, leave_scratch)
int enter_scratch(void **folder);
int leave_scratch(void **folder);

/* The caller frees it. */
struct bytes load_file(const char *path);
void save_file(const char *path, const void *data, size_t size);
size_t count_files(const char *folder);
