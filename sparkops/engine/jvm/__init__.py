"""Running ops as Java kernels inside Spark's generated code. Their source is in java/."""
