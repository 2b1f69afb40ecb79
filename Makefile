.PHONY: build tools test lint demo bench

GO_MODULE := tests/bed/servers
LINTERS := .tools/linters/bin/python -m
PAGE := src/http/status/page
PAGE_LINTERS := .tools/page-linters/node_modules

build:
	cargo build --locked --release

tools:
	@scripts/install-tools.sh test

test: tools
	cargo test --locked --workspace
ifeq ($(shell id -u),0)
	cargo test --locked --workspace --test e2e -- --ignored node_plugin::
else
	@echo 'Left out: csi-sanity and the tests on loop devices, which need root.'
	@echo 'To run them: sudo --preserve-env env "PATH=$$PATH" make test'
endif

lint:
	@scripts/install-tools.sh lint
	cargo fmt --all --check
	cargo clippy --locked --workspace --all-targets -- --deny warnings
	! gofmt -l $(GO_MODULE) 2>&1 | grep .
	CGO_ENABLED=0 go vet -C $(GO_MODULE) ./...
	$(LINTERS) ruff check --no-cache scripts
	$(LINTERS) ruff format --no-cache --check scripts
	$(LINTERS) mypy --strict --ignore-missing-imports --cache-dir .tools/mypy-cache scripts
	NODE_PATH=$(PAGE_LINTERS) $(PAGE_LINTERS)/.bin/eslint --config scripts/eslint.config.cjs $(PAGE)
	$(PAGE_LINTERS)/.bin/tsc --project scripts
	$(PAGE_LINTERS)/.bin/prettier --check --print-width 110 $(PAGE)
	.tools/bin/shellcheck .ci/run scripts/*.sh tests/bed/tests/bed/*.sh

# Runs until Ctrl-C. With ONCE=1 it exits by itself, and fails unless every Node is initialised and
# the volume is attached.
demo:
	@scripts/install-tools.sh bed
	cargo build --locked --workspace --bins --examples
	@"$${CARGO_TARGET_DIR:-target}/debug/examples/demo" $(if $(ONCE),--once)

.PHONY: soak fuzz
soak: SEED := $(shell date +%s)
soak: MINUTES := 10
soak: tools
	SOAK_SEED=$(SEED) SOAK_MINUTES=$(MINUTES) cargo test --locked --workspace --test e2e -- --ignored --nocapture soak::

fuzz: MINUTES := 3
fuzz: TARGETS := ini yaml secret xml reply path
fuzz:
	scripts/fuzz.sh $$((60 * $(MINUTES))) $(TARGETS)

bench: tools
	cargo bench --locked --bench nodes --bench volumes
