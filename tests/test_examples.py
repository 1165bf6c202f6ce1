"""Every example runs: the docs', the docstrings', and those under jobs/."""

import doctest
import importlib
import re
import runpy

import pytest

import sparkops
from sparkops.job.cli import main
from tests.helpers import ROOT, scalars

PAGES = [
    page for page in (ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))) if "```py" in page.read_text("utf-8")
]
MODULES = [
    "functions",
    "ml.core",
    "ml.groups",
    "ml.numeric",
    "ml.categorical",
    "ml.pipeline",
    "ml.expression",
    "ml.encoding",
    "ml.labels",
]


PAGES.remove(ROOT / "docs/development.md")  # test_structure.py runs its example.


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", page.read_text("utf-8"), re.MULTILINE | re.DOTALL)


@pytest.mark.parametrize("module", MODULES)
def test_docstrings(spark, module):
    failed, attempted = doctest.testmod(importlib.import_module(f"sparkops.{module}"), extraglobs={"spark": spark})
    assert attempted and not failed


@pytest.mark.classic
@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_docs(spark, page, tmp_path, monkeypatch):
    """A page's examples are one doctest. Its `out/` is a scratch folder, since the JVM does not follow a chdir."""
    monkeypatch.setenv("MLFLOW_ALLOW_FILE_STORE", "true")
    assert not blocks(page, "python"), "Write examples as pycon, so that they are checked."
    source = "\n".join(blocks(page, "pycon")).replace('"out/', f'"{tmp_path}/')
    example = doctest.DocTestParser().get_doctest(source, {"spark": spark}, page.name, str(page), 0)
    failed, attempted = doctest.DocTestRunner(optionflags=doctest.NORMALIZE_WHITESPACE | doctest.ELLIPSIS).run(example)
    assert attempted and not failed


def test_the_config_in_the_docs(spark, tmp_path):
    (tmp_path / "people.csv").write_text("age,city\n17,Oslo\n40,Rome\n")
    (config,) = blocks(ROOT / "docs/job.md", "yaml")
    (tmp_path / "job.yaml").write_text(
        config.replace("people.csv", f"{tmp_path}/people.csv").replace("out/", f"{tmp_path}/")
    )
    assert main(["run", str(tmp_path / "job.yaml")]) == 0
    assert [row.age_bucket for row in spark.read.parquet(str(tmp_path / "features")).collect()] == [0, 2]


@pytest.mark.classic
def test_the_training_loop(spark, tmp_path):
    runpy.run_path(str(ROOT / "jobs/train_with_logging.py"))["main"](spark, str(tmp_path), epochs=4)
    curves = {tag: [value for _, value in points] for tag, points in scalars(tmp_path).items()}
    layers = {f"{aggregate}_{kind}_dense" for aggregate in ("mean", "sd") for kind in ("weight", "dweight")}
    assert set(curves) == {"training_loss", "validation_accuracy", *layers}
    assert curves["training_loss"][0] == pytest.approx(0.693147) and curves["training_loss"][3] < 0.6
    assert curves["validation_accuracy"][3] > 0.7


@pytest.mark.classic
@pytest.mark.filterwarnings("ignore:Discretize")
def test_the_adult_model(spark, tmp_path):
    line = "{}, ?, 1, HS-grad, 9, Divorced, Sales, Unmarried, White, Male, 0, 0, 40, Peru, {}\n".replace("?", "Private")
    (tmp_path / "adult.data").write_text("".join(line.format(*((60, ">50K"), (20, "<=50K"))[n % 2]) for n in range(40)))
    assert runpy.run_path(str(ROOT / "jobs/adult_model.py"))["main"](spark, str(tmp_path / "adult.data")) == 1


def test_the_adult_tree(spark, tmp_path):
    line = "30, {}, 1, HS-grad, 9, Divorced, Sales, Unmarried, White, Male, 0, 0, 40, Peru, {}\n"
    (tmp_path / "adult.data").write_text("".join(line.format(n % 4, (">50K", "<=50K")[n % 2]) for n in range(40)))
    main = runpy.run_path(str(ROOT / "jobs/adult_tree.py"))["main"]
    rows = main(spark, str(tmp_path / "adult.data"), str(tmp_path / "model")).collect()
    assert [row.predicted_income for row in rows] == [">50K", "<=50K"] * 20
    plan = sparkops.load(tmp_path / "model")
    served = plan.transform_row({name: rows[1][name] for name in plan.inputs})
    assert served["features"]["values"] == rows[1].features.tolist()


def test_the_notebook(spark, tmp_path, monkeypatch):
    monkeypatch.setenv("SPARKOPS_FOLDER", str(tmp_path))
    shown = []
    names = runpy.run_path(str(ROOT / "jobs/databricks_notebook.py"), {"spark": spark, "display": shown.append})
    assert "<td>city_id</td>" in shown[0]._repr_html_()
    assert names["served"]["age_bucket"] == 3 and names["totals"]["mean_output_correct"] > 0.9
    assert scalars(tmp_path / "runs")["nulls_output_age"] == [(0, 100)]
