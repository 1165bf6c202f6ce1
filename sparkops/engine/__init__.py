"""Running a plan on a DataFrame: native expressions, the transports into Python, and shipping code."""
