"""Getting sparkops to executors that lack it, once a session.

Classic Spark broadcasts the code. Connect takes it as an artifact, but some servers accept one and never show it to a
UDF, so a one-row job checks. Where neither can be relied on, the code travels inside each pickle.
"""

from __future__ import annotations

import functools
import importlib.util
import io
import pickle
import tempfile
import weakref
import zipfile
from collections.abc import Callable, Iterator
from importlib import resources
from importlib.resources.abc import Traversable
from pathlib import Path
from typing import Any

from pyspark.sql import SparkSession
from pyspark.sql import functions as F

import sparkops
from sparkops.engine.workarounds import is_connect

_sent: weakref.WeakKeyDictionary[Any, Any] = weakref.WeakKeyDictionary()


def _files(folder: Traversable, path: str, left_out: tuple[str, ...]) -> Iterator[tuple[str, bytes]]:
    for entry in sorted(folder.iterdir(), key=lambda each: each.name):
        if not entry.is_dir():
            yield f"{path}/{entry.name}", entry.read_bytes()
        elif entry.name not in (*left_out, "__pycache__"):
            yield from _files(entry, f"{path}/{entry.name}", left_out)


@functools.cache
def _archive(left_out: tuple[str, ...] = ("job", "ml", "sql", "jvm")) -> bytes:
    """By default, without the folders that only a driver needs."""
    with zipfile.ZipFile(data := io.BytesIO(), "w") as archive:
        for name, content in _files(resources.files("sparkops"), "sparkops", left_out):
            archive.writestr(zipfile.ZipInfo(name), content, zipfile.ZIP_DEFLATED)
    return data.getvalue()


def _added_as_artifact(spark: SparkSession) -> bool:
    with tempfile.TemporaryDirectory() as folder:
        file = Path(folder, f"sparkops-{sparkops.__version__}.zip")
        file.write_bytes(_archive(()))  # All of it, since it hides an installed one.
        spark.addArtifacts(str(file), pyfile=True)
    is_found = F.udf(lambda: importlib.util.find_spec("sparkops") is not None, "boolean")
    return bool(spark.range(0, 1, 1, 1).select(is_found()).collect()[0][0])


def _code_for(spark: SparkSession | None) -> Any:
    """The archive, a broadcast of it, or None if the executors have it. Without `spark`, for any session."""
    session = spark or SparkSession.getActiveSession()
    if session is None or (is_connect(session) and spark is None):
        return _archive()
    try:
        owner: Any = session if is_connect(session) else session.sparkContext
        if owner not in _sent:
            _sent[owner] = _archive()  # So that a refusal is not asked for again.
            if not is_connect(session):
                _sent[owner] = owner.broadcast(_archive())
            elif _added_as_artifact(session):
                _sent[owner] = None
        return _sent[owner]
    except Exception:  # Each platform refuses in its own way.
        return _archive()


def _unpacker() -> Callable[[Any, str, bytes], Any]:
    # Nested, so that cloudpickle sends its code rather than its name. It may use nothing from this module.
    def unpack(code: Any, version: str, payload: bytes) -> Any:
        import importlib.util
        import io
        import pickle
        import sys
        import zipfile

        if "sparkops" not in sys.modules and importlib.util.find_spec("sparkops") is None:
            with zipfile.ZipFile(io.BytesIO(getattr(code, "value", code))) as archive:
                files = {name: archive.read(name) for name in archive.namelist()}

            class FromDriver:
                def find_spec(self, name: str, path: Any = None, target: Any = None) -> Any:
                    for ending in ("/__init__.py", ".py"):
                        if (file := name.replace(".", "/") + ending) in files:
                            return importlib.util.spec_from_loader(name, self, origin=file, is_package=ending != ".py")  # type: ignore[arg-type]
                    return None

                def create_module(self, spec: Any) -> None:
                    return None

                def exec_module(self, module: Any) -> None:
                    exec(compile(files[module.__spec__.origin], f"<{module.__name__}>", "exec"), vars(module))

            sys.meta_path.append(FromDriver())

        found = importlib.import_module("sparkops").__version__
        if found != version:
            raise RuntimeError(
                f"sparkops is {version} on the driver but {found} on an executor. "
                "Install the same version there, or none: the driver sends its own."
            )
        return pickle.loads(payload)

    return unpack


class Shipped:
    """Unpickles as `value`, with or without sparkops installed."""

    def __init__(self, value: Any, spark: SparkSession | None = None) -> None:
        self._value, self._code = value, _code_for(spark)

    def __reduce__(self) -> tuple[Any, ...]:
        return _unpacker(), (self._code, sparkops.__version__, pickle.dumps(self._value))
