PYTHON ?= python3
BIN := .venv/bin
TORCH := $(shell grep '^torch==' deploy/requirements.txt)
READY := .venv/ready

.PHONY: install demo test lint soak models pins tables

install: $(READY)

# On Linux, plain torch brings several GB of CUDA. The CPU build is tried first, and its absence is no error.
$(READY): pyproject.toml deploy/requirements.txt deploy/requirements-dev.txt
	$(PYTHON) -m venv .venv
	@echo "Installing into .venv, which takes a few minutes."
	@$(BIN)/pip install -q --no-deps '$(TORCH)+cpu' 2>/dev/null \
		|| $(BIN)/pip install -q --no-deps --retries 1 --index-url https://download.pytorch.org/whl/cpu '$(TORCH)' \
		|| true
	$(BIN)/pip install -q -r deploy/requirements.txt -r deploy/requirements-dev.txt -e .
	touch $@

demo: $(READY)
	$(BIN)/endonode demo $(FILES)

test: $(READY)
	$(BIN)/endonode models fetch
	$(BIN)/pytest $(ARGS)

lint: $(READY)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

soak: $(READY)
	$(BIN)/python -m tests.support.soak 100

TASKS ?= examination readability view mayo lesions histology diagnosis cleansing
models: $(READY)
	$(BIN)/python scripts/starter_manifests.py "$(ENDONODE_DATA)" build/manifests
	for task in $(TASKS); do \
		$(BIN)/endonode train $$task build/manifests/$$task.csv --out analyzers/models/starter/$$task \
			--card scripts/starter_cards.toml --cache build/features || exit; \
		rm -rf build/validation-$$task; mv analyzers/models/starter/$$task/validation build/validation-$$task; \
	done

pins: $(READY)
	$(BIN)/python scripts/pin_requirements.py

tables: $(READY)
	$(BIN)/python scripts/update_tables.py
