# `make dist`: a relocatable folder and its tarball. `make check-dist` tries them from elsewhere.
.PHONY: dist check-dist
dist: all
	@scripts/dist.sh $(BUILD) $(VERSION)

check-dist: dist
	@scripts/check-dist.sh $(BUILD)/dist/gputop-*.tar.gz
