PYTHON ?= python3
# The environment of `make test`. tests/environments.py lists them, with what runs in each.
ON ?= newest
ARGS ?=

# An environment with other versions has a virtual environment of its own.
PACKAGES = .[test,lint] pyspark[connect] mlflow-skinny skops
PACKAGES-oldest = .[test] pyspark==3.5.0 numpy==1.26.4 pandas==1.5.3 pyarrow==14.0.1 pyyaml==6.0.1 \
	tensorboardX==2.6.2.2 xxhash==3.4.1 onnx==1.16.0 onnxruntime==1.20.1
PACKAGES-4.0 = .[test] pyspark[connect]==4.0.1 numpy==2.1.3 pandas==2.2.3 pyarrow==19.0.1
PACKAGES-bench = .[test,bench] mlflow-skinny
BENCH_VENV = $(if $(PACKAGES-$(ON)),$(VENV),.venv-bench)
VENV = .venv$(if $(PACKAGES-$(ON)),-$(ON))

.PHONY: demo test lint docs bench jar zip java
.PRECIOUS: %/bin/pip

demo: java .venv/ready
	.venv/bin/sparkops demo

test: java $(VENV)/ready-for-development $(if $(shell command -v npm),examples/node/node_modules)
	$(VENV)/bin/pytest -n 2 --dist worksteal --on $(ON) $(ARGS)

lint: $(VENV)/ready-for-development .venv-oldest/ready-for-development
	$(VENV)/bin/ruff check .
	$(VENV)/bin/ruff format --check .
	$(VENV)/bin/mypy
	.venv-oldest/bin/python java/build.py --check

docs: $(VENV)/ready-for-development
	$(VENV)/bin/pip install --quiet --editable ".[docs]"
	$(VENV)/bin/mkdocs build --strict

bench: java $(BENCH_VENV)/ready-for-development
	$(BENCH_VENV)/bin/python -m benchmarks $(ARGS)

# The JAR is compiled against the oldest Spark.
jar: .venv-oldest/ready-for-development
	.venv-oldest/bin/python java/build.py

# For `spark-submit --py-files`, where the driver has no sparkops installed.
zip:
	mkdir -p dist
	$(PYTHON) -m zipfile -c dist/sparkops.zip sparkops

java:
	@"$${JAVA_HOME:+$$JAVA_HOME/bin/}java" -version >/dev/null 2>&1 || \
		{ echo "Spark needs Java 17 or later, and none was found. Install it, or correct JAVA_HOME." >&2; exit 1; }

# The package holds its binaries for the CPU. Its script would download those for a GPU.
examples/node/node_modules: examples/node/package.json
	cd examples/node && npm install --ignore-scripts --no-package-lock --no-audit --no-fund
	touch $@

%/bin/pip:
	$(PYTHON) -m venv $*

.venv/ready: pyproject.toml | .venv/bin/pip
	.venv/bin/pip install --quiet --editable .
	touch $@

%/ready-for-development: pyproject.toml Makefile | %/bin/pip
	$*/bin/pip install --quiet --no-compile --editable $(foreach package,$(PACKAGES$(*:.venv%=%)),"$(package)")
	touch $@ $*/ready
