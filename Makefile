# Each target sets up what it needs in .venv. PYTHON must be 3.11 or later.
PYTHON ?= python3
BIN := .venv/bin

.PHONY: demo test lint browser-test torch-test slow-test

demo: .venv/base
	$(BIN)/gammabm demo -o gammabm-demo --force

test: .venv/dev
	$(BIN)/pytest -q -n 2 --dist loadfile

slow-test: .venv/dev
	$(BIN)/pytest -q -n 2 -m slow

lint: .venv/dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

# Needs chromium and chromedriver on the PATH, and for the tests in Firefox, firefox and geckodriver.
browser-test: .venv/dev
	$(BIN)/pip install -q playwright selenium
	$(BIN)/pytest -q -m browser -rs

torch-test: .venv/dev
	$(BIN)/pip install -q torch==2.13.0 'setuptools<81'
	$(BIN)/pytest -q -m torch

.venv/base: pyproject.toml
	$(PYTHON) -m venv .venv
	$(BIN)/pip install -q -e .
	$(BIN)/pip install -q -e '.[pesq]' || echo "PESQ needs a C compiler; going on without it"
	touch $@

.venv/dev: .venv/base
	$(BIN)/pip install -q -e '.[dev]'
	$(BIN)/pip install -q -e '.[world]' || echo "WORLD needs a C++ compiler; going on without it"
	touch $@
