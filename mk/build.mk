# The product: the gputop command, the collector and the keeper.
# SANITIZE=1 builds with ASan and UBSan into build/sanitize, and SANITIZE=thread with TSan into
# build/threads. WERROR=1 makes warnings errors. PORTABLE=1 builds for glibc 2.28 into build/portable.
VERSION := 0.1.0
TSAN := $(filter thread,$(SANITIZE))
PLAIN_BUILD := $(if $(PORTABLE),build/portable,build)
BUILD := $(if $(FUZZ),build/fuzz,$(if $(TSAN),build/threads,$(if $(SANITIZE),build/sanitize,$(PLAIN_BUILD))))
LIBDIR := $(BUILD)/lib/gputop

# A sanitizer needs only lines, and its build is the slowest.
CFLAGS ?= $(if $(SANITIZE),-O1 -g1,-O2 -g)
WARNINGS := -Wall -Wextra -Wshadow -Wstrict-prototypes -Wmissing-prototypes -Wformat=2 -Wvla \
            $(if $(WERROR),-Werror)
ASAN_AND_UBSAN := -fsanitize=address -fsanitize=undefined -fno-sanitize-recover=all
SANITIZERS := $(if $(TSAN),-fsanitize=thread,$(if $(SANITIZE)$(FUZZ),$(ASAN_AND_UBSAN))) \
              $(if $(FUZZ),-fsanitize=fuzzer-no-link -DGPUTOP_FUZZING)
ALL_CPPFLAGS = -D_GNU_SOURCE -DGPUTOP_VERSION='"$(VERSION)"' -Iinclude -Isrc $(DEPS_CPPFLAGS) $(CPPFLAGS)
ALL_CFLAGS = -std=gnu11 -pthread -fPIC -fvisibility=hidden -ffunction-sections \
             -ffile-prefix-map=$(CURDIR)=. $(WARNINGS) $(SANITIZERS) $(CFLAGS)
ALL_LDFLAGS = -pthread -Wl,--gc-sections -Wl,--as-needed $(SANITIZERS) $(DEPS_LDFLAGS) $(LDFLAGS)
LIBS := -lncursesw -ltinfo -lvterm -luring -lzstd -lz -ldw -lelf -liberty -lyajl -lsqlite3 -lcsv \
        -ldl -lm

objects = $(patsubst %.c,$(BUILD)/obj/%.o,$(wildcard $(addsuffix /*.c,$(1))))
CORE := $(BUILD)/obj/libcore.a

.PHONY: all clean
all: $(BUILD)/bin/gputop $(LIBDIR)/libgputop.so $(LIBDIR)/job-keeper $(LIBDIR)/libgputop-unwind.so
all: $(LIBDIR)/cuda-probe $(LIBDIR)/gputop-loader.so

$(BUILD)/obj/%.o: %.c $(PORTABLE_ROOT) | $(BUILD_DEPS)
	@mkdir -p $(@D)
	$(QUIET)$(CC) $(ALL_CPPFLAGS) $(ALL_CFLAGS) -MMD -MP -c $< -o $@

$(CORE): $(call objects,src/base src/ipc src/python src/sampler src/trace src/analysis \
    src/cubin src/attach src/formats src/import src/hub src/inject src/tui src/doctor)
	@rm -f $@
	$(QUIET)$(AR) qcs $@ $^

$(BUILD)/bin/gputop: $(call objects,src/cli) $(CORE)
	@mkdir -p $(@D)
	$(QUIET)$(CC) $(ALL_LDFLAGS) $^ $(LIBS) -o $@

$(LIBDIR)/job-keeper: $(call objects,src/keeper) $(CORE)
	@mkdir -p $(@D)
	$(QUIET)$(CC) $(ALL_LDFLAGS) $^ -o $@

$(LIBDIR)/cuda-probe: $(call objects,src/probe)
	@mkdir -p $(@D)
	$(QUIET)$(CC) $(ALL_LDFLAGS) $^ -ldl -o $@

# A guest in the job: it links libc alone, exports its entry point alone and is never unloaded.
$(LIBDIR)/libgputop.so: $(call objects,src/collector) $(CORE) src/collector/exports.map
	@mkdir -p $(@D)
	$(QUIET)$(CC) -shared $(ALL_LDFLAGS) -Wl,-z,nodelete -Wl,-z,now -Wl,--version-script=$(filter %.map,$^) \
	    $(filter-out %.map,$^) -ldl -o $@

$(LIBDIR)/gputop-loader.so: $(call objects,src/loader) $(CORE)
	@mkdir -p $(@D)
	$(QUIET)$(CC) -shared $(ALL_LDFLAGS) -Wl,-z,now $^ -ldl -o $@

$(LIBDIR)/libgputop-unwind.so: scripts/stage-unwind.sh $(PORTABLE_ROOT) | $(BUILD_DEPS)
	$(QUIET)$< $(@D) $(PORTABLE_ROOT:%=%/lib/libunwind.so.8)

clean:
	rm -rf build $(DEPS)/*.stamp

-include $(wildcard $(BUILD)/obj/*/*.d $(BUILD)/obj/*/*/*.d $(BUILD)/obj/*/*/*/*.d)
