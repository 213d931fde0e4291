# `make lint`, `make typecheck` and `make format`. To tidy some files: make lint-tidy TIDY_FILES=...
files_named = $(sort $(shell find $(wildcard src include tests examples bench scripts screenshots) \
    $(foreach pattern,$(1),-name '$(pattern)' -print -o) -false))
C_FILES = $(call files_named,*.c *.h *.cu *.cuh)
TIDY_FILES = $(call files_named,*.c)
SHELL_FILES = .ci/run $(call files_named,*.sh)
TYPED_PYTHON_FILES = $(filter-out tests/%,$(call files_named,*.py))

LINTS := lint-format lint-includes lint-shell lint-python lint-tidy
.PHONY: lint $(LINTS) typecheck typecheck-c typecheck-python format

lint: $(LINTS)

lint-format: | $(LINT_DEPS)
	@echo clang-format
	@clang-format-14 --dry-run -Werror $(C_FILES)

lint-includes:
	scripts/check-includes.sh

lint-shell: | $(LINT_DEPS)
	@echo shellcheck
	@shellcheck --external-sources $(SHELL_FILES)

lint-python: | $(LINT_DEPS)
	$(VENV_PYTHON) -m ruff check
	$(VENV_PYTHON) -m ruff format --check

# Without carets clang does not count, for each file, the warnings it hid in system headers.
lint-tidy: | $(LINT_DEPS)
	@echo clang-tidy
	@printf '%s\n' $(TIDY_FILES) | xargs -P $(CORES) -I {} clang-tidy-14 --quiet {} -- \
	    -std=gnu11 -fno-caret-diagnostics $(ALL_CPPFLAGS)

typecheck: typecheck-c typecheck-python

# A whole optimised build, since gcc finds some faults only while optimising.
typecheck-c: | $(BUILD_DEPS)
	@$(MAKE) --no-print-directory WERROR=1 BUILD=build/werror all build/werror/examples/streams

typecheck-python: | $(TYPECHECK_DEPS)
	$(if $(TYPED_PYTHON_FILES),$(VENV_PYTHON) -m mypy $(TYPED_PYTHON_FILES))

format: | $(LINT_DEPS)
	@clang-format-14 -i $(C_FILES)
	$(VENV_PYTHON) -m ruff check --select I --fix --quiet
	$(VENV_PYTHON) -m ruff format
