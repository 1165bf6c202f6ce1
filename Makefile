PYTHON ?= python3
VENV ?= .venv
# What the environment gets besides sparkops. `make test-oldest` pins the declared lower bounds instead.
PACKAGES ?= pyspark[connect] mlflow-skinny skops
OLDEST = pyspark==3.5.0 numpy==1.26.4 pandas==1.5.3 pyarrow==14.0.1 pyyaml==6.0.1 tensorboardX==2.6.2.2 xxhash==3.4.1
ARGS ?=

.PHONY: demo test test-contract test-examples test-without-jar test-job test-process test-hive test-connect test-oldest lint docs bench jar zip java

demo: java $(VENV)/ready
	$(VENV)/bin/sparkops demo

test: java $(VENV)/ready-for-development
	$(VENV)/bin/pytest -n 2 --dist loadfile -m "not process" --ignore-glob "tests/test_job_*" \
		--ignore tests/test_contract.py --ignore tests/test_expression.py --ignore tests/test_drift.py \
		--ignore tests/test_examples.py $(ARGS)

test-contract: java $(VENV)/ready-for-development
	$(VENV)/bin/pytest -n 2 tests/test_contract.py tests/test_expression.py $(ARGS)

test-examples: java $(VENV)/ready-for-development
	$(VENV)/bin/pytest -n 2 tests/test_examples.py $(ARGS)

test-without-jar: java $(VENV)/ready-for-development
	SPARKOPS_JVM=0 $(VENV)/bin/pytest -n 2 tests/test_contract.py tests/test_pipelines.py tests/test_stages.py \
		-k "auto or alone or worded or saves or not (contract or native or arrow or pandas or cross_validator)" $(ARGS)

test-job: java $(VENV)/ready-for-development
	$(VENV)/bin/pytest -n 2 tests/test_job_*.py tests/test_drift.py $(ARGS)

test-process: java $(VENV)/ready-for-development
	$(VENV)/bin/pytest -n 2 -m process $(ARGS)

test-hive: java $(VENV)/ready-for-development
	$(VENV)/bin/pytest -n 2 --hive tests/test_job_tables.py tests/test_job_recovery.py -k table $(ARGS)

test-connect: java $(VENV)/ready-for-development
	$(VENV)/bin/pytest -n 2 --dist loadfile --connect -m "not slow" $(ARGS)

test-oldest:
	$(MAKE) test test-contract test-examples test-job test-process VENV=.venv-oldest PACKAGES="$(OLDEST)"

lint: $(VENV)/ready-for-development .venv-oldest/ready
	$(VENV)/bin/ruff check .
	$(VENV)/bin/ruff format --check .
	$(VENV)/bin/mypy
	.venv-oldest/bin/python java/build.py --check

docs: $(VENV)/ready-for-development
	$(VENV)/bin/pip install --quiet --editable ".[docs]"
	$(VENV)/bin/mkdocs build --strict

bench: java $(VENV)/ready-for-development
	$(VENV)/bin/python -m benchmarks $(ARGS)

# The JAR is compiled against the oldest Spark.
jar: .venv-oldest/ready
	.venv-oldest/bin/python java/build.py

ifneq ($(VENV),.venv-oldest)
.venv-oldest/ready:
	$(MAKE) .venv-oldest/ready-for-development VENV=.venv-oldest PACKAGES="$(OLDEST)"
endif

# For `spark-submit --py-files`, where the driver has no sparkops installed.
zip:
	mkdir -p dist
	$(PYTHON) -m zipfile -c dist/sparkops.zip sparkops

java:
	@"$${JAVA_HOME:+$$JAVA_HOME/bin/}java" -version >/dev/null 2>&1 || \
		{ echo "Spark needs Java 17 or later, and none was found. Install it, or correct JAVA_HOME." >&2; exit 1; }

$(VENV)/bin/pip:
	$(PYTHON) -m venv $(VENV)

$(VENV)/ready: pyproject.toml | $(VENV)/bin/pip
	$(VENV)/bin/pip install --quiet --editable .
	touch $@

$(VENV)/ready-for-development: pyproject.toml Makefile | $(VENV)/bin/pip
	$(VENV)/bin/pip install --quiet --editable ".[test,lint]" $(foreach package,$(PACKAGES),"$(package)")
	touch $@ $(VENV)/ready
