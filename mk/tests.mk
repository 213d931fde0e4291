# Test doubles, test jobs and the test runs. PYTEST_ARGS passes options on, as in PYTEST_ARGS='-k fork'.
PYTHON ?= python3
DOUBLES_DIR := $(BUILD)/tests/doubles
DOUBLES := $(addprefix $(DOUBLES_DIR)/,libcuda.so.1 libcupti.so.13 libnvidia-ml.so.1)
CUDA_JOB := $(BUILD)/tests/jobs/cuda_job
PLUGINS := $(BUILD)/tests/jobs/libfirst.so $(BUILD)/tests/jobs/libsecond.so
PRELOADS := $(addprefix $(BUILD)/tests/jobs/lib,future_python.so stopped_clocks.so wrong_clock.so \
    other_groups.so telling_ptracer.so late_thread.so)
PROFILERS := $(addprefix $(BUILD)/tests/jobs/lib,linked.so loading.so proton.so)
PROGRAMS := $(patsubst %.c,$(BUILD)/%,$(wildcard tests/jobs/programs/*.c))
UNIT_TESTS := $(patsubst %.c,$(BUILD)/%,$(wildcard tests/unit/*_test.c))
UNIT_OBJECTS := $(call objects,tests/unit)

.PHONY: test test-programs test-doubles test-unit test-e2e test-faults test-cupti test-gpu test-pythons

test:
	$(MAKE) SANITIZE= test-unit test-e2e
	$(MAKE) SANITIZE=1 test-unit test-e2e
	$(MAKE) SANITIZE=thread test-faults

test-programs: test-doubles $(UNIT_TESTS)
test-doubles: $(DOUBLES) $(CUDA_JOB) $(PROGRAMS) $(PLUGINS) $(PRELOADS) $(PROFILERS)

test-unit: $(UNIT_TESTS)
	@status=0; for test in $^; do echo "$$test"; $$test || status=1; done; exit $$status

test-e2e: all test-doubles | $(TEST_DEPS)
	GPUTOP_BUILD=$(BUILD) $(PYTHON) -m pytest tests/e2e -ra $(PYTEST_ARGS)

test-faults: all test-doubles | $(TEST_DEPS)
	GPUTOP_BUILD=$(BUILD) $(PYTHON) -m pytest tests/e2e/test_faults.py $(PYTEST_ARGS)

test-gpu: all | $(TEST_DEPS)
	GPUTOP_BUILD=$(BUILD) $(PYTHON) -m pytest tests/gpu -s $(PYTEST_ARGS)

$(call objects,tests/doubles tests/jobs): | $(BUILD_DEPS)
$(UNIT_OBJECTS): | $(BUILD_DEPS) $(TEST_DEPS)

# The doubles export everything, and their signatures are NVIDIA's, needed or not.
$(BUILD)/obj/tests/doubles/%.o: ALL_CFLAGS += -fvisibility=default -Wno-unused-parameter
# Unoptimised, so that every function in the source is a frame in the launch stacks.
$(BUILD)/obj/tests/jobs/%.o: ALL_CFLAGS += -O0 -Wno-unused-parameter

double_objects = $(patsubst %.c,$(BUILD)/obj/%.o,$(wildcard tests/doubles/$(1)*.c))
$(DOUBLES_DIR)/libcuda.so.1: $(call double_objects,driver)
$(DOUBLES_DIR)/libcupti.so.13: $(call double_objects,cupti) $(DOUBLES_DIR)/libcuda.so.1
$(DOUBLES_DIR)/libnvidia-ml.so.1: $(call double_objects,nvml)
$(DOUBLES):
	@mkdir -p $(@D)
	$(QUIET)$(CC) -shared $(ALL_LDFLAGS) -Wl,-soname,$(@F) -Wl,-z,nodelete -Wl,-Bsymbolic-functions $^ -ldl -o $@

$(CUDA_JOB): $(call objects,tests/jobs) $(DOUBLES_DIR)/libcuda.so.1
	@mkdir -p $(@D)
	$(QUIET)$(CC) $(ALL_LDFLAGS) $^ -o $@

# Jobs of one file each.
$(PROGRAMS): $(BUILD)/%: $(BUILD)/obj/%.o $(DOUBLES_DIR)/libcuda.so.1
	@mkdir -p $(@D)
	$(QUIET)$(CC) $(ALL_LDFLAGS) $^ -ldl -o $@

$(BUILD)/tests/unit/link_test: $(addprefix $(BUILD)/obj/src/collector/,link.o dictionary.o pool.o)
$(BUILD)/tests/unit/buffer_size_test: $(BUILD)/obj/src/collector/buffer_size.o
$(BUILD)/tests/unit/pool_test: $(BUILD)/obj/src/collector/pool.o
$(BUILD)/tests/unit/rounds_test: $(BUILD)/obj/src/collector/rounds.o
$(UNIT_TESTS): $(BUILD)/%: $(BUILD)/obj/%.o $(filter-out %_test.o,$(UNIT_OBJECTS)) $(CORE)
	@mkdir -p $(@D)
	$(QUIET)$(CC) $(ALL_LDFLAGS) $(filter %.o,$^) $(CORE) $(LIBS) -lcmocka -o $@

# Two libraries of one shape but for their frames' sizes, so that one can take the other's addresses.
$(PLUGINS): $(BUILD)/tests/jobs/lib%.so: tests/jobs/plugin/plugin.c | $(BUILD_DEPS)
	@mkdir -p $(@D)
	$(QUIET)$(CC) -shared -fPIC -O2 -g -fno-optimize-sibling-calls -DENTRY=$* \
	    -DFRAME_BYTES=$(if $(filter first,$*),256,2048) $< -o $@

$(PRELOADS): $(BUILD)/tests/jobs/lib%.so: tests/jobs/plugin/%.c | $(BUILD_DEPS)
	@mkdir -p $(@D)
	$(QUIET)$(CC) -shared -fPIC $< -o $@

# The first is bound as it loads, into a table that is then read-only. The last differs by its name.
$(BUILD)/tests/jobs/liblinked.so: LINKING = -DLINKED -Wl,-z,now,-z,relro $(DOUBLES_DIR)/libcupti.so.13
$(PROFILERS): tests/jobs/plugin/profiler.c $(DOUBLES_DIR)/libcupti.so.13
	@mkdir -p $(@D)
	$(QUIET)$(CC) -shared $(ALL_CPPFLAGS) $(ALL_CFLAGS) -Wno-unused-parameter $< $(LINKING) -ldl -o $@

# The last release of each minor version of CUPTI, from NVIDIA's wheels.
CUPTIS := 12.1.105 12.2.142 12.3.101 12.4.127 12.5.82 12.6.80 12.8.90 12.9.79 \
    13.0.85 13.1.115 13.2.86 13.3.75 13.4.92 13.5.76
test-cupti: all $(DOUBLES) | $(TEST_DEPS) $(CUPTIS:%=$(DEPS)/cuptis/%)
	GPUTOP_BUILD=$(BUILD) $(PYTHON) -m pytest tests/cupti $(PYTEST_ARGS)
$(DEPS)/cuptis/%:
	$(QUIET)scripts/deps/fetch-cupti.sh $*

# Every supported CPython, from conda-forge, for the tests of Python stacks. Without this they use
# the versions on PATH, and say which they skipped.
test-pythons: $(foreach minor,9 10 11 12 13 14,$(DEPS)/pythons/3.$(minor)/bin/python)
$(DEPS)/pythons/%/bin/python:
	@command -v micromamba >/dev/null || { echo "make test-pythons needs micromamba" >&2; exit 1; }
	flock $(DEPS) micromamba create -q -y -p $(CURDIR)/$(DEPS)/pythons/$* -c conda-forge python=$*
