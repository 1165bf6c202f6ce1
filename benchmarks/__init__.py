"""sparkops beside its peers: `make bench`, or `make bench ARGS="cast group"` for some sections."""
