"""Where the tests run. The newest PySpark runs them all, and each other environment those that can differ there.

A test is named by the start of its id, without `tests/`.
"""

from dataclasses import dataclass


@dataclass(frozen=True)
class Environment:
    only: tuple = ("",)
    skips: tuple = ()
    connect: bool = False
    hive: bool = False
    jar: bool = True

    def runs(self, test):
        return test.startswith(self.only) and not test.startswith(self.skips)


CONTRACT, RECOVERY = "contract/test_contract.py::test_", "job/test_recovery.py::test_"
# It gives every case to every engine at once.
EVERY_OP = f"{CONTRACT}unusual_settings"
# These try the job's own order of steps, which no version of Spark changes.
SWEEPS = (f"{RECOVERY}after_a_sigkill", f"{RECOVERY}a_full_disk", f"{RECOVERY}out_of_reach_the_next_run")
TABLE_SWEEP = f"{RECOVERY}a_table_is_old_or_new_after_a_sigkill_at_any_step"

ENVIRONMENTS = {
    "newest": Environment(),
    # Only what "auto" picks differs.
    "without-jar": Environment(
        (
            f"{CONTRACT}all_ops",
            f"{CONTRACT}each_op_alone",
            "ml/test_join.py",
            "ml/test_pipelines.py",
            "ml/test_scaling.py",
            "ml/test_stages.py",
            "ml/test_updating.py",
            "drift/",
        ),
        ("ml/test_pipelines.py::test_a_cross_validator", "drift/test_drift.py::test_each_type"),
        jar=False,
    ),
    # Hive's catalog refuses other changes to a table's definition.
    "hive": Environment(("job/test_tables.py", f"{RECOVERY}a_table_is_put_back", f"{TABLE_SWEEP}[retyped]"), hive=True),
    # The server is the same Spark, so an op's values cannot differ. Plans, errors, files and the logger can.
    "connect": Environment(
        skips=(
            f"{CONTRACT}engines",
            f"{CONTRACT}a_strict_cast",
            f"{CONTRACT}each_op_alone",
            f"{CONTRACT}serving",
            "contract/test_originals.py",
            "contract/test_parity.py",
            "contract/test_column_types.py::test_a_stage_takes_each",
            "ops/test_core_ops.py",
            "ops/expression/test_expression.py",
            "ops/expression/test_limits.py",
            "ml/test_encoding.py",
            "ml/test_target_encoding.py",
            *(f"serving/test_{name}.py" for name in ("handing_over", "limits", "mlflow", "rows", "serving", "times")),
            "job/test_csv.py",
            *SWEEPS,
        ),
        connect=True,
    ),
    # Spark, pandas and PyArrow all differ.
    "oldest": Environment(
        skips=(
            "test_structure.py",
            "test_processes.py::test_the_demo",
            "ml/test_pipelines.py::test_a_cross_validator",
            "contract/test_originals.py",
            TABLE_SWEEP,
            *SWEEPS,
        )
    ),
    # As Databricks 17.3 mostly is: behind Connect, with no `arrow_udf`, and with an `observe` that cannot be trusted.
    "4.0": Environment(
        (
            EVERY_OP,
            f"{CONTRACT}every_row_wise_stage",
            "contract/test_stock.py::test_features_under_every_param[1]",
            "contract/test_stock.py::test_predictors[forest]",
            "engine/",
            "tensorboard/test_watching_on_connect.py",
            "job/test_job.py",
            "test_examples.py",
        ),
        connect=True,
    ),
}
