"""The exported model: `model.json`, with large label lists in Parquet beside it. See docs/model-format.md."""

import dataclasses
import hashlib
import json
import os
import re
from collections.abc import Mapping
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq

from sparkops.ops import Op, limits
from sparkops.plan.baseline import Baseline
from sparkops.plan.binding import Plan
from sparkops.plan.schema import Field, Schema
from sparkops.plan.steps import Step
from sparkops.plan.storage import Folder

FORMAT = "sparkops.model"
VERSION = 4
_MANIFEST = "model.json"
_LABEL_FILE = re.compile(r"labels-([0-9a-f]{64})\.parquet")
_MOST_INLINE_LABELS = 1000

Location = str | os.PathLike[str]


def field_to_json(field: Field) -> dict[str, Any]:
    inside = [field_to_json(each) for each in field.fields]
    extras = {"size": field.size, "ids": field.ids, "width": field.width, "names": field.names, "fields": inside}
    extras["has_null_id"] = field.has_null_id
    return {"name": field.name, "type": field.ddl} | {key: value for key, value in extras.items() if value}


def field_from_json(stored: dict[str, Any]) -> Field:
    fields = [field_from_json(each) for each in stored.get("fields", ())]
    size, ids, width = map(stored.get, ("size", "ids", "width"))
    names, has_null_id = tuple(stored.get("names", ())), stored.get("has_null_id", False)
    return Field(stored["name"], stored["type"], size, ids, fields, width, names, has_null_id)


def _checksum(manifest: dict[str, Any]) -> str:
    content = {key: value for key, value in manifest.items() if key != "sha256"}
    return hashlib.sha256(json.dumps(content, sort_keys=True, separators=(",", ":")).encode()).hexdigest()


def _ours(name: str) -> bool:
    return name == _MANIFEST or bool(_LABEL_FILE.fullmatch(name)) or name.endswith(".draft")


def check_destination(location: Location, overwrite: bool) -> None:
    folder = Folder.at(location)
    if folder.filesystem.get_file_info(folder.path).is_file:
        raise FileExistsError(f'"{location}" is a file, but a model is a folder. Choose another path.')
    names = folder.names()
    if _MANIFEST in names and not overwrite:
        raise FileExistsError(f'"{location}" already holds a model. Choose another path, or ask to overwrite it.')
    if _MANIFEST not in names and not all(map(_ours, names)):
        raise FileExistsError(f'"{location}" holds files that are not an exported model. Choose another path.')


def model_files(plan: Plan) -> dict[str, bytes]:
    """By name, with the manifest last."""
    files: dict[str, bytes] = {}
    manifest = {
        "format": FORMAT,
        "version": VERSION,
        "case_sensitive": plan.case_sensitive,
        **({} if plan.wanted is None else {"outputs": list(plan.outputs)}),
        "inputs": [field_to_json(field) for field in plan.input_fields()],
        "steps": [_step_to_json(node.step, files) for node in plan.nodes],
        **({"baseline": plan.baseline.to_json()} if plan.baseline else {}),
    }
    text = json.dumps(manifest | {"sha256": _checksum(manifest)}, indent=1, ensure_ascii=False).encode()
    _check_size(len(text), limits.MODEL_JSON_BYTES, _MANIFEST)
    _check_size(sum(_unpacked_size(data) for data in files.values()), limits.MODEL_LABEL_BYTES, "the labels")
    return files | {_MANIFEST: text}


def write_model(plan: Plan, location: Location, *, overwrite: bool) -> None:
    """Label files are named by their content and the manifest is swapped in last, so a failure harms nothing."""
    check_destination(location, overwrite)
    files, folder = model_files(plan), Folder.at(location)
    folder.create()
    for name, data in files.items():
        folder.replace(name, data)
    for name in folder.names():
        if _ours(name) and name not in files:
            folder.delete(name)


def _step_to_json(step: Step, files: dict[str, bytes]) -> dict[str, Any]:
    params = step.op.params
    for key, value in params.items():
        if isinstance(value, pa.Array):
            params[key] = value.to_pylist() if len(value) <= _MOST_INLINE_LABELS else _label_file(value, files)
    return {
        "stage": step.stage,
        "op": step.op.name,
        "inputs": list(step.inputs),
        "output": step.output,
        "params": params,
    }


def _label_file(labels: pa.Array, files: dict[str, bytes]) -> dict[str, str]:
    sink = pa.BufferOutputStream()
    pq.write_table(pa.table({"label": labels}), sink, use_dictionary=False, store_schema=False)
    data = sink.getvalue().to_pybytes()
    name = f"labels-{hashlib.sha256(data).hexdigest()}.parquet"
    files[name] = data
    return {"file": name}


def _unpacked_size(parquet: bytes) -> int:
    metadata = pq.read_metadata(pa.BufferReader(parquet))
    return sum(metadata.row_group(at).total_byte_size for at in range(metadata.num_row_groups))


def _check_size(size: int, limit: int, what: str) -> None:
    if size > limit:
        raise ValueError(
            f"{what} would take {size:,} bytes, past the limit of {limit:,}. Use HashBucket or fewer stages."
        )


@dataclasses.dataclass(frozen=True)
class _InMemory:
    files: Mapping[str, bytes]

    def size(self, name: str) -> int | None:
        return len(self.files[name]) if name in self.files else None

    def read(self, name: str) -> bytes:
        return self.files[name]


def read_model(location: Location) -> Plan:
    return _read(Folder.at(location), location)


def model_from_files(files: Mapping[str, bytes]) -> Plan:
    return _read(_InMemory(files), "a pickle")


def _read(folder: Folder | _InMemory, location: Location) -> Plan:
    size = folder.size(_MANIFEST)
    if size is None:
        raise FileNotFoundError(f'"{location}" holds no {_MANIFEST}. Give the folder that `export` or a job wrote.')
    try:
        _check_size(size, limits.MODEL_JSON_BYTES, _MANIFEST)
        manifest = _read_manifest(folder)
        labels = _LabelReader(folder)
        schema = Schema(field_from_json(field) for field in manifest["inputs"])
        steps = [_step_from_json(_upgraded(step, manifest["version"]), labels) for step in manifest["steps"]]
        plan = Plan(schema, steps, case_sensitive=manifest.get("case_sensitive", False))
        plan.baseline = Baseline.from_json(manifest["baseline"]) if "baseline" in manifest else None
        return plan.only_outputs(manifest["outputs"], "outputs") if "outputs" in manifest else plan
    except (ValueError, LookupError, TypeError, AttributeError, RecursionError) as error:
        reason = error if isinstance(error, ValueError) else f"{_MANIFEST} is malformed ({error!r})."
        raise ValueError(f'The model at "{location}" cannot be loaded: {reason}') from error


def _read_manifest(folder: Folder | _InMemory) -> dict[str, Any]:
    try:
        manifest: dict[str, Any] = json.loads(folder.read(_MANIFEST))
    except ValueError as error:
        raise ValueError(f"{_MANIFEST} is truncated or damaged ({error}). Copy or export it again.") from None
    if manifest.get("format") != FORMAT:
        raise ValueError(f"{_MANIFEST} is not a sparkops model.")
    if manifest["version"] not in range(1, VERSION + 1):
        raise ValueError(
            f"it has format version {manifest['version']}, and this release reads up to {VERSION}. Upgrade sparkops."
        )
    if manifest.get("sha256") != _checksum(manifest):
        raise ValueError(f"{_MANIFEST} was altered after export: its checksum does not match. Export it again.")
    return manifest


@dataclasses.dataclass
class _LabelReader:
    folder: Folder | _InMemory
    unpacked: int = 0

    def read(self, name: str) -> pa.ChunkedArray:
        named = _LABEL_FILE.fullmatch(name)
        size = self.folder.size(name) if named else None
        if named is None or size is None:
            raise ValueError(f"{name} is missing. Copy the whole folder.")
        _check_size(size, limits.MODEL_LABEL_BYTES, name)
        data = self.folder.read(name)
        if hashlib.sha256(data).hexdigest() != named[1]:
            raise ValueError(f"{name} is truncated or altered: its checksum does not match. Copy or export it again.")
        self.unpacked += _unpacked_size(data)
        _check_size(self.unpacked, limits.MODEL_LABEL_BYTES, "the labels")
        parquet = pq.ParquetFile(pa.BufferReader(data))
        if parquet.metadata.num_rows > limits.LOOKUP:
            raise ValueError(f"{name} holds more than the limit of {limits.LOOKUP:,} entries.")
        return parquet.read(["label"])["label"]


def _upgraded(step: dict[str, Any], version: int) -> dict[str, Any]:
    if version < 4 and (step["stage"], step["op"]) == ("TargetEncode", "lookup"):
        return step | {"params": step["params"] | {"lacks_folds": True}}
    return step


def _step_from_json(stored: dict[str, Any], labels: _LabelReader) -> Step:
    if stored["op"] not in Op.by_name:
        raise ValueError(f'it uses the op "{stored["op"]}", which this release lacks. Upgrade sparkops.')
    params = {
        key: labels.read(value["file"]) if isinstance(value, dict) else value for key, value in stored["params"].items()
    }
    return Step(Op.by_name[stored["op"]](**params), stored["inputs"], stored["output"], stored["stage"])
