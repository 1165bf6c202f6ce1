"""Refusing a job whose output would take the place of something that it needs."""

import os
from collections.abc import Sequence

from pyspark.sql import SparkSession

from sparkops.job.catalog import Table
from sparkops.job.config import Config
from sparkops.job.locations import Location, Reachable, Resolver, literally, spark_finds
from sparkops.job.writing.output import Output


def _holds_the_input(config: Config) -> ValueError:
    return ValueError(
        f'The output "{config.output}" is, or contains, the input "{config.input}". Write somewhere else.'
    )


def _driver_paths(config: Config) -> dict[str, str | None]:
    return {
        "the model": config.save_model or config.load_model,
        "the log folder": config.logging.log_dir if config.logging else None,
        "the report": config.checks.report if config.checks else None,
        "the config": config.file,
    }


def besides_rows(config: Config, resolver: Resolver) -> list[Location]:
    """The model, the logs, the report and the config, which may be kept in the input's folder."""
    return [resolver.resolve_on_driver(path) for path in _driver_paths(config).values() if path]


def check_paths(config: Config, resolver: Resolver, output: Location | None) -> None:
    """`resolver` is the input's. `output` is where the output's files are, if it has any."""
    spark, table = resolver.spark, config.input.table
    if table and config.output.table and Table.named(spark, table).is_same(Table.named(spark, config.output.table)):
        raise ValueError(f"The output is the input, {config.input}. Write to another table.")
    if output is None:
        return
    path = Table.named(spark, table).location() if table else config.input.path
    if source := path and resolver.follow(path):
        if output.contains(source):
            raise _holds_the_input(config)
        if source.contains(output):
            raise ValueError(
                f'The output "{config.output}" is inside the input "{config.input}". Write somewhere else.'
            )
    for name, other in (_driver_paths(config) | {"the current folder": os.getcwd()}).items():
        if other and output.contains(resolver.resolve_on_driver(other)):
            raise ValueError(f'The output "{config.output}" contains {name}, "{other}". Keep them apart.')
    if output.contains(working := resolver.follow(".")):
        raise ValueError(
            f'The output "{config.output}" contains Spark\'s working folder, "{working}". Keep them apart.'
        )


def check_files(config: Config, resolver: Resolver, written: Output, files: Sequence[Location]) -> None:
    """A pattern, a view, a link or a partition can lead to files far from the input's own path."""
    if (output := written.location) is None:
        return
    resolved = resolver.resolve_files(files)
    if any(map(output.contains, resolved)):
        raise _holds_the_input(config)
    fully_resolved = all(isinstance(each, Reachable) and each.scheme == "file" for each in (output, *resolved))
    # A table format keeps its old files, and only its catalog may list them.
    deletes = config.output.mode == "overwrite" and written.is_plain
    if deletes and not fully_resolved and _has_twin(resolver.spark, config, output, files):
        raise _holds_the_input(config)


def _has_twin(spark: SparkSession, config: Config, output: Location, files: Sequence[Location]) -> bool:
    """Whether the output holds an input file under another path, through a link or mount that the job cannot see.

    Two files with the same name, size and time are taken for one.
    """
    if not spark_finds(spark, literally(str(output)), config.output.options):
        return False

    def listed(paths: list[str], options: dict[str, str]) -> set[tuple[object, ...]]:
        found = spark.read.options(**options | {"recursivefilelookup": "true"}).format("binaryFile").load(paths)
        facts = found.selectExpr("_metadata.file_name", "length", "unix_millis(modificationTime)")
        return set(map(tuple, facts.collect()))

    held = listed([literally(str(output))], config.output.options)
    names = {Location.of_uri(str(name)).name for name, *_ in held}
    namesakes = [literally(str(file)) for file in files if file.name in names]
    return bool(namesakes) and not held.isdisjoint(listed(namesakes, config.input.options))
