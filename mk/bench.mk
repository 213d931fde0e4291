# Benchmarks. Each fails if it misses its target, and only bench-gpu and
# bench-cupti-leak need a GPU.
BENCHMARKS := bench-pipeline bench-steady bench-footprint bench-stacks bench-sampler bench-frames \
    bench-link bench-soak bench-import bench-hosts
.PHONY: bench bench-gpu bench-cupti-leak bench-model $(BENCHMARKS)

# One at a time, so that they do not disturb each other.
bench:
	$(MAKE) --keep-going -j1 $(BENCHMARKS)

bench-gpu: all | $(TEST_DEPS)
	@status=0; for script in gpu/overhead gpu/budget gpu/dormant gpu/recording_size footprint soak; do \
	    GPUTOP_BUILD=$(BUILD) $(PYTHON) bench/$$script.py || status=1; done; exit $$status

# With the libcupti.so.13 that LD_LIBRARY_PATH leads to. It has no target.
bench-cupti-leak: $(BUILD)/bench/cupti_leak
	$<

bench-pipeline: all $(BUILD)/bench/feeder | $(TEST_DEPS)
	GPUTOP_BUILD=$(BUILD) $(PYTHON) bench/pipeline.py

bench-steady: all test-doubles | $(TEST_DEPS)
	GPUTOP_BUILD=$(BUILD) $(PYTHON) bench/steady.py

bench-footprint: all test-doubles $(BUILD)/bench/libfloor.so | $(TEST_DEPS)
	GPUTOP_BUILD=$(BUILD) $(PYTHON) bench/footprint.py

bench-soak: all test-doubles $(BUILD)/bench/soak_job | $(TEST_DEPS)
	GPUTOP_BUILD=$(BUILD) $(PYTHON) bench/soak.py

# TRACE names a real PyTorch trace to repeat.
bench-import: all $(BUILD)/bench/bare_json | consumer-deps
	GPUTOP_BUILD=$(BUILD) PYTHONPATH=$(DEPS)/consumers/python $(PYTHON) bench/importing.py $(TRACE)

bench-stacks: all test-doubles | $(TEST_DEPS)
	GPUTOP_BUILD=$(BUILD) $(PYTHON) bench/stack_cost.py

# It has no target, and installs about 2 GB.
bench-model: all test-doubles $(BUILD)/bench/liblaunches.so | $(TEST_DEPS) $(DEPS)/pytorch/bin/python
	GPUTOP_BUILD=$(BUILD) $(PYTHON) bench/model/cost.py $(CURDIR)/$(DEPS)/pytorch/bin/python

$(DEPS)/pytorch/bin/python: | $(TEST_DEPS)
	@command -v micromamba >/dev/null || { echo "make bench-model needs micromamba" >&2; exit 1; }
	micromamba create -q -y -p $(CURDIR)/$(DEPS)/pytorch -c conda-forge python=3.12 pytorch-cpu transformers

bench-sampler: all test-doubles | $(TEST_DEPS)
	GPUTOP_BUILD=$(BUILD) $(PYTHON) bench/sampler.py

bench-hosts: all $(BUILD)/bench/replayed_hosts | $(TEST_DEPS)
	GPUTOP_BUILD=$(BUILD) $(PYTHON) bench/hosts.py

bench-frames: $(BUILD)/bench/frames
	$< examples/training.gputop

bench-link: all test-doubles $(BUILD)/bench/busy_streams | $(TEST_DEPS)
	GPUTOP_BUILD=$(BUILD) $(PYTHON) bench/link.py

$(addprefix $(BUILD)/bench/,frames feeder bare_json replayed_hosts): $(BUILD)/%: $(BUILD)/obj/%.o $(CORE)
	@mkdir -p $(@D)
	$(QUIET)$(CC) $(ALL_LDFLAGS) $^ $(LIBS) -lutil -o $@

$(BUILD)/bench/busy_streams $(BUILD)/bench/soak_job: $(BUILD)/%: $(BUILD)/obj/%.o \
    $(DOUBLES_DIR)/libcuda.so.1
	@mkdir -p $(@D)
	$(QUIET)$(CC) $(ALL_LDFLAGS) $^ -ldl -o $@

$(BUILD)/bench/libfloor.so: bench/gpu/floor.c $(DOUBLES_DIR)/libcupti.so.13
	@mkdir -p $(@D)
	$(QUIET)$(CC) -shared -fPIC -O2 -pthread $(ALL_CPPFLAGS) $^ -o $@

$(BUILD)/bench/liblaunches.so: bench/model/launches.c $(DOUBLES_DIR)/libcuda.so.1
	@mkdir -p $(@D)
	$(QUIET)$(CC) -shared -fPIC -O2 $(ALL_CPPFLAGS) $^ -o $@

$(BUILD)/bench/cupti_leak: bench/gpu/cupti_leak.c bench/gpu/floor.c $(DOUBLES_DIR)/libcupti.so.13 \
    $(DOUBLES_DIR)/libcuda.so.1
	@mkdir -p $(@D)
	$(QUIET)$(CC) -O2 -pthread $(ALL_CPPFLAGS) $^ -o $@
