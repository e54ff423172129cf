"""From saved cells and trials to columns, comparisons, tables and findings."""
