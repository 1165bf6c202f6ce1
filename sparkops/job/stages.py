"""Stages from a config. Every stage in `sparkops.ml` is an op here, with its Params in snake_case."""

import inspect
import re
from typing import Any, get_args

from sparkops import ml
from sparkops.job.yaml_nodes import Entry
from sparkops.ml.base import Stage
from sparkops.ml.configured import complete_stage
from sparkops.ml.fitting import Fitted
from sparkops.ml.params import Names
from sparkops.ops.errors import listing, nearest


def snake(name: str) -> str:
    return re.sub(r"(?<=[a-z])(?=[A-Z])", "_", name).lower()


OPS: dict[str, type[Stage]] = {
    snake(kind.__name__): kind
    for kind in vars(ml).values()
    if isinstance(kind, type) and issubclass(kind, Stage) and not issubclass(kind, Fitted | ml.ExportedModel)
}


def _value(node: Entry, declared: Any) -> Any:
    """Where a Param takes only text, `no` and `1.0` are text too."""
    (kind,) = get_args(declared)
    if kind == Names | None:
        return node.texts()
    return node.text() if kind in (str, str | None) else node.value()


def stage_from(node: Entry) -> Stage:
    entries = node.mapping()
    if "op" not in entries:
        raise node.error(f'"op" is missing. The ops are {listing(OPS)}.')
    op = entries["op"].text()
    kind = OPS.get(snake(op))
    if kind is None:
        raise entries["op"].error(f'unknown op "{op}".{nearest(op, OPS)} The ops are {listing(OPS)}.')
    # A stage's messages spell a Param as Python does, so that spelling is a key too.
    names = {param.name if param.name in entries else snake(param.name): param.name for param in kind().params}
    entries = node.mapping(["op", *names])
    types = {name: hint for base in reversed(kind.__mro__) for name, hint in inspect.get_annotations(base).items()}
    params = {names[key]: _value(entries[key], types[names[key]]) for key in entries if key != "op"}
    try:
        return complete_stage(kind, params)
    except ValueError as error:
        raise node.error(error) from None
