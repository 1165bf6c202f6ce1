"""Folders, whether local or named by a URI."""

import contextlib
import errno
import os
import re
import uuid
from dataclasses import dataclass
from urllib.parse import quote

import pyarrow as pa
import pyarrow.fs as pafs

# Where Databricks shows DBFS and Unity Catalog's Volumes to Python.
DBFS_MOUNT, VOLUMES_MOUNT = "/dbfs", "/Volumes"
# One letter would be a Windows drive. `pathlib` turns "s3://" into "s3:/".
_SCHEME = re.compile(r"(dbfs|file):|([a-z][a-z0-9+.-]+):/", re.IGNORECASE)
# A secret key may hold a slash. Digits and then a slash are a port, which a bucket does not have.
_LOGIN = r"(?P<user>[^/:@]*):(?(bucket)|(?!\d+/))(?P<secret>[^@?]*)@"
_URI = re.compile(
    rf"(?P<scheme>(?P<bucket>(?i:s3[an]?))|[^:]+):(?P<slashes>//?|)(?:{_LOGIN})?"
    r"(?P<host>(?<=//)[^/?]*|(?<=@)[^/?]*|)(?P<path>[^?]*)(?P<query>.*)",
    re.DOTALL,
)
_HADOOP_SCHEMES = {"s3a": "s3", "s3n": "s3", "wasb": "abfs", "wasbs": "abfss"}
_NOT_SUPPORTED = (errno.EINVAL, errno.ENOSYS, errno.ENOTSUP)


def scheme_of(location: str) -> str:
    found = _SCHEME.match(location)
    return (found[1] or found[2]).lower() if found else ""


def printable(location: str | os.PathLike[str]) -> str:
    """The location for a message: without a URI's login and query, which may hold credentials."""
    text = os.fspath(location)
    uri = _URI.fullmatch(text) if scheme_of(text) not in ("", "dbfs") else None
    return "{scheme}:{slashes}{host}{path}".format_map(uri) if uri else text


def _escaped(text: str, safe: str) -> str:
    """An escape such as `%20` is kept, and any other percent sign stands for itself."""
    return quote(re.sub("%(?![0-9A-Fa-f]{2})", "%25", text), safe=f"%{safe}")


def arrow_uri(location: str) -> str:
    """A URI as Hadoop or a person spells it, in the only spelling that PyArrow parses."""
    uri = _URI.fullmatch(location)
    assert uri, "The location has a scheme."
    scheme, host = uri["scheme"].lower(), uri["host"]
    if scheme.startswith("wasb"):  # PyArrow takes the container from before the @ only with this host name.
        host = host.replace(".blob.", ".dfs.", 1)
    login = "" if uri["user"] is None else f"{_escaped(uri['user'], '')}:{_escaped(uri['secret'], '')}@"
    path = _escaped(uri["path"], "/:")
    return f"{_HADOOP_SCHEMES.get(scheme, scheme)}:{uri['slashes']}{login}{host}{path}{uri['query']}"


def _refusal(location: str, reason: str) -> ValueError:
    local = f' For the local folder of that name, write "./{location}".' if os.path.isdir(location) else ""
    return ValueError(f'"{printable(location)}" {reason}{local}')


def _sync(descriptor: int) -> None:
    try:
        os.fsync(descriptor)
    except OSError as error:
        if error.errno not in _NOT_SUPPORTED:
            raise


def _under_mount(location: str) -> str:
    path = os.path.normpath("/" + location.partition(":")[2].lstrip("/"))
    in_volume = path.startswith("/Volumes/")
    mount = VOLUMES_MOUNT if in_volume else DBFS_MOUNT
    if not os.path.isdir(mount):
        raise _refusal(location, f"needs {mount}, which is not mounted here. Give a Volume, a local path or a URI.")
    return mount + (path.removeprefix("/Volumes") if in_volume else path)


@dataclass(frozen=True)
class Folder:
    filesystem: pafs.FileSystem
    path: str

    @classmethod
    def at(cls, location: str | os.PathLike[str]) -> "Folder":
        text = os.fspath(location)
        scheme = scheme_of(text)
        if scheme in ("", "dbfs"):
            path = _under_mount(text) if scheme else os.path.abspath(os.path.expanduser(text))
            return cls(pafs.LocalFileSystem(), path)
        uri = arrow_uri(text)
        try:
            return cls(*pafs.FileSystem.from_uri(uri))
        except (pa.ArrowInvalid, pa.ArrowNotImplementedError) as error:
            way_out = "Give a local path, or a URI that begins with s3://, gs://, abfss:// or hdfs://."
            cause = str(error).replace(uri, printable(text))
            raise _refusal(text, f"is not a URI that PyArrow can open ({cause}). {way_out}") from None

    @property
    def is_local(self) -> bool:
        return isinstance(self.filesystem, pafs.LocalFileSystem)

    def child(self, name: str) -> str:
        return f"{self.path.rstrip('/')}/{name}"

    def is_folder(self) -> bool:
        return bool(self.filesystem.get_file_info(self.path).type == pafs.FileType.Directory)

    def create(self) -> None:
        self.filesystem.create_dir(self.path)

    def entries(self) -> list[pafs.FileInfo]:
        return self.filesystem.get_file_info(pafs.FileSelector(self.path, allow_not_found=True))

    def names(self) -> list[str]:
        return sorted(entry.base_name for entry in self.entries())

    def size(self, name: str) -> int | None:
        """None if there is no such file."""
        return self.filesystem.get_file_info(self.child(name)).size

    def read(self, name: str) -> bytes:
        with self.filesystem.open_input_stream(self.child(name), compression=None) as stream:
            return bytes(stream.read())

    def read_if_there(self, name: str) -> bytes | None:
        try:
            return self.read(name)
        except FileNotFoundError:
            return None
        except OSError:  # S3 has another error for a file that is deleted between its two requests.
            if self.size(name) is None:
                return None
            raise

    def write(self, name: str, data: bytes) -> None:
        """A local file is on the disk when this returns."""
        if self.is_local:
            with open(self.child(name), "wb") as file:
                file.write(data)
                file.flush()
                _sync(file.fileno())
        else:
            with self.filesystem.open_output_stream(self.child(name), compression=None) as stream:
                stream.write(data)

    def sync(self) -> None:
        """Put a local folder's list of names on the disk, where the system lets a folder be opened."""
        if self.is_local:
            with contextlib.suppress(OSError):
                descriptor = os.open(self.path, os.O_RDONLY)
                try:
                    os.fsync(descriptor)
                finally:
                    os.close(descriptor)

    def move(self, source: str, target: str, *, overwrite: bool = True) -> None:
        """Where a move takes two steps, a kill between them leaves the file under both names.

        Only a hard link refuses a target that exists in the same step. Without links, the target is looked for first.
        """
        if overwrite or not self._link(source, target):
            if not overwrite and self.size(target) is not None:
                raise FileExistsError(errno.EEXIST, os.strerror(errno.EEXIST), self.child(target))
            try:
                self.filesystem.move(self.child(source), self.child(target))
            except NotImplementedError:
                # Azure, without a hierarchical namespace. It copies on the server, where a write would first truncate.
                self.filesystem.copy_file(self.child(source), self.child(target))
        self.delete(source)

    def _link(self, source: str, target: str) -> bool:
        """False where the file system has no hard links, which each one reports with an error of its own."""
        if not self.is_local:
            return False
        try:
            os.link(self.child(source), self.child(target))
        except FileExistsError:
            raise
        except OSError:
            return False
        return True

    def replace(self, name: str, data: bytes) -> None:
        """Write so that a reader sees the whole of either the old or the new content."""
        draft = f".{uuid.uuid4().hex}.draft"
        try:
            self.write(draft, data)
            self.move(draft, name)
        finally:
            self.delete(draft)

    def delete(self, name: str) -> None:
        """It is no error if the file is not there, or if another process deletes it first."""
        try:
            self.filesystem.delete_file(self.child(name))
        except OSError:
            if self.size(name) is not None:
                raise


def place_of(path: str | os.PathLike[str], what: str, example: str) -> tuple[Folder, str]:
    """A file's folder and its name there. `what` it is, and an `example` of its name, are for the error."""
    whole = Folder.at(path)
    if printable(path).endswith("/") or whole.is_folder():
        raise ValueError(f'{what} "{printable(path)}" is a folder. Name a file, such as {example} in it.')
    parent, _, name = whole.path.rpartition("/")
    return Folder(whole.filesystem, parent or "/"), name


def write_file(path: str | os.PathLike[str], data: bytes, what: str, example: str) -> None:
    folder, name = place_of(path, what, example)
    folder.create()
    folder.replace(name, data)
