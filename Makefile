# Entry points; CMake does the building. `make help` lists them, and docs/development.md explains them.

BUILD ?= build
JOBS ?= $(shell nproc)
CMAKE_FLAGS ?=
SANITIZE ?= address,undefined
JAX ?= 0.10.2
ARCH ?= $(shell uname -m)
DURATION ?= 60
ARGS ?=
TARGET ?= h100

VENV := .deps/venv/bin
# JAX looks on PATH for ptxas, which set-up may have installed.
JAX_PATH := PATH="$$PATH:$(CURDIR)/.deps/cuda/nvidia/cu13/bin"
JAX_PYTHON := $(JAX_PATH) .deps/jax-$(JAX)/bin/python
# The figures for whole models are for this JAX, whatever JAX= says.
NEWEST_JAX := 0.12.1
NEWEST_PYTHON := $(JAX_PATH) .deps/jax-$(NEWEST_JAX)/bin/python
DEMO := tests/fixtures/0.10.2/transformer_generate
comma := ,

MAKEFLAGS += --no-print-directory
.NOTPARALLEL:
.PHONY: test-export test-install models test-pretrained setup-pretrained
.PHONY: build setup demo test sanitize coverage lint gpu-bundle gpu-rehearsal corpus schema-changes \
        presets differential abi abi-record build-for-abi fuzz clean help setup-test setup-lint setup-fuzz setup-jax \
        bench bench-server xla-reference setup-bench reliability
.PHONY: wheel primitives test-threads test-triton bench-runner bench-language bench-triton setup-triton setup-package

build: ## Build into build/, installing nothing
	cmake -S . -B $(BUILD) $(CMAKE_FLAGS)
	cmake --build $(BUILD) --parallel $(JOBS)

setup: ## Install what the build needs
	@scripts/setup.sh build

setup-test setup-lint setup-fuzz setup-bench setup-pretrained setup-triton setup-package: setup-%:
	@scripts/setup.sh $*

setup-jax:
	@scripts/setup.sh jax $(JAX)

demo: setup build ## Set up, build, and generate tokens with a small transformer
	$(BUILD)/bin/xrt run $(DEMO)/model.xla --inputs $(DEMO)/inputs.safetensors

test: setup-test build ## Set up, build, and run the C and Python tests (ARGS go to pytest)
	ctest --test-dir $(BUILD) --parallel $(JOBS) --output-on-failure --no-tests=error
	XRT_BUILD_DIR=$(BUILD) $(VENV)/pytest -q --numprocesses $(JOBS) $(ARGS)

# GCC 12's leak checker misreads the thread-local storage of libraries loaded with dlopen, and can crash.
sanitize: export ASAN_OPTIONS := intercept_tls_get_addr=0
sanitize: ## The same tests under ASan and UBSan, or with SANITIZE=thread under TSan
	$(MAKE) test BUILD=build-$(subst $(comma),-,$(SANITIZE)) \
	  CMAKE_FLAGS="$(CMAKE_FLAGS) -DXRT_SANITIZE=$(SANITIZE) -DCMAKE_C_FLAGS_RELEASE=-O1"

test-threads: setup-test ## The C tests that use threads, under TSan
	cmake -S . -B build-thread $(CMAKE_FLAGS) -DXRT_SANITIZE=thread -DCMAKE_C_FLAGS_RELEASE=-O1 -DXRT_ARCHITECTURES=90
	cmake --build build-thread --parallel $(JOBS) --target emulator threaded_tests
	ctest --test-dir build-thread --parallel $(JOBS) --output-on-failure --no-tests=error --label-regex threads

# The suites leave what they encode in $(BUILD)/encoded, and so seed the kinds of thunk that no fixture has.
$(BUILD)/encoded:
	$(MAKE) test

reliability: setup-test build $(BUILD)/encoded ## The long failure sweep, soak and scaling runs
	XRT_BUILD_DIR=$(BUILD) $(VENV)/python -m tests.reliability.sweep $(ARGS)
	$(BUILD)/tests/bin/soak 1000000 1000
	$(BUILD)/tests/bin/runner_reliability 200000
	XRT_BUILD_DIR=$(BUILD) $(VENV)/python -m tests.reliability.scale

fuzz: setup-fuzz build $(BUILD)/encoded ## Fuzz each parser for DURATION seconds (ARGS name targets)
	cmake -S . -B build-fuzz -DXRT_FUZZ=ON -DXRT_ARCHITECTURES=90 -DXRT_SANITIZE=address,undefined -DCMAKE_C_COMPILER=clang \
	  -DCMAKE_CXX_COMPILER=clang++ $(foreach each,C CXX,-DCMAKE_$(each)_FLAGS=-fsanitize=fuzzer-no-link \
	  -DCMAKE_$(each)_FLAGS_RELEASE=-O1)
	cmake --build build-fuzz --parallel $(JOBS) --target fuzzers
	FUZZ_PROGRAMS='$(BUILD)/encoded/*' FUZZ_EMULATOR=$(BUILD)/lib tests/fuzz/run.sh build-fuzz $(DURATION) $(ARGS)

coverage: ## Line coverage of runtime/ and thunks/ by the tests
	[ ! -d build-coverage ] || find build-coverage -name '*.gcda' -delete
	$(MAKE) test BUILD=build-coverage \
	  CMAKE_FLAGS="$(CMAKE_FLAGS) -DCMAKE_C_FLAGS_RELEASE=-O1 -DCMAKE_C_FLAGS=--coverage"
	$(VENV)/gcovr build-coverage --filter runtime/ --filter thunks/ --merge-mode-functions merge-use-line-min \
	  --gcov-ignore-parse-errors all --txt --print-summary --html-details build-coverage/report/

lint: setup-lint build ## clang-format, clang-tidy, shellcheck, ruff and mypy
	scripts/lint.sh $(BUILD)

abi: build-for-abi ## Check libxrt's exports and binary interface against the released ones
	scripts/abi.sh check build-abi/lib/libxrt.so

abi-record: build-for-abi ## Record the binary interface as the released one
	scripts/abi.sh record build-abi/lib/libxrt.so

build-for-abi: setup-lint
	cmake -S . -B build-abi -DCMAKE_BUILD_TYPE=Debug -DXRT_ARCHITECTURES=90 $(CMAKE_FLAGS)
	cmake --build build-abi --parallel $(JOBS) --target xrt

gpu-bundle: setup-test build ## Pack dist/gpu-bundle, which checks and times xrt on a GPU machine
	scripts/gpu_bundle.sh $(BUILD) dist/gpu-bundle

gpu-rehearsal: gpu-bundle ## Try the bundle's script on the emulator, with JAX=VERSION if that is set up
	$(JAX_PATH) PYTHON=$(CURDIR)/.deps/jax-$(JAX)/bin/python dist/gpu-bundle/run.sh \
	  --rehearse $(BUILD)/lib/xrt-emulator --results dist/rehearsal $(ARGS)

corpus: setup-jax ## Compile tests/corpus into build/corpus with JAX=VERSION (ARGS name cases)
	$(JAX_PYTHON) -m tests.corpus.generate $(BUILD)/corpus $(ARGS)

schema-changes: setup-jax ## Show what JAX=VERSION changed on the wire
	$(JAX_PYTHON) -m tests.schema.changes $(ARGS)

presets: setup-jax build ## Compile with JAX=VERSION for each preset of xrt target, and run the results
	XRT_BUILD_DIR=$(BUILD) $(JAX_PYTHON) -m tests.describe.compile_for_presets $(ARGS)

differential: setup-jax build ## Compare xrt with JAX on random programs
	XRT_BUILD_DIR=$(BUILD) $(JAX_PYTHON) -m tests.differential.run $(BUILD)/differential $(ARGS)

bench: setup-bench ## Measure host costs beside XLA's, and rewrite docs/performance.md
	cmake -S . -B build-bench -DXRT_BUILD_BENCH=ON $(CMAKE_FLAGS)
	cmake --build build-bench --parallel $(JOBS) --target emulator xrt_command bench_xla bench_xrt
	$(MAKE) corpus BUILD=build-bench ARGS="add mlp transformer_decode chain_100 chain_1000"
	XRT_BUILD_DIR=build-bench .deps/bench/bin/python -m tests.bench.run .deps/jax-$(JAX) build-bench/corpus/$(JAX)
	@scripts/setup.sh jax $(NEWEST_JAX)
	XRT_BUILD_DIR=build-bench XRT_LIBRARY=$(CURDIR)/build-bench/lib/libxrt.so PYTHONPATH=python \
	  $(NEWEST_PYTHON) -m tests.bench.models

bench-server: setup-bench setup-jax build ## Measure xrt-serve under wrk, beside a Python server around JAX
	XRT_BUILD_DIR=$(BUILD) $(JAX_PYTHON) -m tests.server.benchmark $(ARGS)

bench-runner: setup-bench build ## Measure the runner beside xrt_execute, and loading weights beside a plain read
	XRT_BUILD_DIR=$(BUILD) .deps/bench/bin/python -m tests.runner.benchmark $(ARGS)

bench-language: setup-jax build ## Measure the host's cost for a token, beside a Python loop around JAX
	XRT_BUILD_DIR=$(BUILD) $(JAX_PYTHON) -m tests.language.benchmark $(ARGS)

bench-triton: setup-triton setup-jax build ## Measure the Triton backend, beside JAX in Triton's Python backend
	XRT_BUILD_DIR=$(BUILD) $(JAX_PYTHON) -m tests.triton.benchmark $(ARGS)

test-triton: setup-triton build ## Test the backend in NVIDIA's tritonserver
	XRT_BUILD_DIR=$(BUILD) $(VENV)/pytest -q tests/triton $(ARGS)

primitives: setup-jax build ## Export and run JAX's own test cases of its primitives, with JAX=VERSION
	XRT_BUILD_DIR=$(BUILD) $(JAX_PYTHON) -m tests.export.jit.primitives $(or $(ARGS),--x64 --count 9999)

xla-reference: setup-jax build ## Check the emulator by running XLA's own runtime on it (ARGS name cases)
	XRT_BUILD_DIR=$(BUILD) $(JAX_PYTHON) -m tests.driver.xla_reference $(or $(ARGS),tests/fixtures/$(JAX))

test-export: setup-jax build ## Test xrt.export, and JAX's arrays in xrt.load, with JAX=VERSION
	XRT_BUILD_DIR=$(BUILD) $(JAX_PYTHON) -m pytest -q --numprocesses $(JOBS) tests/export $(ARGS)

models: $(foreach name,gpt2 llama resnet minilm,$(BUILD)/models/$(name)/model.json) ## Download the examples' models, and export them for TARGET

$(BUILD)/models/llama/model.json: EXPORT_FLAGS := --slots 4 --context 1024

$(BUILD)/models/%/model.json: examples/%/export.py | setup-jax build
	PYTHONPATH=python XRT_LIBRARY=$(BUILD)/lib/libxrt.so $(JAX_PYTHON) $< $(@D) --target $(TARGET) $(EXPORT_FLAGS)

test-pretrained: setup-pretrained models ## Compare those models with transformers and timm
	XRT_BUILD_DIR=$(BUILD) .deps/pretrained/bin/python -m pytest -q -raP tests/pretrained $(ARGS)
	@scripts/setup.sh jax $(NEWEST_JAX)
	XRT_BUILD_DIR=$(BUILD) XRT_LIBRARY=$(BUILD)/lib/libxrt.so PYTHONPATH=python \
	  $(NEWEST_PYTHON) -m pytest -q tests/passes/smollm2.py

wheel: setup-package ## Write wheels and an archive that need no compiler into dist/, for ARCH
	packaging/build.sh $(ARCH)

test-install: build ## Install in each supported way outside the checkout, and run a model (ARGS name ways)
	scripts/check_install.sh $(BUILD) $(ARGS)

clean: ## Remove what was built; .deps/ stays
	rm -rf build build-* dist

help: ## List these targets
	@sed -n 's/^\([a-z-]*\):.*## /\1|/p' Makefile | awk -F'|' '{ printf "  %-16s%s\n", $$1, $$2 }'
