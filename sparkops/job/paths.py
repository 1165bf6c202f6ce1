"""Refusing, before anything runs, a job that would destroy something."""

import glob
import os
import posixpath
from collections.abc import Iterable
from urllib.parse import unquote, urlparse

from sparkops.job.config import Config
from sparkops.plan.model_file import check_destination, read_model


def local(path: str) -> str | None:
    """The path on this machine, unless it names another file system."""
    if path.startswith("file:"):
        return os.path.realpath(urlparse(path).path)
    return None if urlparse(path).scheme and ":/" in path else os.path.realpath(path)


def _within(inner: str, outer: str) -> bool:
    inner, outer = (local(path) or posixpath.normpath(path) for path in (inner, outer))
    return inner == outer or inner.startswith(outer.rstrip("/") + "/")


def check_inputs_survive(config: Config, files: Iterable[str]) -> None:
    """`files` are paths, or the URIs that Spark lists."""
    output = config.output.path
    if output and any(_within(unquote(file) if file.startswith("file:") else file, output) for file in files):
        raise ValueError(f'The output "{output}" is, or contains, the input "{config.input}". Write somewhere else.')


def check_paths(config: Config) -> None:
    source, output = config.input.path, config.output.path
    if config.input.table and config.input.table.lower() == (config.output.table or "").lower():
        raise ValueError(f"The output is the input, {config.input}. Write to another table.")
    if source:
        check_inputs_survive(config, [source, *glob.glob(source)])
    if output:
        if source and _within(output, source):
            raise ValueError(f'The output "{output}" is inside the input "{source}". Write somewhere else.')
        others = {
            "the model": config.save_model or config.load_model,
            "the log folder": config.logging and config.logging.log_dir,
            "the config": config.file,
            "the current folder": os.getcwd(),
        }
        for name, other in others.items():
            if other and _within(other, output):
                raise ValueError(f'The output "{output}" contains {name}, "{other}". Keep them apart.')
    if config.save_model:
        check_destination(config.save_model, config.overwrite_model)
    if config.load_model:
        read_model(config.load_model)
