MODULES := . adapter/ginadapter internal/routers internal/bench
GOLANGCI_LINT_VERSION := v2.15.0
GOLANGCI_LINT := $(CURDIR)/bin/golangci-lint-$(GOLANGCI_LINT_VERSION)

# What the benchmarks and `make fuzz` run, and for how long.
BENCH ?= .
ROUNDS ?= 5
BENCHTIME ?= 700ms
SCENARIOS ?= Incident|Soak|Cascade|Footprint|DegradeMemory|DatabaseDown|QueueDepth|QueueFlood|QueueCrashes
FUZZTIME ?= 10s
WORLDS ?= 2000
SEED ?= 100000

each_module = for module in $(MODULES); do (cd $$module && $(1)) || exit 1; done

.PHONY: test lint install-check bench timings scenarios overload worlds chart fuzz redis tools

test: redis tools
	@$(call each_module,SCUPPER_REQUIRE_REDIS=1 SCUPPER_REQUIRE_TOOLS=1 go test -race ./...)

lint: $(GOLANGCI_LINT)
	@unformatted=$$(gofmt -l .); test -z "$$unformatted" || { echo "needs gofmt: $$unformatted"; exit 1; }
	@$(call each_module,go mod tidy -diff && go vet ./... && $(GOLANGCI_LINT) run ./...)
	@cd internal/bench && $(GOLANGCI_LINT) run --build-tags pocketbase ./cmd/overload
	@for os in darwin windows; do GOOS=$$os go build ./... || exit 1; done

bench: timings scenarios overload chart

install-check:
	@.ci/install-check

# Contenders take turns in each round, so that a noisy machine treats them alike.
timings: redis
	@cd internal/bench && go test -c -o ../../bin/bench && \
	for round in $$(seq $(ROUNDS)); do \
		../../bin/bench -test.run '^$$' -test.bench '$(BENCH)' -test.skip '$(SCENARIOS)' -test.benchtime $(BENCHTIME); \
	done | go run ./cmd/ratios

scenarios: redis
	@cd internal/bench && go test -run '^$$' -bench '$(SCENARIOS)' -benchtime 1x -timeout 30m

overload:
	@cd internal/bench && go build -tags pocketbase -o ../../bin/overload ./cmd/overload && ../../bin/overload -run '$(BENCH)'

worlds:
	@go test ./internal/overload -run Worlds -v -timeout 0 -targets -worlds $(WORLDS) -seed $(SEED)

chart:
	@cd internal/bench && go build -tags pocketbase -o ../../bin/overload ./cmd/overload && ../../bin/overload -chart ../../docs/goodput.svg

fuzz:
	@for file in $$(grep -rl --include='*_test.go' '^func Fuzz' .); do \
		for target in $$(sed -n 's/^func \(Fuzz[A-Za-z]*\).*/\1/p' $$file); do \
			go test -run '^$$' -fuzz "^$$target\$$" -fuzztime $(FUZZTIME) $$(dirname $$file) || exit 1; \
		done; \
	done

redis:
	@command -v redis-server >/dev/null || { \
		echo "The tests need redis-server, which is missing. Installing it."; \
		if command -v apt-get >/dev/null; then \
			sudo=$$([ "$$(id -u)" = 0 ] || echo sudo); \
			$$sudo apt-get update -qq && $$sudo env DEBIAN_FRONTEND=noninteractive apt-get install -y -qq redis-server; \
		elif command -v brew >/dev/null; then brew install redis; \
		else echo "Neither apt-get nor brew is here. Install Redis 7 or later and run this again."; exit 1; fi; }

# Installing nginx or Prometheus would start it as a service, so their programs are only
# unpacked, into bin. Newer releases have promtool in a package of its own.
tools:
	@has() { PATH="$$PATH:/usr/sbin:bin" command -v $$1 >/dev/null; }; \
	has nginx && has promtool && has chromium && exit 0; \
	has apt-get || { echo "The tests need nginx, promtool and chromium. Install them and run this again."; exit 1; }; \
	set -e; sudo=$$([ "$$(id -u)" = 0 ] || echo sudo); $$sudo apt-get update -qq; \
	has chromium || $$sudo env DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends chromium; \
	mkdir -p bin; work=$$(mktemp -d); trap 'rm -rf "$$work"' EXIT; \
	unpack() { (cd "$$work" && apt-get download -qq $$1 && dpkg-deb -x $$1_*.deb .) && cp "$$work/$$2" bin/; }; \
	has nginx || unpack nginx usr/sbin/nginx; \
	has promtool || unpack promtool usr/bin/promtool 2>/dev/null || unpack prometheus usr/bin/promtool

$(GOLANGCI_LINT):
	GOBIN=$(CURDIR)/bin go install github.com/golangci/golangci-lint/v2/cmd/golangci-lint@$(GOLANGCI_LINT_VERSION)
	mv bin/golangci-lint $@
