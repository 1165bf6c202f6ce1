"""Ops that give what the linear and tree models of `pyspark.ml` predict."""
