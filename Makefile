PYTHON ?= python3
BIN := .venv/bin
SOURCES := Cargo.toml Cargo.lock pyproject.toml $(shell find crates -name '*.rs' -o -name Cargo.toml)

# Cargo and the hardware's make choose their own number of jobs.
unexport MAKEFLAGS MFLAGS

.PHONY: demo test test-rust test-gpu test-install test-hardware \
	bench lint lint-rust lint-python fuzz install toolchains clean

demo: install
	$(BIN)/packfed demo

# Installing and mypy keep one core busy at most, so the Rust side runs beside them.
test: toolchains
	$(MAKE) -j2 lint-python test-rust
	$(BIN)/python -m compileall -q python  # for the many parties that the tests start
	$(BIN)/pytest -n auto --dist worksteal

test-rust: lint-rust
	cargo test --workspace --locked
	$(MAKE) -C hardware quick

# Simulates the accelerator at the paper's size and synthesises it; installs Verilator and Yosys.
test-hardware:
	$(MAKE) -C hardware test

# With a GPU, and CuPy in .venv, the kernels run on it. Otherwise they run on the host.
test-gpu: install .venv/dev-tools
	ALL_ARCHITECTURES=1 $(BIN)/pytest tests/gpu

# Installs the last commit outside the checkout, from a wheel and from a git URL, and runs the demo.
test-install: toolchains
	sh scripts/check-install.sh "$(PYTHON)"

# For example: make bench ARGS="products jobs --data tables"
bench: install
	$(BIN)/python -m benchmarks $(ARGS)

lint: lint-rust lint-python

lint-rust: toolchains
	@cargo fmt --version >/dev/null 2>&1 && cargo clippy --version >/dev/null 2>&1 \
		|| rustup component add rustfmt clippy
	for crate in . fuzz benchmarks/ntt hardware/host; do \
		cargo fmt --all --check --manifest-path $$crate/Cargo.toml || exit 1; \
		cargo clippy --manifest-path $$crate/Cargo.toml --target-dir target --workspace \
			--all-targets --no-default-features --locked -- -D warnings || exit 1; \
	done

lint-python: install .venv/dev-tools
	$(BIN)/ruff format --check .
	$(BIN)/ruff check .
	$(BIN)/mypy

FUZZ_SECONDS ?= 600
FUZZ_TARGETS ?= link saved batches engine groups

fuzz: install .venv/atheris
	PYTHONPATH="$(CURDIR)/.venv/atheris" \
		sh fuzz/run.sh "$(CURDIR)/$(BIN)/python" $(FUZZ_SECONDS) $(FUZZ_TARGETS)

install: .venv/installed

toolchains:
	@sh scripts/check-toolchains.sh "$(PYTHON)"

.venv/created: | toolchains
	$(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --quiet 'pip>=25.1'
	@touch $@

.venv/installed: .venv/created $(SOURCES) | toolchains
	@echo "Building packfed; the first build takes a few minutes."
	$(BIN)/python -m pip install --quiet --editable .
	@touch $@

# After packfed itself, as two pips must not share an environment.
.venv/dev-tools: .venv/created pyproject.toml | .venv/installed
	$(BIN)/python -m pip install --quiet --group dev
	@touch $@

.venv/atheris: .venv/created
	$(BIN)/python -m pip install --quiet --upgrade --target $@ 'atheris>=3'

clean:
	rm -rf .venv target hardware/build fuzz/target python/packfed/_core.*
