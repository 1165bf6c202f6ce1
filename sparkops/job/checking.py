"""The job's drift checks, which are decided before any row is written."""

import json
import warnings

from sparkops.drift import report
from sparkops.drift.result import Drift, judge
from sparkops.job.config import Checks
from sparkops.plan.storage import printable


def check_report(path: str) -> None:
    if not report.may_replace(path):
        raise FileExistsError(f'checks.report names "{printable(path)}", which is not a report. Choose another path.')


def enforce(checks: Checks, drift: Drift) -> list[str]:
    """Write the report, and raise `DriftError` if the job must stop. Returns lines for the summary."""
    lines = [f"See the drift report in {printable(checks.report)}"] if checks.report else []
    error = judge(
        drift,
        checks.limits,
        checks.report,
        lambda own: f"add to checks: columns: {json.dumps(own, ensure_ascii=False)}",
    )
    if not error:
        return [f"The drift checks of {len(drift.rows)} columns passed", *lines]
    if checks.on_failure == "warn":
        warnings.warn(str(error), stacklevel=1)
        return ["The drift checks failed, and the rows were written anyway", *lines]
    raise type(error)("\n".join([str(error), "The output was left as it was.", *lines]), error.columns)
