"""Running ops as Java forms inside Spark's generated code. Their source is in java/."""
