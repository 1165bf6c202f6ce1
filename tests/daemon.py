"""Spark's Python daemon, made quick for many small tasks.

Each worker that it forks would take a second to import the libraries, and then search them for garbage after each task.
"""

import gc

from pyspark import daemon

import sparkops.engine.python.collecting  # noqa: F401

if __name__ == "__main__":
    gc.freeze()
    daemon.manager()
