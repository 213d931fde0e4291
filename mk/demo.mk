# `make demo`, and the CUDA program that it watches.
STREAMS := $(BUILD)/examples/streams
STREAMS_OBJECT := $(BUILD)/obj/examples/streams.o
DRIVER_STUB := $(BUILD)/obj/examples/libcuda-stub.so

.PHONY: demo
demo: all $(STREAMS)
	@scripts/demo.sh $(BUILD)/bin/gputop $(STREAMS)

# A tail call would hide its caller from the launch stacks.
$(STREAMS_OBJECT): ALL_CFLAGS += -fno-optimize-sibling-calls
$(STREAMS_OBJECT): examples/streams.ptx

# Lets the program link where there is no driver. At run time the real libcuda.so.1 is loaded.
$(DRIVER_STUB): $(STREAMS_OBJECT)
	$(QUIET)nm --undefined-only $< | awk '$$2 ~ /^cu[A-Z]/ { print "void " $$2 "(void) {}" }' | \
	    $(CC) -shared -nostdlib -fPIC -Wl,-soname,libcuda.so.1 -xc - -o $@

$(STREAMS): $(STREAMS_OBJECT) $(DRIVER_STUB)
	@mkdir -p $(@D)
	$(QUIET)$(CC) $(ALL_LDFLAGS) $^ -o $@

# Remakes screenshots/ from a real run of examples/train.sh, so it needs a GPU and PyTorch.
.PHONY: screenshots
screenshots: all | $(TEST_DEPS) $(DEPS)/screenshots.stamp
	GPUTOP_BUILD=$(BUILD) $(PYTHON) scripts/screenshots/capture.py $(BUILD)/screens
	XDG_DATA_DIRS=$(PRIVATE_USR)/share:/usr/share \
	    $(VENV_PYTHON) scripts/screenshots/render.py $(BUILD)/screens screenshots
