"""The run folder: what is saved, and how it is read back."""
