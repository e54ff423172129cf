"""The user's files and formulas, read as numbers."""
