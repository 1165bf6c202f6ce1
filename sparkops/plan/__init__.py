"""Ops bound to columns, and the model file."""
