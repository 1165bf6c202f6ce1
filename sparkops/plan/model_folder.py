"""Writing a model to a folder that readers and other writers use at the same time. See docs/model-format.md.

An export writes its manifest as a hidden draft, then its label files, and then moves the draft onto `model.json`.
No two exports share a label file. So while a label file is needed, a draft or `model.json` names it.
"""

import contextlib
import functools
import hashlib
import os
import time
import uuid
from collections.abc import Set
from dataclasses import dataclass, field

import pyarrow as pa

from sparkops.plan.binding import Plan
from sparkops.plan.model_file import (
    DRAFT_FILE,
    LABEL_FILE,
    MANIFEST,
    Location,
    current_manifest,
    has_its_hash,
    is_ours,
    is_whole,
    label_files_of,
    model_files,
)
from sparkops.plan.storage import Folder, printable

_SECONDS_UNTIL_ABANDONED = 7 * 24 * 3600
_STORAGE_ERRORS = (OSError, pa.ArrowException)


def check_destination(location: Location, overwrite: bool) -> None:
    folder, shown = Folder.at(location), printable(location)
    if folder.filesystem.get_file_info(folder.path).is_file:
        raise FileExistsError(f'"{shown}" is a file, but a model is a folder. Choose another path.')
    others = [name for name in folder.names() if not (LABEL_FILE.fullmatch(name) or DRAFT_FILE.fullmatch(name))]
    manifest = current_manifest(folder)
    if manifest is None and set(others) - {MANIFEST}:
        raise FileExistsError(f'"{shown}" holds files that are not an exported model. Choose another path.')
    _check_ours(manifest, location)
    if manifest is not None and not overwrite:
        raise _already_holds_a_model(location)


def _check_ours(manifest: bytes | None, location: Location) -> None:
    if manifest is not None and not is_ours(manifest):
        raise FileExistsError(
            f'"{printable(location)}" holds a {MANIFEST} that is not a sparkops model. Choose another path.'
        )


def _already_holds_a_model(location: Location) -> FileExistsError:
    shown = printable(location)
    return FileExistsError(f'"{shown}" already holds a model. Choose another path, or ask to overwrite it.')


def write_model(plan: Plan, location: Location, *, overwrite: bool) -> None:
    check_destination(location, overwrite)
    draft = Draft(location)
    draft.write(plan)
    try:
        draft.publish(overwrite=overwrite)
    except BaseException:
        with contextlib.suppress(*_STORAGE_ERRORS):
            draft.discard()
        raise


@dataclass(frozen=True)
class Draft:
    """A handle on one export to a folder. Another process can finish or discard the export, given its name."""

    location: Location
    name: str = field(default_factory=lambda: uuid.uuid4().hex)

    def __post_init__(self) -> None:
        if not DRAFT_FILE.fullmatch(self._file):
            raise ValueError(f'A draft\'s name must be 32 or more of 0-9, a-f and _, not "{self.name}".')

    @property
    def _file(self) -> str:
        return f".{self.name}.draft"

    @functools.cached_property
    def _folder(self) -> Folder:
        return Folder.at(self.location)

    def exists(self) -> bool:
        return self._folder.size(self._file) is not None

    def write(self, plan: Plan) -> None:
        """Do all that needs space. Readers see no change, and a failure leaves no file."""
        # A name may be used again while `model.json` still needs the label files that were last written under it.
        files = model_files(plan, mark=f"{self.name} {uuid.uuid4().hex}")
        self._folder.create()
        if self.exists():
            self.discard()
        try:
            self._folder.write(self._file, files.pop(MANIFEST))
            for name, data in files.items():
                self._folder.write(name, data)
            self._folder.sync()
        except BaseException:
            with contextlib.suppress(*_STORAGE_ERRORS):
                self.discard()
            raise

    def publish(self, *, overwrite: bool) -> None:
        """Make the draft the model, in one move. After an error the old model is in place, and so is the draft."""
        folder, manifest = self._folder, self._whole_manifest()
        replaced = current_manifest(folder)
        _check_ours(replaced, self.location)
        try:
            folder.move(self._file, MANIFEST, overwrite=overwrite)
        except FileExistsError:
            if not self._was_moved(manifest):
                raise _already_holds_a_model(self.location) from None
        except OSError:
            if current_manifest(folder) != manifest:  # Otherwise only the removal of the draft has failed.
                raise
        folder.sync()
        with contextlib.suppress(*_STORAGE_ERRORS):
            folder.delete(self._file)
            _clean_up(folder, label_files_of(replaced))

    def discard(self) -> None:
        """Remove the draft, and those of its label files that `model.json` does not name."""
        manifest = self._folder.read_if_there(self._file)
        self._folder.delete(self._file)
        with contextlib.suppress(*_STORAGE_ERRORS):
            _clean_up(self._folder, label_files_of(manifest))

    def _whole_manifest(self) -> bytes:
        read = self._folder.read_if_there
        manifest = read(self._file)
        if manifest and is_whole(manifest) and all(has_its_hash(name, read(name)) for name in label_files_of(manifest)):
            return manifest
        raise FileNotFoundError(
            f'The new model in "{printable(self.location)}" was not written whole, or was deleted. Export it again.'
        )

    def _was_moved(self, manifest: bytes) -> bool:
        """Whether an earlier `publish` was killed between the two steps of its move."""
        if self._folder.is_local:  # Equal content would not tell this export from another of the same small model.
            return os.path.samefile(self._folder.child(self._file), self._folder.child(MANIFEST))
        return current_manifest(self._folder) == manifest


def drafts_in(location: Location) -> list[Draft]:
    matches = map(DRAFT_FILE.fullmatch, Folder.at(location).names())
    return [Draft(location, found[1]) for found in matches if found]


def model_digest(location: Location) -> str:
    """A hash of the current `model.json`, or "" if there is none."""
    manifest = current_manifest(Folder.at(location))
    return "" if manifest is None else hashlib.sha256(manifest).hexdigest()


def _clean_up(folder: Folder, known: Set[str]) -> None:
    """Delete abandoned drafts, and the label files that are ours and that nothing names. Those in `known` are ours.

    The order takes the place of a lock. The draft of a listed label file was whole before the listing. If it is gone
    when the drafts are read, then it was discarded or published, and `model.json` is read after that.
    """
    unused = {name for name in folder.names() if LABEL_FILE.fullmatch(name)}
    ours = set(known)
    for entry in folder.entries():
        if DRAFT_FILE.fullmatch(entry.base_name):
            named = label_files_of(folder.read_if_there(entry.base_name))
            if entry.mtime and time.time() - entry.mtime.timestamp() > _SECONDS_UNTIL_ABANDONED:
                folder.delete(entry.base_name)
                ours |= named
            else:
                unused -= named
    for name in unused - label_files_of(current_manifest(folder)):
        if name in ours or has_its_hash(name, folder.read_if_there(name)):
            folder.delete(name)
