"""Folders, whether local or named by a URI."""

import os
import uuid
from dataclasses import dataclass

import pyarrow.fs as pafs


@dataclass(frozen=True)
class Folder:
    filesystem: pafs.FileSystem
    path: str

    @classmethod
    def at(cls, location: str | os.PathLike[str]) -> "Folder":
        text = os.fspath(location)
        if "://" in text or text.startswith("file:/"):
            return cls(*pafs.FileSystem.from_uri(text))
        return cls(pafs.LocalFileSystem(), os.path.abspath(os.path.expanduser(text)))

    @property
    def is_local(self) -> bool:
        return isinstance(self.filesystem, pafs.LocalFileSystem)

    def child(self, name: str) -> str:
        return f"{self.path.rstrip('/')}/{name}"

    def create(self) -> None:
        self.filesystem.create_dir(self.path)

    def names(self) -> list[str]:
        entries = self.filesystem.get_file_info(pafs.FileSelector(self.path, allow_not_found=True))
        return sorted(entry.base_name for entry in entries)

    def size(self, name: str) -> int | None:
        """None if there is no such file."""
        return self.filesystem.get_file_info(self.child(name)).size

    def read(self, name: str) -> bytes:
        with self.filesystem.open_input_stream(self.child(name), compression=None) as stream:
            return bytes(stream.read())

    def write(self, name: str, data: bytes) -> None:
        with self.filesystem.open_output_stream(self.child(name), compression=None) as stream:
            stream.write(data)

    def replace(self, name: str, data: bytes) -> None:
        """Write so that a reader sees the whole of either the old or the new content."""
        draft = f".{uuid.uuid4().hex}.draft"
        try:
            self.write(draft, data)
            self.filesystem.move(self.child(draft), self.child(name))
        finally:
            self.delete(draft)

    def delete(self, name: str) -> None:
        if self.size(name) is not None:
            self.filesystem.delete_file(self.child(name))
