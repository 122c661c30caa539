VENV ?= .venv
BIN := $(VENV)/bin

.PHONY: demo test test-install lint docs dist bench

demo: $(VENV)/.installed
	$(BIN)/toptag demo --out demo/toptag
	$(BIN)/pdfshap demo --out demo/pdfshap
	@printf '\nOpen the reports:\n'
	@printf '  demo/%s/report.html\n' toptag toptag/attribution pdfshap

# The workers share the cores, so an idle OpenMP thread must sleep rather than spin.
test: export OMP_WAIT_POLICY = passive
test: export PYTEST_ADDOPTS ?= --numprocesses auto --maxprocesses 4 --dist loadfile

test: $(VENV)/.installed-test
	$(BIN)/pytest

test-install: dist
	bash .ci/install $(VENV) dist/*.whl
	bash .ci/install $(VENV) "git+file://$(CURDIR)"

lint: $(VENV)/.installed-lint $(VENV)/.installed-test
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports
	$(BIN)/deptry shapcore toptag pdfshap

docs: $(VENV)/.installed-docs
	$(BIN)/python scripts/generate_settings_reference.py > docs/reference/settings.md
	$(BIN)/sphinx-build --quiet --fresh-env --fail-on-warning docs site
	@printf '\nOpen site/index.html\n'

dist: $(VENV)/.installed-dist
	$(BIN)/uv build --clear

bench: $(VENV)/.installed-bench
	$(BIN)/python -m benchmarks $(SUITES)

$(VENV)/.installed: pyproject.toml .python-version
	@bash scripts/create_venv.sh $(VENV)
	$(BIN)/python -m pip install --editable .
	touch $@

$(VENV)/.installed-%: $(VENV)/.installed
	$(BIN)/python -m pip install --editable '.[$*]'
	touch $@
