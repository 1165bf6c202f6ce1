"""Running a plan on Spark: the planner gives each step to a backend."""
