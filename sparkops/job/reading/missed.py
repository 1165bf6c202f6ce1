"""Data that lies in the input's folder, and that Spark passes over."""

import posixpath
import re
from collections.abc import Collection, Sequence

from sparkops.job.locations import Location, Reachable, is_hidden, spark_finds
from sparkops.job.reading.files import FileInput
from sparkops.ops.errors import listing

_EXTENSIONS = {"csv": {"csv", "tsv"}, "json": {"json", "jsonl", "ndjson"}, "parquet": {"parquet"}, "orc": {"orc"}}
_COMPRESSIONS = ("gz", "bz2", "zst", "lz4", "snappy", "deflate")
_HIDDEN = "{_,.[!_]}"  # "._" starts the files that macOS adds to an archive.
_WORK_FOLDER = re.compile(
    r"/(_temporary|_delta_log|_spark_metadata|_checkpoints?|[_.][^/]*(sparkops|-staging)[^/]*|[^/]*\.sparkops-new"
    r"|\.(ipynb_checkpoints|git|snapshot|Trash[^/]*))/"
)


def _extension(name: str) -> str:
    found = re.search(rf".\.(\w+?)(\.({'|'.join(_COMPRESSIONS)}))?$", name.lower())
    return found[1] if found else ""


def require_none_missed(source: FileInput, not_data: Sequence[Location]) -> None:
    if source.files == [source.root]:
        return
    place, read = source.place, set(source.files)
    extensions = _EXTENSIONS[str(place.format)] | {_extension(file.name) for file in read}

    def data_among(files: Sequence[Location]) -> list[str]:
        """Those that look like the files that are read, and are neither Spark's nor the job's own."""
        files = [file for file in files if file not in read and (not read or _extension(file.name) in extensions)]
        files = [file for file in files if not _WORK_FOLDER.search(file.path.removeprefix(source.root.path))]
        pairs = zip(files, source.resolver.resolve_files(files), strict=True)
        return [file.shown for file, real in pairs if not any(own.contains(real) for own in not_data)]

    if "recursivefilelookup" not in place.options and (names := data_among(source.within)):
        raise ValueError(
            f'Spark would pass over {listing(names, 3)} in the input "{place}". It reads subfolders only where '
            "every file is in one that is named like day=5. Set input.options.recursiveFileLookup to true to read "
            "every file, without columns from folder names, or to false to leave these out."
        )
    if spark_finds(source.spark, f"{source.path}/_delta_log", place.options):
        raise ValueError(f'The input "{place}" is a Delta table. Set input.format to delta.')
    if place.options.get("pathglobfilter", "").startswith("[!_"):
        return
    # Spark lists no hidden name, but a pattern can match one. Patterns have no wildcard for any depth.
    depth = max((file.path.count("/") - source.root.path.count("/") for file in source.within), default=1)
    folders = source.path + "{" + ",".join("/{[!_.]*,*=*}" * level + "/" for level in range(depth + 1)) + "}"
    names, in_hidden_folders = _hidden_files(source, folders, extensions - {""}), f"{folders}[_.]*/*"
    reads_subfolders = place.options.get("recursivefilelookup", "true").lower() == "true"
    if reads_subfolders and spark_finds(source.spark, in_hidden_folders, place.options):
        names += data_among(source.files_within(in_hidden_folders))
    if names:
        raise ValueError(
            f'Spark does not read {listing(names, 3)}, since a name starts with "_" or ".". Rename it or, if it '
            'is no data, set input.options.pathGlobFilter to "[!_.]*".'
        )


def _hidden_files(source: FileInput, folders: str, extensions: Collection[str]) -> list[str]:
    """Spark tells only that there is one. Its name is known where the job can list the folder."""
    if is_hidden(source.root.name) and not source.within:
        return [source.root.shown]
    endings = [kind + packing for kind in extensions for packing in ("", *(f".{each}" for each in _COMPRESSIONS))]
    any_name = "*.{" + ",".join(sorted({*endings, *map(str.upper, endings)})) + "}"
    # The user's own pattern for names, such as `*.csv`, is in the filter or at the end of the path.
    choices = {
        folders: source.options.get("pathglobfilter", "*"),
        f"{posixpath.dirname(source.path)}/": posixpath.basename(source.path),
    }
    chosen = {start: name if _extension(name) else any_name for start, name in choices.items() if name.startswith("*")}
    if not any(
        spark_finds(source.spark, start + _HIDDEN + name, source.place.options) for start, name in chosen.items()
    ):
        return []
    for folder in sorted({source.root, *(file.parent for file in source.files)}, key=str):
        if isinstance(reachable := source.resolver.resolve(str(folder)), Reachable):
            names = (name for name in reachable.names() if is_hidden(name) and not name.startswith("._"))
            if found := [folder.child(name).shown for name in names if _extension(name) in extensions]:
                return found
    return [f"{source.root.shown}/**/_*"]
