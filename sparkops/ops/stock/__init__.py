"""Ops that give what the feature stages of `pyspark.ml` give, bit for bit, where ours would differ on purpose."""
