"""Running kernels in Python workers, and getting the columns and the code there."""
