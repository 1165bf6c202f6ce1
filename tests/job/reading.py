"""The job's input alone, which takes half the time of a run."""

from sparkops.job.config import Overrides, load_config
from sparkops.job.locations import Resolver
from sparkops.job.reading import open_input
from tests.job.jobs import rows_of


def read(job, source, **options):
    """The rows that the stages would get."""
    place = load_config(job.config(source | {"options": source.get("options", {}) | options}), Overrides()).input
    opened = open_input(place, Resolver(job.spark, place.options), [])
    frame = opened.read()
    for is_skipped in opened.rows_to_skip().values():
        frame = frame.where(~is_skipped)
    return rows_of(frame)
