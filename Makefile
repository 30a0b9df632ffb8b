PYTHON ?= python3
# `make test VENV=.venv-compiled` runs the tests against the compiled build, and .venv-newest
# against one on the newest Python.
VENV ?= .venv
# What .venv-compiled installs. A wheel from `make dist` spares it the compiling.
COMPILED ?= .
# A fuzzer ends once it has reached nothing new for so long.
FUZZ_SECONDS ?= 900
SOURCES := $(shell find rdmatop collectors widgets -name '*.py' -o -name '*.sh' -o -name '*.css')
# conda-forge's Python and compiler make programs for glibc 2.28, whatever this machine has.
TOOLS := $(CURDIR)/.venv-dist
TOOLS_PIP := PIP_ROOT_USER_ACTION=ignore $(TOOLS)/bin/pip -q
CONDA := micromamba create -q -y --override-channels -c conda-forge

.PHONY: demo test test-all dist test-dist lint fuzz benchmark screenshot clean

demo: .venv/installed
	.venv/bin/rdmatop --demo

test: $(VENV)/installed
	$(VENV)/bin/pytest -q -n auto -m 'not slow'

# Make runs a target once, so `make test test-all` repeats no test.
test-all: test
	$(VENV)/bin/pytest -q -n auto -m slow

dist: dist/rdmatop

# pytest enters a folder of this name only when told to.
test-dist: dist/rdmatop .venv/installed
	.venv/bin/pytest -q -n auto tests/dist

lint: .venv/installed
	.venv/bin/ruff check .
	.venv/bin/ruff format --check .
	.venv/bin/mypy -p rdmatop
	.venv/bin/mypy setup.py benchmarks bundle fuzz docs/screenshot.py
	.venv/bin/lint-imports

fuzz: .venv/installed .venv-fuzz/installed .fuzz/captures
	.venv/bin/python -m fuzz .venv-fuzz .fuzz $(FUZZ_SECONDS)

.fuzz/captures: | .venv/installed
	mkdir -p $@.part
	FUZZ_CAPTURES=$(CURDIR)/$@.part .venv/bin/python -m pytest -q -n auto -p fuzz.harvest -m 'not slow'
	mv $@.part $@

benchmark: .venv-compiled/installed
	.venv-compiled/bin/python benchmarks/speed.py
	.venv-compiled/bin/python benchmarks/screen.py
	.venv-compiled/bin/python benchmarks/live.py

screenshot: .venv/installed
	.venv/bin/python docs/screenshot.py

clean:
	rm -rf .venv .venv-* build dist *.egg-info

.venv/installed: pyproject.toml
	$(PYTHON) -m venv .venv
	.venv/bin/pip install -q -e '.[test,lint]'
	touch $@

.venv-compiled/installed: pyproject.toml setup.py $(SOURCES)
	$(PYTHON) -m venv --clear .venv-compiled
	rm -rf build
	.venv-compiled/bin/pip install -q '$(COMPILED)[test]'
	touch $@

.venv-fuzz/installed: pyproject.toml setup.py $(SOURCES)
	$(PYTHON) -m venv --clear .venv-fuzz
	rm -rf build
	CC=clang LDSHARED='clang -shared' CFLAGS=-fsanitize-coverage=inline-8bit-counters,pc-table \
		.venv-fuzz/bin/pip install -q '.[test,fuzz]'
	touch $@

.venv-newest/installed: pyproject.toml setup.py $(SOURCES)
	rm -rf build .venv-newest
	$(CONDA) -p $(CURDIR)/.venv-newest python pip
	.venv-newest/bin/pip install -q --root-user-action ignore '.[test]'
	.venv-newest/bin/python --version
	touch $@

.venv-dist/installed:
	rm -rf $(TOOLS)
	$(CONDA) -p $(TOOLS) python=3.11 pip libstdcxx binutils gcc=12 sysroot_linux-64=2.28
	$(TOOLS_PIP) install build
	touch $@

# The wheel is made of the sdist.
dist/.wheel: .venv-dist/installed pyproject.toml setup.py $(SOURCES)
	rm -rf dist
	CC=$(TOOLS)/bin/gcc LDSHARED='$(TOOLS)/bin/gcc -shared' $(TOOLS)/bin/python -m build \
		>$(TOOLS)/build.log 2>&1 || { tail -n 40 $(TOOLS)/build.log; exit 1; }
	$(TOOLS_PIP) uninstall -y rdmatop-capture
	$(TOOLS_PIP) install "$$(echo dist/*.whl)[dist]"
	$(TOOLS)/bin/rdmatop --version | grep -F '(compiled)'
	touch $@

dist/rdmatop: dist/.wheel $(wildcard bundle/*.*)
	PATH="$(TOOLS)/bin:$$PATH" LD_LIBRARY_PATH=$(TOOLS)/lib \
		pyinstaller --clean --log-level WARN --distpath build/bundle bundle/rdmatop.spec
	$(TOOLS)/bin/python bundle/glibc.py build/bundle/rdmatop
	mv build/bundle/rdmatop $@
