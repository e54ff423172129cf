"""From jobs to validated cells: lists multiplied out, formulas resolved, limits checked."""
