PYTHON ?= python$(shell cat .python-version)
VENV ?= .venv
BIN := $(VENV)/bin

.PHONY: demo test install

demo: install
	$(BIN)/python -m splat_thermal.train +scene=indoor_fast

test: install
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	OMP_NUM_THREADS=1 OPENBLAS_NUM_THREADS=1 OMP_WAIT_POLICY=passive $(BIN)/pytest --numprocesses 2 --dist loadfile

install: $(VENV)/.installed

$(VENV)/.installed: pyproject.toml setup.py
	@test ! -e $(BIN)/python || test "$$($(BIN)/python -V)" = "$$($(PYTHON) -V)" \
		|| { echo "$(VENV) holds another Python. Delete it, and run make again."; exit 1; }
	$(PYTHON) -m venv $(VENV)
	$(BIN)/pip install --editable '.[test]'
	find splat_thermal -name '*.nb[ic]' -delete # Numba would not notice that a kernel's helpers have changed.
	touch $@
