"""The job, for spark-submit: `spark-submit jobs/transform.py CONFIG [options]`, with the options of `sparkops run`."""

import sys

from sparkops.job.cli import main

if __name__ == "__main__":
    sys.exit(main(["run", *sys.argv[1:]]))
