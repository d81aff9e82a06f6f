PYTHON ?= python3
VENV ?= .venv
BIN = $(VENV)/$(if $(filter Windows_NT,$(OS)),Scripts,bin)
PIP = $(BIN)/python -m pip --disable-pip-version-check
INSTALL = $(PIP) install --quiet --constraint constraints.txt --editable

# Without cached bytecode, each process that a test starts would compile numpy and numba from source.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: demo test lint pytest constraints bench

demo: export COLORCAT_DB = demo/catalog.db
demo: $(VENV)/installed
	rm -f demo/catalog.db
	$(BIN)/colorcat index data
	$(BIN)/colorcat similar data/coffee.jpg -n 5
	$(BIN)/colorcat search blue -n 3
	$(BIN)/colorcat cluster -n 3 --html demo/groups.html
	$(BIN)/colorcat preview data/brushes.jpg -k 2,3,5,16 --sheet -o demo
	@echo "To see it all as pictures: $(BIN)/colorcat serve --db demo/catalog.db"

test: lint pytest

lint: $(VENV)/installed-test node_modules/.installed
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports --no-logo
	npm run --silent lint

# Many tests wait for a child process, so three workers finish sooner than two, even on two cores.
pytest: $(VENV)/installed-test node_modules/.installed
	$(BIN)/pytest --numprocesses 3 --dist loadfile

# Pins today's newest versions, for every system. Run `make test` before committing it.
constraints: | $(VENV)/pyvenv.cfg
	$(PIP) install --quiet uv
	$(BIN)/uv pip compile pyproject.toml --extra test --universal --python-version 3.15 --upgrade \
		--no-annotate --no-header --quiet --output-file constraints.txt

bench: $(if $(DATA),$(VENV)/installed-bench)
	$(if $(DATA),,$(error Name the directory of image sets: make bench DATA=directory))
	$(BIN)/python -m benchmarks $(DATA)

$(VENV)/installed: pyproject.toml constraints.txt | $(VENV)/pyvenv.cfg
	$(INSTALL) .
	@touch $@

$(VENV)/installed-test $(VENV)/installed-bench: $(VENV)/installed-%: pyproject.toml constraints.txt | $(VENV)/pyvenv.cfg
	$(INSTALL) ".[$*]" --no-compile
	@touch $@

node_modules/.installed: package.json
	npm install --no-package-lock --no-audit --no-fund --ignore-scripts --silent
	@touch $@

$(VENV)/pyvenv.cfg:
	@$(PYTHON) -c 'import sys; sys.version_info >= (3, 15) or sys.exit("colorcat needs Python 3.15 or later. Name one: make PYTHON=python3.15")'
	$(PYTHON) -m venv $(VENV) || { rm -f $@; exit 1; }
