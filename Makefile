MODULES := $(patsubst %/go.mod,%,./go.mod $(wildcard adapter/*/go.mod examples/*/go.mod internal/*/go.mod))

# A test that runs one of these programs has the program in its name, and is in one of these packages
# or in internal/databases.
TOOLS := chromium nginx promtool k6 postgres
TOOL_PACKAGES ?= ./admin ./examples/deploy

# The suites that also run on other servers.
SERVER_PACKAGES ?= ./store/redisstore ./queue/redisqueue

# Programs from conda-forge, as bin/.conda/PACKAGE/VERSION/bin/PACKAGE. The dot hides their Go files from ./...
CONDA := $(CURDIR)/bin/.conda
REDIS_8 ?= $(CONDA)/redis-server/8.8.0/bin/redis-server
VALKEY ?= $(CONDA)/valkey-server/9.1.0/bin/valkey-server
K6 := $(CONDA)/k6/1.2.3/bin/k6

GOLANGCI_LINT_VERSION := v2.15.0
GOLANGCI_LINT := $(CURDIR)/bin/golangci-lint-$(GOLANGCI_LINT_VERSION)

# What the benchmarks and `make fuzz` run, and for how long.
BENCH ?= .
ROUNDS ?= 5
BENCHTIME ?= 700ms
SCENARIOS ?= Incident|Soak|Cascade|Footprint|DegradeMemory|DatabaseDown|QueueDepth|QueueFlood|QueueCrashes|GRPCFlood|ThreeTiers|HotKeys|OneOffKeys|Blocks
FUZZTIME ?= 10s
WORLDS ?= 2000
SEED ?= 100000

# What `make test` runs in each module. The race detector is used if it builds here, which
# on most systems takes a C compiler.
PACKAGES ?= ./...
RACE ?= $(shell go build -race runtime/race 2>/dev/null && echo -race)

each_module = for module in $(MODULES); do (cd $$module && $(1)) || exit 1; done
go_test = SCUPPER_REQUIRE_REDIS=1 go test
tool_tests = (?i:$(shell echo $(TOOLS) | tr ' ' '|'))

.PHONY: test test-tools test-servers on-redis-8 on-valkey lint install-check bench timings scenarios overload worlds chart fuzz redis k6

# This needs only Go and Redis, and installs nothing.
test: redis
	@test -n "$(RACE)" || echo "Testing without the race detector, which needs a C compiler."
	@$(call each_module,$(go_test) $(RACE) -skip '$(tool_tests)' $(PACKAGES))

# This runs the tests that `make test` leaves out.
test-tools: export PATH := $(PATH):/usr/sbin:$(CURDIR)/bin:$(lastword /usr/bin $(wildcard /usr/lib/postgresql/*/bin))
test-tools: redis
	@missing=; for tool in $(TOOLS); do command -v $$tool >/dev/null || missing="$$missing $$tool"; done; \
	test -z "$$missing" || { echo "Missing:$$missing. Put each on PATH or in bin/. On Debian, .ci/install does that."; exit 1; }
	@SCUPPER_REQUIRE_TOOLS=1 $(go_test) $(RACE) -count 1 -run '$(tool_tests)' $(TOOL_PACKAGES)
	@cd internal/databases && SCUPPER_REQUIRE_TOOLS=1 go test $(RACE) -count 1 ./...

# Each server runs once, since `make test` has covered plain, direct connections. The suites
# mostly wait, so the two run side by side, once what they share is built.
test-servers: $(filter $(CONDA)/%,$(REDIS_8) $(VALKEY))
	@go build $(SERVER_PACKAGES)
	@$(MAKE) --no-print-directory -j 2 on-redis-8 on-valkey

on-redis-8:
	SCUPPER_REDIS_SERVER=$(REDIS_8) SCUPPER_REDIS_TLS=1 $(go_test) -count 1 $(SERVER_PACKAGES)

on-valkey:
	SCUPPER_REDIS_SERVER=$(VALKEY) SCUPPER_REDIS_TLS=1 SCUPPER_REDIS_DELAY=2ms $(go_test) -count 1 $(SERVER_PACKAGES)

lint: $(GOLANGCI_LINT)
	@unformatted=$$(gofmt -l $$(ls -d *.go */ .ci/ | grep -vx bin/)); test -z "$$unformatted" || { echo "needs gofmt: $$unformatted"; exit 1; }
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
	@server=$${SCUPPER_REDIS_SERVER:-redis-server}; command -v "$$server" >/dev/null || { \
		echo "The tests need Redis 7 or later, and $$server was not found."; \
		echo "Install it with 'apt-get install redis-server' or 'brew install redis', or set SCUPPER_REDIS_SERVER to its path."; \
		exit 1; }

k6: $(K6)
	ln -sf $(K6) bin/k6

$(CONDA)/%:
	@command -v micromamba >/dev/null || { \
		echo "micromamba was not found. It is needed to get $(@F) from conda-forge."; \
		echo "Install it, or use programs of your own: put k6 on PATH, and name the servers by their full paths, as in"; \
		echo "    make test-servers REDIS_8=/path/to/redis-server VALKEY=/path/to/valkey-server"; \
		exit 1; }
	micromamba create --yes --quiet --root-prefix $(CONDA) --prefix $(@D:/bin=) \
		--override-channels --channel conda-forge $(@F)==$(notdir $(@D:/bin=))

$(GOLANGCI_LINT):
	GOBIN=$(CURDIR)/bin go install github.com/golangci/golangci-lint/v2/cmd/golangci-lint@$(GOLANGCI_LINT_VERSION)
	mv bin/golangci-lint $@
