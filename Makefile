# Each target sets up all that it needs, from the pinned versions in requirements/.
PYTHON ?= python3
BIN := .venv/bin
# Terraform, Compose and geckodriver come from conda-forge. Without micromamba, the tests that need them are skipped.
TOOLS := $(if $(shell command -v micromamba),.tools/installed)
# The pins are complete, and Python compiles only the modules that get used.
INSTALL := install --quiet --no-deps --no-compile

# The tests start Python hundreds of times, which is several times slower without cached bytecode.
unexport PYTHONDONTWRITEBYTECODE
export DO_NOT_TRACK = 1
export DBT_SEND_ANONYMOUS_USAGE_STATS = false

.PHONY: demo page environments test test-quick lint pins

demo: page
	$(BIN)/headwater demo $(ARGS)

# Does nothing while the page is up to date. Without Node.js it only warns.
page: .venv/base-installed
	$(BIN)/python hatch_build.py

environments: .venv/dev-installed $(foreach each,dbt airflow superset pandas2,.venv-$(each)/installed) $(TOOLS)

test: page environments
	$(BIN)/pytest -n 2 $(ARGS)

QUICK := $(addprefix tests/,answers hub model sources/io sql)
test-quick: .venv/dev-installed
	$(BIN)/pytest -n 2 -m "not (service or slow or hypothesis)" $(QUICK) $(ARGS)

lint: page .venv/dev-installed
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports
	$(BIN)/python web/scripts/openapi.py
	npm --prefix web run --silent lint

# Needs uv. Run it after changing the dependencies in pyproject.toml.
PIN := uv pip compile --quiet --universal --python-version 3.11 --no-header --no-annotate
pins:
	$(PIN) pyproject.toml --all-extras --group dev --group build -o requirements/dev.txt
	$(PIN) pyproject.toml --group build --group demo -c requirements/dev.txt -o requirements/base.txt
	$(PIN) pyproject.toml --group build --group pandas2 -o requirements/pandas2.txt
	$(PIN) --group dbt -o requirements/dbt.txt
	$(PIN) --group airflow -o requirements/airflow.txt
	$(PIN) --group superset -o requirements/superset.txt

.venv/base-installed: requirements/base.txt pyproject.toml
	$(PYTHON) -m venv .venv
	$(BIN)/pip $(INSTALL) -r $<
	$(BIN)/pip install --quiet --no-deps --no-build-isolation -e .
	touch $@

.venv/dev-installed: requirements/dev.txt .venv/base-installed
	$(BIN)/pip $(INSTALL) -r $<
	touch $@

.venv-dbt/installed .venv-airflow/installed .venv-superset/installed: .venv-%/installed: requirements/%.txt
	$(PYTHON) -m venv $(@D)
	$(@D)/bin/pip $(INSTALL) -r $<
	touch $@

.venv-pandas2/installed: requirements/pandas2.txt pyproject.toml
	$(PYTHON) -m venv .venv-pandas2
	.venv-pandas2/bin/pip $(INSTALL) -r $<
	.venv-pandas2/bin/pip install --quiet --no-deps --no-build-isolation -e .
	touch $@

.tools/installed: deploy/tools.txt
	rm -rf .tools
	micromamba create --yes --quiet --prefix $(CURDIR)/.tools --override-channels --channel conda-forge --file $<
	touch $@
