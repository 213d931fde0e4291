CUDA_INCLUDE ?= /usr/local/cuda/include
DEPS_CPPFLAGS := -isystem $(CUDA_INCLUDE)
DEPS_LDFLAGS :=
