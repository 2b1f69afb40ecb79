.PHONY: build tools test test-chart test-cluster test-guests conformance lint manifest demo bench soak fuzz

GO_MODULE := tests/bed/servers
LINTERS := .tools/linters/bin/python -m
PAGE := src/http/status/page
PAGE_LINTERS := .tools/page-linters/node_modules
# Unlike `cargo test`, nextest fails when a selection matches no test. It does not run doc tests.
NEXTEST := .tools/bin/cargo-nextest nextest run --locked --workspace --no-tests=fail
WITH_TOOLS := PATH="$(CURDIR)/.tools/bin:$$PATH"
RENDER_MANIFEST := $(WITH_TOOLS) scripts/render-manifest.sh

build:
	cargo build --locked --release

tools:
	@scripts/install-tools.sh test

test: tools test-chart
	$(NEXTEST)
	cargo test --locked --workspace --doc
ifeq ($(shell id -u),0)
	$(NEXTEST) --test e2e --run-ignored only node_plugin::
else
	@echo 'Left out: csi-sanity and the tests on loop devices, which need root.'
	@echo 'To run them: sudo --preserve-env env "PATH=$$PATH" make test'
endif

test-chart:
	@scripts/install-tools.sh chart
	$(WITH_TOOLS) tests/chart/values.sh
	$(WITH_TOOLS) tests/chart/alerts.sh

# The images, the Compose file, and the chart on a real kubelet. It needs root.
test-cluster:
	@scripts/install-tools.sh cluster
	cargo build --locked --workspace --bins --examples
	tests/cluster/run.sh "$${CARGO_TARGET_DIR:-target}/debug/vsphere-provider" compose.sh chart.sh

# Pods that use volumes on Nodes in QEMU, with Kubernetes' own sidecars. It needs root.
test-guests:
	@scripts/install-tools.sh guests
	cargo build --locked --workspace --bins --examples
	tests/cluster/run.sh "$${CARGO_TARGET_DIR:-target}/debug/vsphere-provider" sidecar-images.sh volumes.sh

# Kubernetes' external storage suite on those Nodes. FOCUS is a regular expression that narrows it.
conformance: KINDS := cns vmdk
conformance:
	@scripts/install-tools.sh conformance
	cargo build --locked --workspace --bins --examples
	KINDS='$(KINDS)' FOCUS='$(FOCUS)' REPORTS="$$(realpath "$${CARGO_TARGET_DIR:-target}")/conformance" \
		tests/cluster/run.sh "$${CARGO_TARGET_DIR:-target}/debug/vsphere-provider" \
		sidecar-images.sh conformance-images.sh conformance.sh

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
	.tools/bin/shellcheck --external-sources .ci/run scripts/*.sh deploy/*/*.sh tests/*/*.sh tests/bed/tests/bed/*.sh
	.tools/bin/helm lint --quiet --strict deploy/chart --values deploy/chart/ci/full-values.yaml
	$(RENDER_MANIFEST) | diff -u deploy/manifest.yaml - || { echo 'To update it: make manifest'; false; }

manifest:
	@scripts/install-tools.sh chart
	$(RENDER_MANIFEST) >deploy/manifest.yaml

# Runs until Ctrl-C. With ONCE=1 it exits by itself, and fails unless every Node is initialised and
# the volume is attached.
demo:
	@scripts/install-tools.sh bed
	cargo build --locked --workspace --bins --examples
	@"$${CARGO_TARGET_DIR:-target}/debug/examples/demo" $(if $(ONCE),--once)

soak: SEED := $(shell date +%s)
soak: MINUTES := 10
soak: tools
	SOAK_SEED=$(SEED) SOAK_MINUTES=$(MINUTES) $(NEXTEST) --profile soak --no-capture --test e2e --run-ignored only soak::

fuzz: MINUTES := 3
fuzz: TARGETS := ini yaml secret xml reply path
fuzz:
	scripts/fuzz.sh $$((60 * $(MINUTES))) $(TARGETS)

# ESTATES and WORK narrow it, and OTHER names a second controller's binary: see docs/reference/performance.md.
bench:
	@scripts/install-tools.sh bed
	cargo bench --locked --bench scale -- $(if $(ESTATES),--estates '$(ESTATES)') $(if $(WORK),--work '$(WORK)') \
		$(if $(RUNS),--runs '$(RUNS)') \
		$(if $(OTHER),--other '$(OTHER)') $(if $(SYNCER),--syncer '$(SYNCER)')
