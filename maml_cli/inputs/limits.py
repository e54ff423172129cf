"""How large the user's own numbers may be."""

MAX_LISTED = 10**7  # directions that are held one by one, and rows of any file
MAX_MATRIX = 8192  # rows of a matrix that is diagonalised, and so columns of samples
MAX_SAMPLE_VALUES = 2 * 10**8
MAX_TEXT_BYTES = 5 * 10**8
