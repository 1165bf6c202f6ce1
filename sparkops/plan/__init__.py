"""Ops bound to columns, the model file, and running a plan without Spark."""
