"""The two commands: flags in, and messages and exit codes out. Nothing else in the package imports this."""
