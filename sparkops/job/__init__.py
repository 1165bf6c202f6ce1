"""The job: a config, read -> plan -> write, and the command line."""
