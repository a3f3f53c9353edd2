PYTHON ?= python3
BIN := .venv/bin
READY := .venv/ready

.PHONY: install demo test lint soak bench recipes models pins tables

install: $(READY)

$(READY): pyproject.toml deploy/requirements.txt deploy/requirements-dev.txt
	@echo "Installing into .venv, which takes a few minutes."
	PYTHON=$(PYTHON) sh deploy/install.sh .venv -r deploy/requirements-dev.txt -e .
	touch $@

demo: $(READY)
	$(BIN)/endonode demo $(FILES)

test: $(READY)
	$(BIN)/endonode models fetch
	$(BIN)/python -m compileall -q analyzers reporting dicom_node  # Hundreds of processes import them.
	OMP_NUM_THREADS=1 $(BIN)/pytest --numprocesses=2 --dist=loadfile $(ARGS)

lint: $(READY)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

soak: $(READY)
	$(BIN)/python -m tests.support.soak 100

bench: $(READY)
	$(BIN)/python -m benchmarks $(ARGS)

recipes: $(READY)
	$(BIN)/python -m benchmarks.recipes $(ARGS)

TASKS ?= examination readability view stool boston lesions histology mayo diagnosis cleansing
LEAVE_OUT := --leave-out CP-CHILD-A --leave-out Colon10K --leave-out BKAI-IGH
models: $(READY)
	$(BIN)/python scripts/starter_manifests.py "$(ENDONODE_DATA)" build/manifests
	for task in $(TASKS); do \
		case $$task in mayo|lesions) more="$(LEAVE_OUT)";; stool) more="--leave-out ENDOANGEL";; *) more=;; esac; \
		starter=$$(echo analyzers/*/starter/$$task); \
		$(BIN)/endonode train $$task build/manifests/$$task.csv --out $$starter \
			--card scripts/starter_cards.toml --cache build/features $$more || exit; \
		rm -rf build/validation-$$task; mv $$starter/validation build/validation-$$task; \
	done

pins: $(READY)
	$(BIN)/python scripts/pin_requirements.py

tables: $(READY)
	$(BIN)/python scripts/update_tables.py
