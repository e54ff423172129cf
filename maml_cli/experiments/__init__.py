"""What the presets in conf/experiment conclude from their tables."""
