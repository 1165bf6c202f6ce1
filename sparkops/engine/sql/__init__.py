"""Catalyst expressions for the ops that have one. Each gives the kernel's result, with ANSI mode on or off."""

from sparkops.engine.sql import any_reduce, bucketize, cast, categorical, choose_maximum, expression, simple  # noqa: F401
