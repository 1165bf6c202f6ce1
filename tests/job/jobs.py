"""Running the job in the tests' own session, and stand-ins for a cluster's file systems."""

import contextlib
import uuid
import warnings

import yaml

from sparkops.job import catalog, locations
from sparkops.job.cli import main
from tests.helpers import setting

PEOPLE = 'id,zip,age,note\n10000169349117863715,01234,17,"says ""hi"", twice"\n2,99501,40.0,C:\\\n'
ROWS = [("10000169349117863715", "01234", "17", 'says "hi", twice', 0), ("2", "99501", "40.0", "C:\\", 1)]
BUCKETIZE = {"op": "bucketize", "input_col": "age", "output_col": "bucket", "boundaries": [18]}
DYNAMIC = {"partitionOverwriteMode": "dynamic"}
SESSION_MODE = "spark.sql.sources.partitionOverwriteMode"


class Job:
    def __init__(self, spark, folder, capsys):
        self.spark, self.folder, self.capsys = spark, folder, capsys
        self.out = str(folder / "out")
        self.table = f"t{uuid.uuid4().hex[:8]}"
        self.warnings = ""

    def file(self, content, name="in.csv", **options):
        """Write a file, and return it as the config's input."""
        path = self.folder / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return {"path": str(path), "options": options}

    def files(self, contents, format="csv", **options):
        """The same for a folder."""
        for name, content in contents.items():
            self.file(content, f"in/{name}")
        return {"path": str(self.folder / "in"), "format": format, "options": options}

    def config(self, source, **sections):
        config = {"input": source, "stages": [BUCKETIZE], "output": {"path": self.out}} | sections
        return self.file(yaml.safe_dump(config), "job.yaml")["path"]

    def start(self, source, *flags, **sections):
        with warnings.catch_warnings():
            warnings.simplefilter("always", UserWarning)
            status = main(["run", self.config(source, **sections), *flags])
        printed = self.capsys.readouterr()
        self.warnings = "\n".join(line for line in printed.err.splitlines() if line.startswith("sparkops: warning"))
        return status, printed

    def run(self, source, *flags, **sections):
        status, printed = self.start(source, *flags, **sections)
        assert status == 0, printed.err
        return printed.out

    def refusal(self, source, *flags, **sections):
        status, printed = self.start(source, *flags, **sections)
        message = printed.err.partition("sparkops: error: ")[2]
        assert status == 1 and 0 < len(message.splitlines()) <= 5 and "\tat " not in message, printed
        return message

    def read(self, source, **options):
        """The rows that a job with no stages writes."""
        self.run(source | {"options": source.get("options", {}) | options}, "--overwrite", stages=[])
        return self.rows()

    def rows(self, path=None):
        return rows_of(self.spark.read.parquet(str(path or self.out)))

    def sql(self, statement):
        return self.spark.sql(statement).collect()

    def leftovers(self):
        tables = [table.name for table in self.spark.catalog.listTables(pattern=f"{self.table}_*")]
        return tables + [path for path in self.folder.rglob("*") if "sparkops" in path.name]


def rows_of(frame):
    return sorted(map(tuple, frame.collect()), key=repr)


@contextlib.contextmanager
def mounted(spark, folder, scheme="viewfs", default=False):
    """`folder` as `/data` of another file system, whose root is yielded.

    The job follows a viewfs mount to the local folder. Under another scheme it can only use Hadoop's calls.
    """
    name = f"m{uuid.uuid4().hex[:8]}"
    settings = {f"fs.viewfs.mounttable.{name}.link./data": f"file:{folder}"}
    settings[f"fs.viewfs.mounttable.{name}.homedir"] = "/data/home"
    if scheme != "viewfs":
        settings[f"fs.{scheme}.impl"] = "org.apache.hadoop.fs.viewfs.ViewFileSystemOverloadScheme"
    if default:
        settings["fs.defaultFS"] = f"{scheme}://{name}"
    with contextlib.ExitStack() as stack:
        for key, value in settings.items():
            stack.enter_context(setting(spark, key, value))
        yield f"{scheme}://{name}"


def put_out_of_reach(monkeypatch):
    """As a client of a Spark Connect server on another machine sees things."""
    monkeypatch.setattr(locations, "is_connect", lambda spark: True)
    monkeypatch.setattr(catalog, "is_connect", lambda spark: True)
    monkeypatch.setattr(locations.Resolver, "_shares_disk", False)
