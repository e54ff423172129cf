"""Cells in, tables out: plans the work, spreads it over threads or a launcher, and saves it."""
