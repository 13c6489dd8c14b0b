PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
# What the tests install. Add te, which needs a C compiler, to test the Tennessee Eastman simulator too.
EXTRAS ?= dev
WORKERS ?= 2
BUDGET ?= full
ONE_THREAD := OMP_NUM_THREADS=1 OPENBLAS_NUM_THREADS=1 MKL_NUM_THREADS=1 POLARS_MAX_THREADS=1

.PHONY: demo test lint docs screenshots papers speed load chaos

demo: $(VENV)/.installed
	$(BIN)/offnormal demo

test: $(VENV)/.installed-$(EXTRAS)
	$(ONE_THREAD) $(BIN)/pytest -n $(WORKERS) --dist=loadgroup --durations=10 -ra

lint: $(VENV)/.installed-$(EXTRAS)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

# Rewrites the reference pages from the help and the docstrings, and builds the manual into site/.
docs: $(VENV)/.installed-$(EXTRAS)
	$(BIN)/python -m rigs.reference
	$(BIN)/mkdocs build --strict

# Retakes the manual's pictures of the report and the live page. It needs Chromium.
screenshots: $(VENV)/.installed-$(EXTRAS)
	$(BIN)/python -m rigs.screenshots

# Rewrites the papers' pages from docs/cells. RUNS=FOLDER first adds the cells of the benchmarks in that folder.
papers: $(VENV)/.installed-$(EXTRAS)
	$(BIN)/python -m rigs.papers $(RUNS)

# The rigs of docs/speed.md. CELLS chooses cells by name or pattern, SOURCE is the folder of te-braatz, OUT is the folder
# for results, and BUDGET=quick only proves that each cell runs.
speed load chaos: $(VENV)/.installed-$(EXTRAS)
	$(BIN)/python -m rigs.$@ --output "$(or $(OUT),build/$@)" --budget $(BUDGET) $(if $(SOURCE),--source "$(SOURCE)") \
		$(foreach cell,$(CELLS),'$(cell)')

speed: $(VENV)/.installed-peer

$(VENV)/pyvenv.cfg:
	$(PYTHON) -m venv $(VENV)

$(VENV)/.installed: pyproject.toml constraints.txt | $(VENV)/pyvenv.cfg
	$(BIN)/python -m pip install -c constraints.txt -e .
	touch $@

$(VENV)/.installed-$(EXTRAS): pyproject.toml constraints.txt | $(VENV)/pyvenv.cfg
	$(BIN)/python -m pip install -c constraints.txt -e ".[$(EXTRAS)]"
	touch $@

# aeon has the peer in speed, MiniRocket. Without --no-deps it would install an older Numba.
$(VENV)/.installed-peer: | $(VENV)/pyvenv.cfg
	$(BIN)/python -m pip install --no-deps aeon==1.6.0 deprecated wrapt
	touch $@
