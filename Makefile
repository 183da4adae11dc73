export CGO_ENABLED = 0

PREFIX  ?= /usr/local
LAB     := go -C testdata/lab
LINT    := golangci-lint
SCRIPTS := steps/internal/host/scripts
# The version comes from git whatever GOFLAGS says, and a clone that git distrusts still builds.
VCS     := -buildvcs=$(shell git rev-parse HEAD >/dev/null 2>&1 && echo auto || echo false)

export KWIZ_BIN = $(CURDIR)/bin/kwiz

.PHONY: build install dist picture demo test race lint shellcheck lab lab-down e2e e2e-full bench

build: ## bin/kwiz; without git, name the VERSION
	go build $(VCS) -ldflags '-X main.stamp=$(VERSION)' -o bin/kwiz ./cmd/kwiz

install: build ## under $(DESTDIR)$(PREFIX), with the manual and the shells' completions
	cmd/kwiz/dist/install.sh bin/kwiz '$(DESTDIR)' '$(PREFIX)'

dist: build ## in dist: reproducible binaries, packages and checksums
	VCS=$(VCS) VERSION='$(VERSION)' cmd/kwiz/dist/dist.sh

picture: build ## the README's; needs tmux
	docs/picture.sh

demo: build ## the wizard on the practice cluster; without a terminal, one operation
	@if [ -t 0 ] && [ -t 1 ]; then bin/kwiz demo; else bin/kwiz demo node add w4 --address 10.77.0.24 --yes; fi

test: ## all that needs neither root nor a network
	go test -timeout 25m ./...
	$(LAB) test $$($(LAB) list ./... | grep -v /e2e)

# On one processor: timers on a virtual clock share one context of the detector, which crashes when two fire at once.
race: ## the tests under the race detector, which needs a C compiler
	CGO_ENABLED=1 go test -race -cpu 1 -timeout 90m ./engine/... ./steps/... ./tui/...

lint: shellcheck ## shellcheck, go vet and golangci-lint, on the lab too
	go vet ./...
	$(LAB) vet -tags full ./...
	$(LINT) run ./...
	cd testdata/lab && $(LINT) run --config ../../.golangci.yml --build-tags full ./...

shellcheck: ## every shell file, then each host script behind the proxy prelude
	shellcheck .ci/run $$(find . -name '*.sh')
	@for script in $(SCRIPTS)/*.sh; do \
		cat $(SCRIPTS)/prelude/proxy.sh $$script | shellcheck -s sh - || { echo "in $$script"; exit 1; }; \
	done

# These need root; see docs/lab.md.

lab: build ## a real cluster to play with; LAYOUT chooses another
	$(LAB) build -o $(CURDIR)/bin/lab ./cmd/lab
	bin/lab up $(LAYOUT)

lab-down:
	$(LAB) run ./cmd/lab down

e2e: build ## the core scenarios, on a real cluster
	$(LAB) run ./cmd/lab build
	$(LAB) test -v -count=1 -timeout 30m ./e2e

e2e-full: build ## all that this build has not passed yet; SCENARIOS='Create Safety' chooses some instead
	$(LAB) build -o $(CURDIR)/bin/lab ./cmd/lab
	cd testdata/lab && exec $(CURDIR)/bin/lab scenarios $(SCENARIOS)

bench: build ## kwiz beside the runbook, after the benchmarks that need no lab; OPERATIONS chooses some instead
	$(if $(OPERATIONS),,go test -p 1 -run '^$$' -bench . ./cmd/kwiz ./tui/...)
	$(if $(OPERATIONS),,go test ./steps/practice -v -run TestRollsAgainstTheirBounds -rolls)
	$(LAB) run ./cmd/lab bench $(OPERATIONS)
