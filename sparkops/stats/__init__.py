"""Statistics of columns, for fitting, summaries, drift and the logger. Nothing here loads pyspark."""
