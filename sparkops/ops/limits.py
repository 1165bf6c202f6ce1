"""The stated limits. docs/limits.md lists them for users."""

NESTING = 16
BOUNDARIES = 100_000
VOCABULARY = 5_000_000
CROSS = 100_000
DENSE_VECTOR = 2**22
TEXT_BYTES = 2**26
"""Of all the text that one step builds for one row."""
NGRAMS = 5
JOINED_ROWS = VOCABULARY
HISTORY = 100_000
"""The values of one key that a row can see."""
PATTERN = 1000
"""The characters of a regular expression."""
FOLDS = 20
CLASSES = 100
LOOKUP = 2**27
"""The entries of an encoder's table."""
TREE_NODES, TREE_DEPTH = 10_000_000, 64
# For one call to a served model: see `arrays/allowance.py`. An element costs more as a Python object, in a row.
TABLE_GROWTH, FREE_IN_TABLE = 2**25, 4096
ROW_GROWTH, FREE_IN_ROW = 2**23, 512
NAMES = 10_000_000
ARRAY_ZEROS = 2**29
IDS = 2**31 - 1
EXPRESSION_BYTES = 64 * 1024
EXPRESSION_LEVELS = 100
CONFIG_BYTES = 2 * 2**20
CONFIG_VALUES = 1_000_000
MODEL_JSON_BYTES = 64 * 2**20
MODEL_LABEL_BYTES = 2**30

# A kernel that would expand a batch past this many elements asks for a smaller batch.
BATCH_ELEMENTS = 2**22
# So does one that would build more bytes of text than this.
BATCH_TEXT_BYTES = 2**27
