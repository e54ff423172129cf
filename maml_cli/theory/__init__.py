"""The exact risk and its bounds, as pure functions of a cell. Nothing here imports the simulation."""
