# `make run` and `make test` need only Go. ARGS passes flags to the program or to go test.
PKGS ?= ./...
ARGS ?=

# Tools are built once for each state of tools/go.sum and each Go version, outside the checkout.
CACHE := $(or $(XDG_CACHE_HOME),$(HOME)/.cache)/ikada
TOOLS := $(firstword $(shell { go env GOVERSION; cat tools/go.sum; } | cksum))
LINTER := $(CACHE)/golangci-lint-$(TOOLS)
NFPM := $(CACHE)/nfpm-$(TOOLS)
NODE_BIN := tools/console/node_modules/.bin
NODE_TOOLS := tools/console/node_modules/.package-lock.json

.DEFAULT_GOAL := help
.PHONY: help run build test simulate lint lint-console lint-clients compat bench faults fuzz dist test-dist test-containers test-upgrade

help: ## List these targets
	@awk -F ':.*## ' '/^[a-z-]+:.*## / { printf "  make %-15s %s\n", $$1, $$2 }' Makefile

run: build ## Start a three-broker cluster on this machine
	@bin/ikada dev $(ARGS)

build: ## Build bin/ikada
	CGO_ENABLED=0 go build -trimpath -o bin/ikada ./cmd/ikada

dist: $(NFPM) ## Build binaries, packages and checksums in dist/ (VERSION=v1.2.3)
	deploy/package/dist.sh $(NFPM) dist $(VERSION)

test-dist: dist ## Install, run and remove the package, and check the alerts (needs Debian, root, kcat, rpm, promtool)
	go test -tags dist -count=1 -timeout 20m $(ARGS) ./test/deploy

test-containers: ## Run the images and the Helm chart as processes (needs Debian, root, kcat, nc, openssl, Python, micromamba)
	CGO_ENABLED=0 go test -tags containers -count=1 -parallel 4 -timeout 20m $(ARGS) ./test/deploy/containers

# Tests with real brokers mostly wait, so more run at once than there are cores, and the longest start first.
LONGEST := $(if $(filter ./...,$(PKGS)),./test/cluster ./test/integration ./cmd/ikada ./test/... ./broker/...)

test: ## Run the unit and cluster tests (ARGS=-race, PKGS=./storage/...)
	go test -p 4 -parallel 8 $(ARGS) $(LONGEST) $(PKGS)

test-upgrade: ## Upgrade from earlier builds under traffic and power cuts, and compare the Go API and the manual (needs the git history)
	go test -C test/compat -tags history -count=1 ./goapi
	go test -tags history -count=1 ./test/released
	go test -tags history -count=1 -timeout 40m -run Upgrade ./test/cluster $(ARGS)

simulate: ## Simulate whole clusters under faults (ARGS="-sim.seed 1 -sim.seeds 1000", or -help)
	go run ./test/sim $(ARGS)

fuzz: ## Run each fuzz target for a minute (ARGS="-fuzztime 10m", PKGS=./storage/...)
	@go test -list '^Fuzz' $(PKGS) | awk '/^Fuzz/ { names[n++] = $$1 } /^ok/ { while (n) print names[--n], $$2 }' | \
		while read -r name package; do go test "$$package" -run '^$$' -fuzz "^$$name$$" -fuzztime 1m $(ARGS) || exit; done

lint: $(LINTER) ## Run golangci-lint, which includes go vet and gofmt (PKGS=./storage/...)
	$(LINTER) run $(PKGS)
ifeq ($(PKGS),./...)
	cd test/compat && $(LINTER) run ./...
endif

lint-console: $(NODE_TOOLS) ## Lint the console's scripts, and check their types against the JSON API (needs Node.js)
	go run ./broker/internal/httpapi/printspec | $(NODE_BIN)/openapi-typescript --default-non-nullable=false -o broker/internal/web/openapi.d.ts
	$(NODE_BIN)/tsc -p tools/console
	$(NODE_BIN)/eslint -c tools/console/eslint.config.js --max-warnings=0 broker/internal/web/static

lint-clients: ## Lint the Java, Python and JavaScript test clients
	go test -C test/compat -tags lint -count=1 ./drivers

compat: ## Test with other Kafka clients and against Apache Kafka (needs Java, Maven, Python, Node.js, kcat, Chromium, micromamba)
	go test -tags compat -count=1 -run Kafka ./test/internal/harness
	go test -C test/compat -tags compat -count=1 -p 2 -parallel 16 -timeout 20m $(ARGS) ./...

bench: ## Measure Ikada beside Apache Kafka (needs Linux, Java, Maven, micromamba; ARGS=-help)
	@go build -o bin/bench ./test/bench
	@bin/bench $(ARGS)

faults: ## Kill, cut off and corrupt a cluster under load, and check what clients saw (needs Linux; ARGS=-help)
	@go build -o bin/faults ./test/faults
	@bin/faults $(ARGS)

$(LINTER):
	nice go build -C tools -o $@ github.com/golangci/golangci-lint/v2/cmd/golangci-lint

$(NFPM):
	nice go build -C tools -o $@ github.com/goreleaser/nfpm/v2/cmd/nfpm

$(NODE_TOOLS): tools/console/package-lock.json
	npm ci --prefix tools/console --ignore-scripts --no-audit --no-fund
