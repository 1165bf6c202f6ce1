"""Running a plan without Spark: tables, single rows and MLflow."""
