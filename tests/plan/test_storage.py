"""Where a model or a log goes, for paths that are not plainly local."""

import os
from pathlib import Path

import pyarrow.fs as pafs
import pytest

import sparkops
from sparkops import ml
from sparkops.drift import report
from sparkops.plan import storage
from sparkops.tensorboard import ScalarLogger
from tests.helpers import scalars
from tests.s3 import SECRET, USER
from tests.serving.test_serving import ADDED, ROW, SCHEMA, model


@pytest.fixture(autouse=True)
def mounts(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(storage, "DBFS_MOUNT", str(tmp_path / "dbfs"))
    monkeypatch.setattr(storage, "VOLUMES_MOUNT", str(tmp_path / "Volumes"))


@pytest.mark.parametrize(
    ("path", "local"),
    [("dbfs:/x", "dbfs/x"), ("DBFS:///x/", "dbfs/x"), ("dbfs:/../x", "dbfs/x"), ("dbfs:/Volumes/c/s", "Volumes/c/s")],
)
def test_dbfs_is_reached_through_its_mount(path, local):
    os.mkdir(Path(local).parts[0])
    ml.export(model(), f"{path}/model", schema=SCHEMA)
    with ScalarLogger(f"{path}/run") as log:
        log.scalar("loss", 1, 0)
    assert sparkops.load(f"{local}/model").transform_row(ROW) == sparkops.load(f"{path}/model").transform_row(ROW)
    assert scalars(f"{local}/run") == {"loss": [(0, 1)]}
    assert os.listdir() == [Path(local).parts[0]]


@pytest.mark.parametrize("path", ["dbfs:/x", "dbfs:x", "dbfs:/Volumes/c/s", "nosuch://b/x", Path("nosuch://b/x")])
def test_a_scheme_is_never_a_folder_name(path):
    for use, error in (
        (lambda: ml.export(model(), path, schema=SCHEMA), ValueError),
        (lambda: ScalarLogger(path), OSError),
        (lambda: sparkops.load(path), ValueError),
    ):
        with pytest.raises(error, match="is not mounted here|is not a URI that PyArrow can open"):
            use()
    assert os.listdir() == []


def test_a_folder_that_looks_like_a_scheme_can_still_be_opened():
    ml.export(model(), "./dbfs:/x", schema=SCHEMA)
    with pytest.raises(ValueError, match='write "./dbfs:/x"'):
        sparkops.load("dbfs:/x")
    assert sparkops.load("./dbfs:/x").transform_row(ROW) == ROW | ADDED


class FlatNamespace(pafs.LocalFileSystem):
    """Like Azure's blob storage."""

    def move(self, source, target):
        raise NotImplementedError("Move is not implemented without a hierarchical namespace")


def test_a_store_that_cannot_move(monkeypatch, tmp_path):
    monkeypatch.setattr(storage.Folder, "at", lambda _: storage.Folder(FlatNamespace(), str(tmp_path / "blobs")))
    for labels in (["Oslo"], ["Rome", "Oslo"]):
        ml.export(model(labels), "abfs://container/model", schema=SCHEMA, overwrite=True)
    assert sparkops.load("abfs://container/model").transform_row(ROW)["city_id"] == 3
    assert len(os.listdir("blobs")) == 2


@pytest.mark.parametrize(
    ("scheme", "written", "key"),
    [("s3a", "a b", "a b"), ("s3", "é [1]#+&=:@ 5%", "é [1]#+&=:@ 5%"), ("S3N", "a%20b", "a b")],
)
def test_models_logs_and_reports_on_s3(s3, scheme, written, key):
    def uri(name):
        return scheme + s3(f"{written}/{name}").removeprefix("s3")

    ml.export(model(), uri("model"), schema=SCHEMA)
    with ScalarLogger(uri("run")) as log:
        log.scalar("loss", 1, 0)
    report.save("<p>", uri("drift.html"))
    assert sparkops.load(uri("model")).transform_row(ROW) == ROW | ADDED
    assert storage.Folder.at(s3("")).names() == [key]
    assert storage.Folder.at(uri("")).names() == ["drift.html", "model", "run"]


@pytest.mark.parametrize(
    ("given", "opened"),
    [
        ("wasbs://box@acme.blob.core.windows.net/a b", "abfss://box@acme.dfs.core.windows.net/a%20b"),
        ("hdfs://node:8020/a@b c", "hdfs://node:8020/a%40b%20c"),
        ("s3a://key:12/3+@bucket/a?region=x", "s3://key:12%2F3%2B@bucket/a?region=x"),
        ("file:/a b", "file:/a%20b"),
        ("file:///C:/a b", "file:///C:/a%20b"),
    ],
)
def test_hadoops_spellings(given, opened):
    assert storage.arrow_uri(given) == opened


def test_no_message_shows_credentials(s3):
    def uri(key):
        return s3(key).replace("://", f"://{USER}:{SECRET}@")

    ml.export(model(), uri("model"), schema=SCHEMA)
    for use, message in (
        (lambda: ml.export(model(), uri("model"), schema=SCHEMA), '/model" already holds a model'),
        (lambda: sparkops.load(uri("none")), '/none" holds no model.json'),
        (lambda: report.save("<p>", uri("model")), '/model" is a folder'),
        (lambda: ScalarLogger(f"nosuch://{USER}:{SECRET}@b/x?sig={SECRET}"), '"nosuch://b/x" cannot be written to'),
        (lambda: sparkops.load(f"nosuch://{USER}:{SECRET}@b c/x"), '"nosuch://b c/x" is not a URI'),
    ):
        with pytest.raises((OSError, ValueError), match=message) as raised:
            use()
        assert "secret" not in str(raised.value)
