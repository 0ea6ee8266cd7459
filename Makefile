# A thin front for CMake. Each target installs the Debian packages that it lacks, and says so.
PREFIX ?= /usr/local
JOBS ?= $(shell nproc)
ARCH ?= $(shell uname -m)
FUZZ_RUNS ?= 1000000
VENV := build/venv
WHEELS ?= $(or $(XDG_CACHE_HOME),$(HOME)/.cache)/memwhy/wheels
MAKEFLAGS += --no-print-directory

.PHONY: all demo test test-build test-wheels test-aarch64 test-gpu soak fuzz lint format bench wheels wheel test-package install deb clean

all:
	@scripts/install-packages build
	@cmake -S . -B build $(CMAKE_FLAGS) --log-level=WARNING
	@cmake --build build -j $(JOBS) --target product

demo: all
	@scripts/install-packages demo
	@scripts/demo

test-build:
	@scripts/install-packages build test
	@cmake -S . -B build -DMEMWHY_TESTS=ON -DMEMWHY_WERROR=ON --log-level=WARNING
	@cmake --build build -j $(JOBS)

# A newer Valgrind than the system's. Without micromamba its test is skipped.
build/valgrind:
	-micromamba create -q -y -p $(CURDIR)/$@ -c conda-forge valgrind

test: test-build $(VENV)/ready build/valgrind
	@scripts/find-pythons --install
	ctest --test-dir build --no-tests=error --output-on-failure -j $(JOBS)
	$(VENV)/bin/pytest -n $(JOBS) $(PYTEST_FLAGS)

test-wheels: test-build $(VENV)/ready wheels
	WHEELS=$(WHEELS) $(VENV)/bin/pytest -n $(JOBS) tests/wheels $(PYTEST_FLAGS)

test-package: wheel
	$(VENV)/bin/pytest -n $(JOBS) tests/package $(PYTEST_FLAGS)

# AARCH64_FLAGS are those of tests/aarch64/machine.py, such as --short and --wheel.
test-aarch64: $(VENV)/ready
	@scripts/install-packages build aarch64
	$(VENV)/bin/python tests/aarch64/machine.py $(AARCH64_FLAGS) $(PYTEST_FLAGS)

test-gpu: test-build $(VENV)/ready
	WHEELS=$(WHEELS) $(VENV)/bin/pytest -rs tests/gpu $(PYTEST_FLAGS)

soak: test-build $(VENV)/ready wheels
	@scripts/install-packages soak
	WHEELS=$(WHEELS) TRIES=170 ATTACHES=1000 REPEATS=200 $(VENV)/bin/pytest -n $(JOBS) \
		tests/integration/test_harm.py tests/integration/test_faults.py \
		tests/integration/test_attach.py tests/wheels/test_running.py tests/soak $(PYTEST_FLAGS)

fuzz: test-build $(VENV)/ready
	@scripts/install-packages fuzz
	@cmake -S . -B build/fuzz -DCMAKE_C_COMPILER=clang -DMEMWHY_FUZZ=ON --log-level=WARNING
	@cmake --build build/fuzz -j $(JOBS) --target fuzzers
	scripts/fuzz $(FUZZ_RUNS) $(FUZZ_TARGETS)
	scripts/fuzz-coverage

lint: test-build $(VENV)/ready
	@scripts/install-packages lint
	scripts/lint

format: $(VENV)/ready
	@scripts/install-packages lint
	scripts/lint --fix

bench: all wheels $(VENV)/ready
	@scripts/install-packages bench
	$(WHEELS)/bin/pip install --quiet -r bench/requirements.txt
	$(WHEELS)/bin/python bench/run.py $(BENCH_FLAGS)
	$(WHEELS)/bin/python bench/scale.py
	$(WHEELS)/bin/python bench/keepers.py
	$(WHEELS)/bin/python bench/running.py
	$(WHEELS)/bin/python bench/explain.py
	$(WHEELS)/bin/python bench/hang.py
	$(WHEELS)/bin/python bench/check.py
	$(WHEELS)/bin/python bench/pool.py
	$(VENV)/bin/python bench/reports.py $(WHEELS)/bin/python

# The frameworks take some 8 GB, so they are kept outside the tree.
wheels:
	@cmp -s tests/wheels.txt $(WHEELS)/wheels.txt || { \
		scripts/install-packages python && \
		echo "Installing the wheels of tests/wheels.txt into $(WHEELS)" && \
		python3 -m venv --clear $(WHEELS) && \
		$(WHEELS)/bin/pip install --quiet -r tests/wheels.txt && \
		cp tests/wheels.txt $(WHEELS)/; }

install: all
	cmake --install build --prefix $(PREFIX)

# It needs micromamba, which fetches a compiler and libraries for an old glibc.
wheel: $(VENV)/ready
	@[ $(ARCH) = $$(uname -m) ] || scripts/install-packages cross
	rm -f build/dist/memwhy-*_$(ARCH).whl
	$(VENV)/bin/pip wheel --quiet --no-deps --wheel-dir build/dist --config-settings portable=true \
		--config-settings processor=$(ARCH) .
	@ls build/dist/memwhy-*_$(ARCH).whl

deb: all
	@scripts/install-packages deb
	cd build && cpack

clean:
	rm -rf build

$(VENV)/ready: tests/requirements.txt
	@scripts/install-packages python
	@echo "Installing the Python tools of $< into $(VENV)"
	python3 -m venv $(VENV)
	$(VENV)/bin/pip install --quiet -r $<
	@touch $@
