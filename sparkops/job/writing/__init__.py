"""Writing the rows and the model so that a failed or killed job leaves both old, or both new after the next run.

Spark's own overwrite deletes first and computes afterwards. Here the new rows are complete before the old ones move.
"""

from sparkops.job.writing.commit import Commit

__all__ = ["Commit"]
