"""What kernels share: nesting, nulls, Vectors, buffers, text, hashes and searching."""
