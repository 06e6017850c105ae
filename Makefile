# Each target sets up what it needs in $(VENV) first.
PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
# Python compiles the few modules that it uses, which is quicker than pip compiling them all.
PIP := $(BIN)/python -m pip install --quiet --no-compile --disable-pip-version-check
unexport PYTHONDONTWRITEBYTECODE

.PHONY: demo test lint docs bench gpu

demo: $(VENV)/.base
	$(BIN)/ilfb demo

# On two cores, a third worker runs while the others wait for a browser or a server.
test: $(VENV)/.dev
	OMP_NUM_THREADS=1 $(BIN)/pytest --numprocesses 3 --dist worksteal

lint: $(VENV)/.dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

docs: $(VENV)/.base
	$(BIN)/python docs/make_commands.py > docs/commands.md

bench: $(VENV)/.bench
	$(BIN)/python benchmarks/labels.py

gpu: $(VENV)/.dev $(VENV)/.bench
	$(BIN)/python -c "import sys, torch; torch.cuda.is_available() or sys.exit('torch finds no GPU.')"
	$(BIN)/pytest tests/vision/test_cuda.py
	$(BIN)/python benchmarks/speed.py --device cuda

$(VENV)/.base $(VENV)/.dev $(VENV)/.bench: $(VENV)/.%: pyproject.toml
	$(PYTHON) -m venv $(VENV)
	@echo "Installing ilfb and torch in $(VENV). The first time, this takes a few minutes."
	$(PIP) --editable ".$(filter-out [base],[$*])"
	touch $(VENV)/.base $@
