"""The public stages, which `sparkops.ml` exports."""
