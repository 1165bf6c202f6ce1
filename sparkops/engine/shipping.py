"""Getting sparkops to executors that lack it, inside the pickles that Spark sends them anyway.

This needs no `sparkContext` and no session artifact, so it is the same on classic Spark, on Connect and in streams.
"""

from __future__ import annotations

import functools
import json
import pickle
import zlib
from collections.abc import Callable, Iterator
from importlib import resources
from importlib.resources.abc import Traversable
from typing import Any, TypeVar, cast

import sparkops

T = TypeVar("T")
_DRIVER_ONLY = {"job", "ml", "native", "__pycache__"}


def _modules(folder: Traversable, package: str) -> Iterator[tuple[str, tuple[bool, str]]]:
    for entry in sorted(folder.iterdir(), key=lambda each: each.name):
        if entry.is_dir() and entry.name not in _DRIVER_ONLY:
            yield from _modules(entry, f"{package}.{entry.name}")
        elif entry.name.endswith(".py"):
            is_package = entry.name == "__init__.py"
            yield package if is_package else f"{package}.{entry.name[:-3]}", (is_package, entry.read_text("utf-8"))


@functools.cache
def _sources() -> bytes:
    return zlib.compress(json.dumps(dict(_modules(resources.files("sparkops"), "sparkops"))).encode())


def _unpacker() -> Callable[[bytes, str, bytes], Any]:
    # Nested, so that cloudpickle sends its code rather than its name. It may use nothing from this module.
    def unpack(sources: bytes, version: str, payload: bytes) -> Any:
        import importlib.util
        import json
        import pickle
        import sys
        import zlib

        if "sparkops" not in sys.modules and importlib.util.find_spec("sparkops") is None:
            modules = json.loads(zlib.decompress(sources))

            class FromDriver:
                def find_spec(self, name: str, path: Any = None, target: Any = None) -> Any:
                    if name not in modules:
                        return None
                    return importlib.util.spec_from_loader(name, self, is_package=modules[name][0])  # type: ignore[arg-type]

                def create_module(self, spec: Any) -> None:
                    return None

                def exec_module(self, module: Any) -> None:
                    exec(compile(modules[module.__name__][1], f"<{module.__name__}>", "exec"), vars(module))

            sys.meta_path.append(FromDriver())

        found = importlib.import_module("sparkops").__version__
        if found != version:
            raise RuntimeError(
                f"sparkops is {version} on the driver but {found} on an executor. "
                "Install the same version there, or none: the driver sends its own."
            )
        return pickle.loads(payload)

    return unpack


def reduction(value: Any) -> tuple[Any, ...]:
    """For `__reduce__`: unpickles as `value`, with or without sparkops installed."""
    return _unpacker(), (_sources(), sparkops.__version__, pickle.dumps(value))


class _Shipped:
    def __init__(self, value: Any) -> None:
        self.value = value

    def __reduce__(self) -> tuple[Any, ...]:
        return reduction(self.value)


def shipped(value: T) -> T:
    """A stand-in for a closure to hold. On the executor it is `value`."""
    return cast(T, _Shipped(value))
