# `make` builds, `make test` tests, `make demo` shows. Each installs what it lacks (mk/deps.mk).
.DEFAULT_GOAL := all
.DELETE_ON_ERROR:
.SECONDARY:

include mk/deps.mk
include mk/build.mk
include mk/tests.mk
