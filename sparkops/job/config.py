"""The job's config, checked whole before Spark starts."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field

from sparkops.job import yaml_nodes
from sparkops.job.stages import stage_from
from sparkops.job.yaml_nodes import Node
from sparkops.ml.groups import Grouped
from sparkops.ml.stage import Stage
from sparkops.ops.errors import checked_int, one_of
from sparkops.tensorboard.totals import AGGREGATES

_FORMATS = ("csv", "json", "jsonl", "parquet", "orc", "delta")
_EXTENSION = re.compile(r"\.(csv|tsv|json|jsonl|ndjson|parquet|orc)(\.(gz|bz2|zst))?/?$", re.IGNORECASE)
OVERWRITE_MODE = "partitionoverwritemode"
_SAME_FORMAT = {"tsv": "csv", "jsonl": "json", "ndjson": "json"}


@dataclass(frozen=True)
class Overrides:
    """From the command line."""

    input: str | None = None
    output: str | None = None
    log_dir: str | None = None
    step: int | None = None
    save_model: str | None = None
    load_model: str | None = None
    overwrite: bool = False


@dataclass(frozen=True)
class Place:
    """Where rows are read or written: a path or a table."""

    path: str | None
    table: str | None
    format: str | None
    options: dict[str, str]
    """With lower-case keys."""
    schema: str | None = None
    mode: str = "error"
    partition_by: Sequence[str] = ()
    names_format: bool = False
    """Whether the config or the path's extension gives the format."""

    def __str__(self) -> str:
        return self.path or f"table {self.table}"

    def is_on(self, option: str) -> bool:
        return self.options.get(option, "").lower() == "true"

    @property
    def encoding(self) -> str:
        """In lower case, without hyphens."""
        return re.sub("[-_]", "", self.options.get("encoding") or self.options.get("charset") or "utf8").lower()


@dataclass(frozen=True)
class Logging:
    log_dir: str
    watch: Sequence[str] = ()
    aggregates: Sequence[str] = AGGREGATES
    step: int | None = None


@dataclass(frozen=True)
class Config:
    file: str
    input: Place
    output: Place
    stages: Sequence[Stage] = field(default_factory=list)
    logging: Logging | None = None
    save_model: str | None = None
    load_model: str | None = None
    overwrite_model: bool = False


def _choice(node: Node, name: str, choices: Sequence[str]) -> str:
    given = node.text()
    try:
        return one_of(name, given, choices)
    except ValueError as error:
        raise node.error(error) from None


def _text(entries: dict[str, Node], key: str) -> str | None:
    return entries[key].text() if key in entries else None


def _place(root: Node, name: str, override: str | None, own_keys: Sequence[str], overwrite: bool = False) -> Place:
    node = root.mapping().get(name)
    entries = node.mapping(["path", "table", "format", "options", *own_keys]) if node else {}
    path, table = (override, None) if override else (_text(entries, "path"), _text(entries, "table"))
    if bool(path) == bool(table):
        raise (node or root).error(f"{name} needs either a path or a table" + (", not both." if path else "."))
    extension = found[1].lower() if (found := _EXTENSION.search(path or "")) else None
    kind = _choice(entries["format"], "format", _FORMATS) if "format" in entries else extension or (path and "parquet")
    options = (
        {key.lower(): value.text() for key, value in entries["options"].mapping().items()}
        if "options" in entries
        else {}
    )
    if options.get(OVERWRITE_MODE, "static").lower() not in ("static", "dynamic"):
        raise entries["options"].error("partitionOverwriteMode must be static or dynamic.")
    if extension == "tsv" and "delimiter" not in options:
        options.setdefault("sep", "\t")
    mode = _choice(entries["mode"], "mode", ("error", "overwrite", "append")) if "mode" in entries else "error"
    partition_by = entries["partition_by"].texts() if "partition_by" in entries else []
    kind = _SAME_FORMAT.get(kind or "", kind)
    mode, is_named = "overwrite" if overwrite else mode, "format" in entries or bool(extension)
    return Place(path, table, kind, options, _text(entries, "schema"), mode, partition_by, is_named)


def _logging(root: Node, overrides: Overrides) -> Logging | None:
    node = root.mapping().get("tensorboard")
    if node is None:
        if overrides.log_dir or overrides.step is not None:
            raise root.error("--log-dir and --step need a tensorboard section that lists the columns to watch.")
        return None
    entries = node.mapping(["log_dir", "watch", "aggregates", "step"])
    log_dir = overrides.log_dir or _text(entries, "log_dir")
    if not log_dir or "watch" not in entries or not entries["watch"].texts():
        raise node.error("tensorboard needs log_dir, and the columns to watch.")
    aggregates = (
        [_choice(item, "An aggregate", AGGREGATES) for item in entries["aggregates"].items()]
        if "aggregates" in entries
        else []
    )
    step = entries["step"].value() if overrides.step is None and "step" in entries else overrides.step
    try:
        step = None if step is None else checked_int("step", step, -(2**63), 2**63 - 1)
    except ValueError as error:
        raise entries.get("step", node).error(error) from None
    return Logging(log_dir, entries["watch"].texts(), aggregates or AGGREGATES, step)


def load_config(file: str, overrides: Overrides) -> Config:
    root = yaml_nodes.read(file)
    sections = root.mapping(["input", "stages", "output", "tensorboard", "model"])
    source = _place(root, "input", overrides.input, ["schema"])
    nodes = sections["stages"].items() if "stages" in sections else []
    stages = [stage_from(node) for node in nodes]
    target = _place(root, "output", overrides.output, ["mode", "partition_by"], overrides.overwrite)

    model = sections["model"].mapping(["save", "load", "mode"]) if "model" in sections else {}
    overwrite = "mode" in model and _choice(model["mode"], "mode", ("error", "overwrite")) == "overwrite"
    save, load = overrides.save_model, overrides.load_model
    if not (save or load):
        save, load = _text(model, "save"), _text(model, "load")
        if load and (save or stages):
            raise model["load"].error("a loaded model takes the place of stages, and is not saved again. Remove those.")
    for node, stage in zip(nodes, stages, strict=True):
        if (save or load) and isinstance(stage, Grouped):
            raise node.error(f"{type(stage).__name__} cannot be part of a saved model. Run it in a job of its own.")
    logging = _logging(root, overrides)
    return Config(file, source, target, [] if load else stages, logging, save, load, overwrite or overrides.overwrite)
