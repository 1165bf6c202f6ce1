"""What a path means to Spark, and what the job can do there."""

import contextlib
import functools
import os
import posixpath
import re
import shutil
import tempfile
import uuid
from abc import ABC, abstractmethod
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Self
from urllib.parse import unquote

from pyspark.errors import AnalysisException, PySparkException
from pyspark.sql import SparkSession

from sparkops.engine.workarounds import JVM_ERRORS, Hadoop, is_connect
from sparkops.plan.storage import Folder, scheme_of

# Hadoop's paths only look like URIs: "#", "?" and "%" are ordinary characters in them.
_PARTS = re.compile(r"(?:([A-Za-z][A-Za-z0-9+.-]*):(?=/)(?://([^/]*))?)?(.*)", re.DOTALL)
_SAME_STORE = {"s3a": "s3", "s3n": "s3", "abfss": "abfs", "wasbs": "wasb", "webhdfs": "hdfs", "swebhdfs": "hdfs"}
_OBJECT_STORES = {"s3", "gs", "wasb", "oss", "cos", "cosn", "obs", "swift", "dbfs"}


def literally(path: str) -> str:
    """The pattern that matches this path alone. Spark's readers take every path for a pattern."""
    return re.sub(r"[][{}*?\\]", r"\\\g<0>", path)


def is_hidden(name: str) -> bool:
    """Whether Spark's readers pass over a file or folder of this name."""
    return name.startswith(".") or (name.startswith("_") and "=" not in name)


def spark_finds(spark: SparkSession, pattern: str, options: dict[str, str]) -> bool:
    try:
        return spark.read.options(**options).format("binaryFile").load(pattern).schema is not None
    except AnalysisException as error:
        if "PATH_NOT_FOUND" in str(error):
            return False
        raise


@dataclass(frozen=True)
class Location:
    """A full path. Unless it is `Reachable`, only Spark can open it, as behind a Spark Connect server."""

    scheme: str
    authority: str
    path: str

    @staticmethod
    def parse(text: str) -> "Location":
        scheme, authority, path = _PARTS.findall(text)[0]
        return Location(scheme, authority, posixpath.normpath(re.sub("^/+", "/", path) or "/"))

    @staticmethod
    def of_uri(uri: str) -> "Location":
        """For the percent-encoded names in Spark's lists of files."""
        return Location.parse(unquote(uri))

    def __str__(self) -> str:
        """As Spark takes it."""
        return f"{self.scheme and self.scheme + ':'}{self.authority and '//' + self.authority}{self.path}"

    @property
    def shown(self) -> str:
        return str(self).removeprefix("file:")

    @property
    def name(self) -> str:
        return posixpath.basename(self.path)

    @property
    def parent(self) -> Self:
        return replace(self, path=posixpath.dirname(self.path))

    def child(self, name: str) -> Self:
        return replace(self, path=posixpath.join(self.path, name))

    @property
    def _store(self) -> tuple[str, str]:
        """Without the port, which may be left out."""
        scheme = self.scheme.lower()
        return _SAME_STORE.get(scheme, scheme), re.sub(r":\d+$", "", self.authority.lower())

    @property
    def is_in_object_store(self) -> bool:
        """There a rename copies every file."""
        return self._store[0] in _OBJECT_STORES

    def contains(self, other: "Location") -> bool:
        """Whether `other` is this location or lies inside it."""
        return f"{other.path}/".startswith(self.path.rstrip("/") + "/") and self._store == other._store


class Reachable(Location, ABC):
    """A location that the job can list and change."""

    @abstractmethod
    def exists(self) -> bool: ...

    @abstractmethod
    def is_folder(self) -> bool: ...

    @abstractmethod
    def names(self, start: str = "") -> list[str]:
        """What is in this folder, if it is one, with a name that starts so."""

    @abstractmethod
    def modified(self) -> float: ...

    @abstractmethod
    def make_folder(self) -> None: ...

    @abstractmethod
    def read(self) -> str: ...

    @abstractmethod
    def write(self, text: str) -> None: ...

    @abstractmethod
    def rename(self, destination: Self) -> None:
        """The destination must not exist, and its parent must."""

    @abstractmethod
    def delete(self) -> None:
        """With all that is in it."""

    @abstractmethod
    def delete_if_empty(self) -> None: ...

    def is_root(self) -> bool:
        """The top of a file system cannot be renamed."""
        return self.path == "/"


class _Local(Reachable):
    """Hadoop's local file system hides checksum files, and silently copies where it cannot rename."""

    def exists(self) -> bool:
        return os.path.lexists(self.path)

    def is_folder(self) -> bool:
        return os.path.isdir(self.path)

    def names(self, start: str = "") -> list[str]:
        try:
            return sorted(name for name in os.listdir(self.path) if name.startswith(start))
        except (FileNotFoundError, NotADirectoryError):
            return []

    def modified(self) -> float:
        return os.path.getmtime(self.path)

    def make_folder(self) -> None:
        os.makedirs(self.path, exist_ok=True)

    def read(self) -> str:
        return Path(self.path).read_text("utf-8")

    def write(self, text: str) -> None:
        Path(self.path).write_text(text, "utf-8")

    def rename(self, destination: Self) -> None:
        os.rename(self.path, destination.path)

    def delete(self) -> None:
        if self.is_folder() and not os.path.islink(self.path):
            shutil.rmtree(self.path)
        elif self.exists():
            os.remove(self.path)

    def delete_if_empty(self) -> None:
        with contextlib.suppress(OSError):
            os.rmdir(self.path)

    def is_root(self) -> bool:
        return os.path.ismount(self.path)


@dataclass(frozen=True)
class _OnHadoop(Reachable):
    hadoop: Hadoop = field(compare=False)

    def exists(self) -> bool:
        return self.hadoop.call("exists", str(self))

    def is_folder(self) -> bool:
        return self.hadoop.call("isDirectory", str(self))

    def names(self, start: str = "") -> list[str]:
        wanted = self.hadoop.name_filter(f"{literally(start)}*")
        entries = self.hadoop.call("listStatus", str(self), wanted) if self.is_folder() else []
        return sorted(entry.getPath().getName() for entry in entries)

    def modified(self) -> float:
        return self.hadoop.call("getFileStatus", str(self)).getModificationTime() / 1000

    def make_folder(self) -> None:
        self._require(self.hadoop.call("mkdirs", str(self)), "created")

    def read(self) -> str:
        with contextlib.closing(self.hadoop.call("open", str(self))) as stream:
            return bytes(stream.readAllBytes()).decode()

    def write(self, text: str) -> None:
        with contextlib.closing(self.hadoop.call("create", str(self))) as stream:
            stream.write(text.encode())

    def rename(self, destination: Self) -> None:
        done = self.hadoop.call("rename", str(self), self.hadoop.path(str(destination)))
        self._require(done, f'renamed to "{destination}"')

    def delete(self) -> None:
        self._require(self.hadoop.call("delete", str(self), True) or not self.exists(), "deleted")

    def delete_if_empty(self) -> None:
        if self.is_folder():
            with contextlib.suppress(*JVM_ERRORS):
                self.hadoop.call("delete", str(self), False)

    def _require(self, done: bool, change: str) -> None:
        """Hadoop reports most failures by returning false."""
        if not done:
            raise OSError(f'"{self}" could not be {change}.')


class Resolver:
    """Turns paths into locations, for a reader or writer with these options."""

    def __init__(self, spark: SparkSession, options: dict[str, str]) -> None:
        self.spark, self.options = spark, options
        self._hadoop = None if is_connect(spark) else Hadoop(spark, options)

    def qualify(self, text: str) -> Location:
        """The path on Spark's default file system and in its working folder, unless it names others."""
        given = Location.parse(text)
        if given.authority:
            return given
        # A colon before the first slash would be taken for the end of a scheme.
        text = str(given) if given.scheme or given.path.startswith("/") else f"./{given.path}"
        if self._hadoop:
            return Location.parse(self._hadoop.call("makeQualified", text).toString())
        # Connect tells a full path only in the error for one that does not exist.
        folder, name = posixpath.split(text)
        absent = uuid.uuid4().hex
        try:
            _ = self.spark.read.format("binaryFile").load(posixpath.join(folder, absent)).schema
        except PySparkException as error:
            if found := re.search(rf"Path does not exist: (.*/){absent}", str(error)):
                return Location.parse(found[1] + name)
        return given

    def follow(self, text: str) -> Location:
        """Qualified, with links and mounts followed."""
        return self._follow(self.qualify(text))

    def resolve(self, text: str) -> Location:
        """The same, and `Reachable` if the job can open it."""
        location = self.follow(text)
        if self._hadoop and not isinstance(location, Reachable):
            reachable = _OnHadoop(location.scheme, location.authority, location.path, self._hadoop)
            # A catalog may lend its credentials to Spark's readers and writers alone.
            with contextlib.suppress(*JVM_ERRORS):
                reachable.exists()
                return reachable
        return location

    def exists(self, location: Location) -> bool:
        if isinstance(location, Reachable):
            return location.exists()
        return spark_finds(self.spark, literally(str(location)), self.options)

    def first_file(self, folder: Location) -> Location | None:
        """One of the data files in a folder or below it."""
        if not self.exists(folder):
            return None
        if not isinstance(folder, Reachable):
            reader = self.spark.read.options(**self.options, recursiveFileLookup=True).format("binaryFile")
            return min(map(Location.of_uri, reader.load(literally(str(folder))).inputFiles()), key=str, default=None)
        entries = (folder.child(name) for name in folder.names() if not is_hidden(name))
        return next(filter(None, (self.first_file(each) if each.is_folder() else each for each in entries)), None)

    def resolve_files(self, files: Iterable[Location]) -> list[Location]:
        """For comparing many full paths. It asks a remote file system at most once for each folder."""
        follow = functools.cache(self._follow)
        return [self._follow_links(follow(file.parent).child(file.name)) for file in files]

    def resolve_on_driver(self, text: str) -> Location:
        """For the model, the logs and the config, which Python opens: a path with no scheme is always local."""
        if scheme_of(text) not in ("", "file"):
            return self._follow(self.qualify(text) if text.startswith("hdfs:") else Location.parse(text))
        return Location("file", "", os.path.realpath(Folder.at(text).path))

    def _follow(self, location: Location) -> Location:
        if location.scheme == "viewfs" and self._hadoop and location.path != "/":
            if not self._hadoop.call("exists", str(location)):
                return self._follow(location.parent).child(location.name)
            location = Location.parse(self._hadoop.call("resolvePath", str(location)).toString())
        return self._follow_links(location)

    def _follow_links(self, location: Location) -> Location:
        is_local = location.scheme == "file" and self._shares_disk
        return _Local("file", "", os.path.realpath(location.path)) if is_local else location

    @functools.cached_property
    def _shares_disk(self) -> bool:
        if self._hadoop:
            return True
        # Databricks refuses to look.
        with tempfile.TemporaryDirectory() as probe, contextlib.suppress(PySparkException):
            return spark_finds(self.spark, literally(f"file:{probe}"), {})
        return False
