"""The stages of `pyspark.ml` that can be exported, and the steps that give the same results."""
