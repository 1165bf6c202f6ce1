"""Expression: `parser` makes a tree from SQL, `terms` gives that its types, and `kernel` computes it."""
