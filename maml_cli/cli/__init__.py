"""Everything that knows Hydra: entry points, composition, sweeps, launchers, messages and exit codes."""
