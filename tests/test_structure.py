"""The rules that keep the inside easy to change."""

import ast
import collections
import graphlib
import re
import shutil
import subprocess
import sys

import pytest

from sparkops import ml, ops
from sparkops.ml.stage import Stage
from tests.environments import ENVIRONMENTS
from tests.helpers import ROOT

LAYERS = [
    "ops",
    "plan",
    "stats",
    "drift",
    "serving",
    "engine",
    "functions",
    "ml",
    "testing",
    "tensorboard",
    "job",
    "__main__",
]
BACKENDS = ["sparkops.engine.jvm", "sparkops.engine.sql", "sparkops.engine.python"]

TREES = {
    ".".join(file.relative_to(ROOT).with_suffix("").parts).removesuffix(".__init__"): ast.parse(file.read_text("utf-8"))
    for file in (ROOT / "sparkops").rglob("*.py")
}


def names_imported_by(module):
    """Dotted names, from inside functions too."""
    for node in ast.walk(TREES[module]):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            assert not node.level, f"{module} has a relative import"
            yield from (f"{node.module}.{alias.name}" for alias in node.names)


IMPORTS = {
    module: {name if name in TREES else name.rpartition(".")[0] or name for name in names_imported_by(module)}
    for module in TREES
}


def within(module, *packages):
    return any(f"{module}.".startswith(f"{package}.") for package in packages)


def test_imports_point_one_way():
    for module in TREES.keys() - {"sparkops"}:
        layer = LAYERS.index(module.split(".")[1])
        for imported in IMPORTS[module]:
            assert not within(imported, "pyspark") or layer > LAYERS.index("serving"), (module, imported)
            assert not imported.startswith("sparkops.") or LAYERS.index(imported.split(".")[1]) <= layer, module


def test_there_is_no_import_circle():
    assert len(list(graphlib.TopologicalSorter(IMPORTS).static_order())) > len(TREES)  # It raises for one.


def test_backends_know_neither_each_other_nor_the_planner():
    for backend in BACKENDS:
        forbidden = {*BACKENDS, "sparkops.engine.planner", "sparkops.engine.dataframe"} - {backend}
        imported = {name for module in TREES if within(module, backend) for name in IMPORTS[module]}
        assert imported and not [name for name in imported if within(name, *forbidden)]


def test_the_planner_knows_no_op_backend_or_version():
    ours = {name for name in IMPORTS["sparkops.engine.planner"] if within(name, "sparkops", "pyspark")}
    assert ours == {"sparkops.engine.backend", "sparkops.plan.binding", "sparkops.plan.steps"}


def test_generic_code_names_no_op():
    """Reading a column as training did is a Cast, and the job adds one before a stage that needs numbers.

    Drift finds its bins with ops.
    """
    particular = {kind.__name__ for kind in ops.Op.by_name.values()}
    naming = {
        module
        for module, tree in TREES.items()
        for node in ast.walk(tree)
        if particular & {getattr(node, "id", None), getattr(node, "attr", None)}
        and not within(module, "sparkops.ops", "sparkops.engine.sql", "sparkops.engine.jvm.forms", "sparkops.functions")
        and not within(module, "sparkops.serving.onnx.forms")
    }
    casting = {"sparkops.plan.conversions", "sparkops.serving.conform", "sparkops.serving.mlflow_predictor"}
    casting |= {"sparkops.ml.configured", "sparkops.job.numbers"}
    assert {module for module in naming if not within(module, "sparkops.ml.stages", "sparkops.ml.stock")} == casting | {
        "sparkops.stats.bins"
    }


def test_a_class_name_has_one_meaning():
    """Except that a stage has the name of its op."""
    names = collections.Counter(
        node.name
        for module, tree in TREES.items()
        for node in ast.walk(tree)
        if isinstance(node, ast.ClassDef) and not (node.name in ml.__all__ and within(module, "sparkops.ops"))
    )
    assert [name for name, count in names.items() if count > 1] == []


def test_the_job_calls_no_private_method_of_another_package():
    nodes = [node for module in TREES if within(module, "sparkops.job") for node in ast.walk(TREES[module])]
    attributes = [node for node in nodes if isinstance(node, ast.Attribute) and re.match("_[a-z]", node.attr)]
    own = {node.name for node in nodes if isinstance(node, ast.FunctionDef)}
    own |= {node.attr for node in attributes if getattr(node.value, "id", "") == "self"}
    assert {node.attr for node in attributes} - own - {"_replace"} == set()


def test_only_a_few_files_reach_past_dataframes():
    def using(*attributes):
        return {
            module.rpartition(".")[2]
            for module, tree in TREES.items()
            for node in ast.walk(tree)
            if getattr(node, "attr", None) in attributes and getattr(node.value, "id", "") != "functools"
        }

    assert using("_jvm", "_jdf", "_jc", "_jsc", "_jsparkSession", "rdd", "cache", "persist", "toPandas") == {
        "workarounds"
    }
    assert using("sparkContext", "conf") == {
        "logger",
        "watches",
        "shipping",
        "progress",
        "loading",
        "workarounds",
        "session",
    }


def test_each_environment_names_tests_that_exist():
    for start in (each for environment in ENVIRONMENTS.values() for each in environment.only + environment.skips):
        path, _, name = start.partition("[")[0].partition("::")
        assert (ROOT / "tests" / path).exists(), start
        assert not name or f"def {name}" in (ROOT / "tests" / path).read_text("utf-8"), start


def test_type_checkers_see_each_keyword_and_accessor(tmp_path):
    lines = ["from sparkops import ml"]
    for kind in map(vars(ml).get, ml.__all__):
        for param in kind().params if isinstance(kind, type) and issubclass(kind, Stage) else ():
            name = param.name[0].upper() + param.name[1:]
            lines.append(f"ml.{kind.__name__}({param.name}=ml.{kind.__name__}().set{name}(None).get{name}())")
    mistakes = [
        "ml.Bucketize().getBoundary()",
        "ml.Bucketize(boundary=[1.0])",
        "ml.Bucketize(boundaries='1')",
        "ml.Bucketize().setBoundaries([1]).setHandleNull(1)",
        "ml.Bucketize().getHandleNull() + 1",
    ]
    (tmp_path / "use.py").write_text("\n".join([*lines, *mistakes]))
    command = [sys.executable, "-m", "mypy", "--follow-imports=silent", tmp_path / "use.py"]
    printed = subprocess.run(command, cwd=ROOT, capture_output=True, text=True, check=False).stdout
    refused = {int(number) for number in re.findall(r"use.py:(\d+): error", printed)}
    assert refused == set(range(len(lines) + 1, len(lines) + len(mistakes) + 1)), printed


@pytest.mark.process
def test_the_op_and_the_statistic_that_the_docs_add_keep_their_contracts(tmp_path):
    for name in ("sparkops", "tests"):
        shutil.copytree(ROOT / name, tmp_path / name, ignore=shutil.ignore_patterns("__pycache__"))
    shutil.copy(ROOT / "pyproject.toml", tmp_path)
    page = (ROOT / "docs/development.md").read_text("utf-8")
    for path, code in re.findall(r"^```python\n# (\S+)\n(.*?)^```", page, re.MULTILINE | re.DOTALL):
        file = tmp_path / path
        before = file.read_text("utf-8") if file.exists() else ""
        head, guard, rest = before.partition("if not typing.TYPE_CHECKING")  # An index's imports come before it.
        file.write_text(head + code + guard + rest, "utf-8")
    command = [sys.executable, "-m", "pytest", "-q", "tests/contract/test_contract.py", "tests/stats"]
    command += ["-k", "cap or every_ or largest"]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, check=False)
    assert re.search(r"\b1[2-6] passed", done.stdout) and not done.returncode, done.stdout[-3000:]
